from typing import Any

from django import forms
from django.core.management.base import CommandParser

from jobs.models import User
from reports.display.formatting import duration, number, percent
from reports.job.filters import JobFilters, Selection, choices_of
from reports.job.listing import all_rows
from reports.job.ordering import Sort
from reports.job.rows import JobRow
from reports.management.base import ReportCommand
from reports.periods import Period

OLDEST_FIRST = Sort("time", descending=False)
HEADINGS = "Cluster Job Name User State Submitted >Ran >Cores >CPU >Memory >GPU >SU".split()


class Command(ReportCommand):
    help = "List runs, oldest first."
    has_period = True

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        for name, field in JobFilters.base_fields.items():
            # Nobody is signed in to a command.
            if name != "mine":
                _add_filter(parser, name, field)

    def handle(self, *args: Any, **options: Any) -> None:
        clusters = self.clusters(options["cluster"])
        period = Period(options["start"], options["end"])
        rows = all_rows(Selection(User.operator(), clusters, period, options), OLDEST_FIRST)
        if not self.print_data(JobRow, rows):
            self.print_table(HEADINGS, map(_cells, rows))


def _add_filter(parser: CommandParser, name: str, field: forms.Field) -> None:
    if isinstance(field, forms.BooleanField):
        parser.add_argument(f"--{name}", action="store_true", help=str(field.help_text))
        return
    parser.add_argument(
        f"--{name}",
        type=field.to_python,
        choices=choices_of(field) or None,
        metavar=name.upper(),
        help=str(field.help_text),
    )


def _cells(row: JobRow) -> list[str | None]:
    return [
        row.cluster,
        row.job_id,
        row.name,
        row.user,
        row.state,
        f"{row.submit:%Y-%m-%d %H:%M}",
        duration(row.elapsed_seconds),
        number(row.cores),
        _share(row.cpu_efficiency, row.cpu_doubt),
        _share(row.memory_efficiency, row.memory_doubt),
        percent(row.gpu_efficiency),
        number(row.service_units),
    ]


def _share(efficiency: float | None, doubt: str | None) -> str:
    if doubt:
        return f"{percent(efficiency)}?"
    return percent(efficiency)
