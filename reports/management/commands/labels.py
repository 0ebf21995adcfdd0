from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from jobs.management.base import SOME_REFUSED, PortalCommand, read_small_file
from jobs.sources.labels import read_labels
from reports.explore.labels import store_labels, values_spelt_alike

MAX_UNKNOWN_NAMES_SHOWN = 10


class Command(PortalCommand):
    help = (
        "Load labels from a CSV file. Its first column is account or user, and each other column "
        "is a label, such as department. A cluster column narrows a row to one cluster."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE.csv", help="or - for standard input")

    def handle(self, *args: Any, **options: Any) -> None:
        path = options["file"]
        table = read_small_file(path, read_labels)
        stored = store_labels(table)
        for refusal in stored.refusals:
            self.warn(f"{path}:{refusal.line}: {refusal.cause}")
        if not table.lines or not stored.names:
            raise CommandError(f"{path} holds no label that can be read")
        self._warn_of_unknown(table.subject_column, stored.unknown_subjects)
        for name in stored.names:
            for alike in values_spelt_alike(name):
                self.warn(f"These values of {name} will be counted apart: {' | '.join(alike)}")
        self.say(str(stored))
        if stored.refusals:
            raise CommandError(
                "some of it was refused; the rest is stored", returncode=SOME_REFUSED
            )

    def _warn_of_unknown(self, column: str, names: list[str]) -> None:
        if not names:
            return
        listed = ", ".join(names[:MAX_UNKNOWN_NAMES_SHOWN])
        if len(names) > MAX_UNKNOWN_NAMES_SHOWN:
            listed += f" and {len(names) - MAX_UNKNOWN_NAMES_SHOWN:,} more"
        self.warn(f"No cluster has such a name for {column} yet, and case counts: {listed}")
