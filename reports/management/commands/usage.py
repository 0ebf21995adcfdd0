from typing import Any

from django.core.management.base import CommandParser

from jobs.models import User
from reports.coverage.recorded import Coverage, partly_covered
from reports.display.formatting import number, percent
from reports.management.base import ReportCommand
from reports.periods import Period
from reports.query.totals import TRES
from reports.usage.sreport import REPORTS, UsageRow, parse_tres, usage_rows
from reports.usage.utilization import UtilizationRow, utilization_rows

_UTILIZATION_HEADINGS = {
    "allocated": ">Allocated",
    "down": ">Down",
    "planned_down": ">Planned down",
    "planned": ">Planned",
    "idle": ">Idle",
    "not_recorded": ">Not recorded",
    "reported": ">Reported",
    "measured": ">Measured",
    "used": ">Used",
}


class Command(ReportCommand):
    help = "Report use by sreport's rules. Tables are in hours; CSV and JSON also give seconds."
    has_period = True

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("report", choices=REPORTS)
        parser.add_argument("--tres", default="cpu", help=f"any of {','.join(TRES)}")

    def handle(self, *args: Any, **options: Any) -> None:
        clusters = self.clusters(options["cluster"])
        period = Period(options["start"], options["end"])
        report = options["report"]
        tres_names = parse_tres(options["tres"])
        if report == "utilization":
            self._print_utilization(utilization_rows(clusters, period, tres_names))
        else:
            rows = usage_rows(User.operator(), clusters, report, period, tres_names)
            self._print_usage(rows, group_heading="WCKey" if "wckey" in report else "Account")
        for part in partly_covered(map(Coverage, clusters), period):
            self.warn(part.sentence)

    def _print_utilization(self, rows: list[UtilizationRow]) -> None:
        if not self.print_data(UtilizationRow, rows):
            headings = ["Cluster", "Unit", *_UTILIZATION_HEADINGS.values()]
            self.print_table(headings, map(_utilization_cells, rows))

    def _print_usage(self, rows: list[UsageRow], group_heading: str) -> None:
        if not self.print_data(UsageRow, rows):
            headings = ["Cluster", group_heading, "User", ">Used", "Unit", ">Share"]
            self.print_table(headings, map(_usage_cells, rows))


def _utilization_cells(row: UtilizationRow) -> list[str]:
    resource = TRES[row.tres]
    amounts = [number(resource.in_units(getattr(row, part))) for part in _UTILIZATION_HEADINGS]
    return [row.cluster, resource.unit, *amounts]


def _usage_cells(row: UsageRow) -> list[str | None]:
    indent = " " * row.depth
    return [
        row.cluster,
        indent + (row.account or row.wckey or "(none)"),
        row.user,
        number(row.hours),
        TRES[row.tres].unit,
        percent(row.share),
    ]
