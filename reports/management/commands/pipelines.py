from typing import Any

from django.core.management.base import CommandParser

from jobs.models import User
from reports.display.formatting import number
from reports.management.base import ReportCommand
from reports.periods import Period
from reports.pipelines.rows import PipelineRow, pipeline_rows

_HEADINGS = ["Cluster", "User", "Tool", "Start", ">Tasks", ">Lost", ">SU", ">Avoidable", "Folder"]


class Command(ReportCommand):
    help = "List pipeline runs, the latest first. JSON and CSV also give their steps and config."
    has_period = True

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--user", default="", help="a login on the cluster")

    def handle(self, *args: Any, **options: Any) -> None:
        clusters = self.clusters(options["cluster"])
        period = Period(options["start"], options["end"])
        rows = pipeline_rows(User.operator(), clusters, period, options["user"])
        if not self.print_data(PipelineRow, rows):
            self.print_table(_HEADINGS, map(_cells, rows))


def _cells(row: PipelineRow) -> list[str | None]:
    return [
        row.cluster,
        row.user,
        row.tool,
        f"{row.start:%Y-%m-%d %H:%M}",
        number(row.tasks),
        number(row.lost_tasks),
        number(row.service_units),
        number(row.avoidable_service_units),
        row.directory,
    ]
