from typing import Any

from django.core.management.base import CommandParser

from reports.display.formatting import hours, number, percent
from reports.management.base import ReportCommand
from reports.periods import Period
from reports.usage.outcomes import GROUPINGS, OutcomeRow, outcome_rows

_HEADINGS = ["Cluster", "Outcome", "Group", ">Runs", ">CPU-hours", ">Share"]


class Command(ReportCommand):
    help = "Report CPU time by how runs ended. exceeded_time_limit is a part of fail."
    has_period = True

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--by",
            choices=GROUPINGS,
            help="by default: qos on Slurm, queue on PBS, priority on Grid Engine",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        period = Period(options["start"], options["end"])
        rows = outcome_rows(self.clusters(options["cluster"]), period, options["by"])
        if not self.print_data(OutcomeRow, rows):
            self.print_table(_HEADINGS, map(_cells, rows))


def _cells(row: OutcomeRow) -> list[str]:
    return [
        row.cluster,
        row.outcome,
        row.group,
        number(row.runs),
        hours(row.cpu_seconds),
        percent(row.fraction),
    ]
