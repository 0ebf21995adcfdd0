from typing import Any

from django.core.management.base import CommandParser

from reports.display.formatting import hours, number, percent
from reports.management.base import ReportCommand
from reports.periods import Period
from reports.usage.outcomes import GROUPINGS, OutcomeRow, default_grouping, outcome_rows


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
        period, clusters = (
            Period(options["start"], options["end"]),
            self.clusters(options["cluster"]),
        )
        rows = [
            row
            for cluster in clusters
            for row in outcome_rows(cluster, period, options["by"] or default_grouping(cluster))
        ]
        if not self.print_data(OutcomeRow, rows):
            self.print_table(
                ["Cluster", "Outcome", "Group", ">Runs", ">CPU-hours", ">Share"],
                (
                    [
                        r.cluster,
                        r.outcome,
                        r.group,
                        number(r.runs),
                        hours(r.cpu_seconds),
                        percent(r.fraction),
                    ]
                    for r in rows
                ),
            )
