"""The `hpcportal` command."""

import os
import sys

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, get_commands
from django.db import DatabaseError

from hpcportal import datadir

USAGE = """\
usage: hpcportal COMMAND [options]

Run       serve      the web server, and the poll loop unless Redis is set
          demo       the same, on a generated sample site
          doctor     try every source and setting, and name the fix for each fault
Set up    cluster    make or change a cluster, and how it is reached
          user       make or change a user; print a sign-in link or an API token
          rates      load queue rates
          migrate    make or upgrade a PostgreSQL database
          backup     copy the SQLite database while it is in use
Load      poll       poll every source once
          ingest     load accounting files
Report    jobs       list runs
          report     did a job use what it asked for?
          priority   why is a job waiting?
          cost       what will a job cost?
          usage      use by account, user or wckey, and utilisation
          outcomes   CPU time by outcome

`hpcportal COMMAND --help` lists a command's options."""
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
    command = sys.argv[1] if sys.argv[1:] else "--help"
    if sys.argv[1:] in ([], ["help"], ["--help"], ["-h"], ["--version"]):
        from importlib.metadata import version

        print(version("hpcportal") if command == "--version" else USAGE)
        return
    os.environ["DJANGO_SETTINGS_MODULE"] = "hpcportal.settings"
    if command == "demo":
        _keep_demo_apart()
    try:
        _run(command)
    except BrokenPipeError:
        os.dup2(
            os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno()
        )  # the reader, such as `head`, has had enough
    except DatabaseError as error:
        sys.exit(f"hpcportal: the database failed: {error}")
    except (ImproperlyConfigured, OSError) as error:
        sys.exit(f"hpcportal: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _run(command: str) -> None:
    django.setup()
    if command not in get_commands() and command != "help":
        print(f"hpcportal: there is no command {command!r}.\n\n{USAGE}", file=sys.stderr)
        sys.exit(2)
    if command not in _NEEDS_NO_SCHEMA and not {"-h", "--help"} & set(sys.argv):
        from hpcportal.schema import prepare

        prepare()
    execute_from_command_line(["hpcportal", *sys.argv[1:]])
    sys.stdout.flush()


def _keep_demo_apart() -> None:
    """Anyone can be the demo's admin, so it must share no database, key or sign-in with a real site."""
    directory = datadir.location()
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in [
        name for name in os.environ if name.startswith("HPCPORTAL_") and name != "HPCPORTAL_URL"
    ]:
        del os.environ[name]
    os.environ["HPCPORTAL_DATA_DIR"] = str(directory / "demo")


if __name__ == "__main__":
    main()
