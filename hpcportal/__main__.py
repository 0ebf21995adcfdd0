"""The `hpcportal` command."""

import io
import os
import sys
from importlib.metadata import version

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, get_commands
from django.db import DatabaseError

from hpcportal import datadir, schema

USAGE = """\
usage: hpcportal COMMAND [options]

Run       serve      the web server, and the poll loop unless Redis is set
          demo       the same, on a generated sample site
          doctor     try every source and setting, and name the fix for each fault
          notify     send the mail that is due
Set up    cluster    make or change a cluster, and how it is reached
          user       make or change a user; print a sign-in link or an API token
          rates      load queue rates
          labels     load labels of accounts or people, such as their departments
          forget     erase a person, and keep the sums
          restrict   print a forced command, so that the poller's SSH key can only read
          migrate    make or upgrade a PostgreSQL database
          backup     copy the SQLite database while it is in use
Load      poll       poll every source once
          ingest     load accounting files
Jobs      jobs       list runs
          report     did a job use what it asked for?
          workloads  what should be asked for next time, and what would that save?
          pipelines  what did each run of Nextflow, Snakemake or Cromwell cost?
          priority   why is a job waiting?
          cost       what will a job cost?
Cluster   explore    any measures, by any dimensions
          usage      use by account, user or wckey, and utilisation
          statement  a month's charges
          outcomes   CPU time by outcome
          waits      how long each run waited, and what was forecast
          nodes      each node's runs and failures, suspects first

`hpcportal COMMAND --help` lists a command's options."""

WRONG_CALL_STATUS = 2
INTERRUPTED_STATUS = 130
_NEEDS_NO_SCHEMA = {
    "help",
    "migrate",
    "makemigrations",
    "showmigrations",
    "check",
    "doctor",
    "dbshell",
}


def main() -> None:
    # Under cron the locale may be ASCII, and names and reports are not.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        try:
            _run(sys.argv[1:])
        finally:
            # Python would otherwise flush as it exits, too late for a failure to be caught.
            sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough.
        _discard_output()
    except DatabaseError as error:
        sys.exit(f"hpcportal: the database failed: {error}")
    except (ImproperlyConfigured, OSError) as error:
        _discard_output()
        sys.exit(f"hpcportal: {error}")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED_STATUS)


def _run(arguments: list[str]) -> None:
    if arguments in ([], ["help"], ["--help"], ["-h"]):
        print(USAGE)
        return
    if arguments == ["--version"]:
        print(version("hpcportal"))
        return
    command = arguments[0]
    os.environ["DJANGO_SETTINGS_MODULE"] = "hpcportal.settings"
    if command == "demo":
        _keep_demo_apart()
    django.setup()
    if command != "help" and command not in get_commands():
        print(f"hpcportal: there is no command {command!r}.\n\n{USAGE}", file=sys.stderr)
        sys.exit(WRONG_CALL_STATUS)
    asks_for_help = "-h" in arguments or "--help" in arguments
    if command not in _NEEDS_NO_SCHEMA and not asks_for_help:
        schema.prepare()
    execute_from_command_line(["hpcportal", *arguments])


def _discard_output() -> None:
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, sys.stdout.fileno())


def _keep_demo_apart() -> None:
    """Anyone can be the demo's admin, so it shares no database, key or sign-in with a real site."""
    directory = datadir.location()
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in list(os.environ):
        if name.startswith("HPCPORTAL_") and name != "HPCPORTAL_URL":
            del os.environ[name]
    os.environ["HPCPORTAL_DATA_DIR"] = str(directory / "demo")
    # Its mail can be read on its pages, and goes nowhere.
    os.environ["HPCPORTAL_EMAIL_URL"] = "dummymail://"
    os.environ["HPCPORTAL_EMAIL_DOMAIN"] = "example.org"


if __name__ == "__main__":
    main()
