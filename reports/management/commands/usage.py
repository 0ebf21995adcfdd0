from typing import Any

from django.core.management.base import CommandParser

from jobs.models import User
from reports.display.formatting import UNKNOWN, number, percent
from reports.management.base import ReportCommand
from reports.periods import Period
from reports.usage.capacity import UtilizationRow, utilization
from reports.usage.sreport import REPORTS, UsageRow, parse_tres, usage_rows
from reports.usage.sums import TRES, in_hours


def _hours(seconds: int | None, tres: str) -> str:
    return UNKNOWN if seconds is None else number(in_hours(seconds, tres))


class Command(ReportCommand):
    help = "Report use by sreport's rules. Tables are in hours; CSV and JSON also give seconds."
    has_period = True

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("report", choices=REPORTS)
        parser.add_argument("--tres", default="cpu", help=f"any of {','.join(TRES)}")

    def handle(self, *args: Any, **options: Any) -> None:
        clusters, period = (
            self.clusters(options["cluster"]),
            Period(options["start"], options["end"]),
        )
        report, names = options["report"], parse_tres(options["tres"])
        if report == "utilization":
            totals = [row for cluster in clusters for row in utilization(cluster, period, names)]
            if not self.print_data(UtilizationRow, totals):
                parts = (
                    "allocated",
                    "down",
                    "planned_down",
                    "planned",
                    "idle",
                    "reported",
                    "measured",
                    "used",
                )
                self.print_table(
                    [
                        "Cluster",
                        "Unit",
                        *(f">{part.replace('_', ' ').capitalize()}" for part in parts),
                    ],
                    (
                        [
                            r.cluster,
                            TRES[r.tres][1],
                            *(_hours(getattr(r, part), r.tres) for part in parts),
                        ]
                        for r in totals
                    ),
                )
            return
        rows = [
            row
            for cluster in clusters
            for row in usage_rows(User.operator(), cluster, report, period, names)
        ]
        if not self.print_data(UsageRow, rows):
            self.print_table(
                [
                    "Cluster",
                    "WCKey" if "wckey" in report else "Account",
                    "User",
                    ">Used",
                    "Unit",
                    ">Share",
                ],
                (
                    [
                        r.cluster,
                        " " * r.depth + (r.account or r.wckey or "(none)"),
                        r.user,
                        number(r.hours),
                        TRES[r.tres][1],
                        percent(r.share),
                    ]
                    for r in rows
                ),
            )
