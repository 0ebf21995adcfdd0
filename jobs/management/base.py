"""What the portal's commands share."""

import re
import sys
from argparse import ArgumentTypeError
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import Any, TypeVar

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.core.management.base import BaseCommand, CommandError
from django.db import transaction
from django.db.models import Model
from tzlocal import get_localzone_name

from jobs.models import Cluster
from jobs.sources.errors import SourceError
from jobs.sources.parsing.text import TextFile

# Exit statuses, beside 0 for success and 1 for a failure.
WRONG_CALL = 2
SOME_REFUSED = 3

_Content = TypeVar("_Content")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Keep a job's name from moving the cursor or recolouring the terminal."""
    return _CONTROL.sub("\ufffd", text)


def wrong_call(message: str) -> CommandError:
    return CommandError(message, returncode=WRONG_CALL)


def day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a date such as 2026-01-31") from None


def moment(text: str) -> datetime:
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(
            f"{text!r} is not a date such as 2026-01-31 or 2026-01-31T09:00:00"
        ) from None
    if not 1970 <= parsed.year <= 2200:
        raise ArgumentTypeError(f"{text!r} is not between 1970 and 2200")
    return parsed


def read_small_file(path: Path, read: Callable[[TextFile], _Content]) -> _Content:
    """The path - is standard input."""
    try:
        content = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
        return read(TextFile.of(content))
    except OSError as error:
        raise CommandError(f"{path}: {error.strerror}") from None
    except SourceError as error:
        raise CommandError(f"{path}: {error}") from None


def save_valid(row: Model) -> None:
    try:
        row.full_clean()
    except ValidationError as error:
        problems = []
        for field, messages in error.message_dict.items():
            prefix = "" if field == NON_FIELD_ERRORS else f"{field}: "
            problems.append(prefix + " ".join(messages))
        raise wrong_call("; ".join(problems)) from None
    row.save()


class PortalCommand(BaseCommand):
    # Django's checks import every view, which would double the time a command takes to start.
    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "--version",
        "--verbosity",
        "--settings",
        "--pythonpath",
        "--traceback",
        "--force-color",
    }

    def execute(self, *args: Any, **options: Any) -> Any:
        # The reader, such as `head`, has had enough. This is caught before Django closes the
        # database, so that a query which is half read can still be closed.
        with suppress(BrokenPipeError):
            return super().execute(*args, **options)

    def say(self, message: str) -> None:
        self.stdout.write(printable(message))

    def warn(self, message: str) -> None:
        self.stderr.write(printable(message), style_func=str)

    def clusters(self, name: str | None) -> list[Cluster]:
        """Return the cluster of that name, or all of them if no name is given."""
        all_clusters = list(Cluster.objects.all())
        if not all_clusters:
            raise CommandError(
                "there is no cluster yet. "
                "Add one with `hpcportal cluster NAME` or `hpcportal ingest FILE`"
            )
        if name is None:
            return all_clusters
        named = Cluster.known_as(name)
        if named is None:
            raise wrong_call(f"there is no cluster {name!r}. There is: {_names(all_clusters)}")
        return [named]

    def one_cluster(self, name: str | None) -> Cluster:
        clusters = self.clusters(name)
        if len(clusters) > 1:
            raise wrong_call(f"say which with --cluster: {_names(clusters)}")
        return clusters[0]

    def cluster_made_if_new(self, name: str, timezone: str | None, **defaults: Any) -> Cluster:
        cluster = Cluster.known_as(name)
        if cluster is None:
            return self._make_cluster(name, timezone, defaults)
        if timezone and timezone != cluster.timezone:
            cluster.timezone = timezone
            save_valid(cluster)
        return cluster

    def _make_cluster(self, name: str, timezone: str | None, defaults: dict[str, Any]) -> Cluster:
        cluster = Cluster(name=name, timezone=timezone or get_localzone_name() or "UTC", **defaults)
        try:
            save_valid(cluster)
        except CommandError as error:
            raise wrong_call(f"cannot make cluster {name!r}: {error}") from None
        news = f"Made cluster {name} in time zone {cluster.timezone}."
        if not timezone:
            news += " --timezone sets another."
        transaction.on_commit(lambda: self.warn(news))
        return cluster


def _names(clusters: list[Cluster]) -> str:
    return ", ".join(cluster.name for cluster in clusters)
