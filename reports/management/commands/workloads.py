from typing import Any

from django.core.management.base import CommandParser
from django.db.models import Q

from reports.advice.rows import WorkloadRow, row_of
from reports.advice.workloads import Workload, workloads_in
from reports.display.formatting import number
from reports.management.base import ReportCommand
from reports.periods import Period

_HEADINGS = ["Cluster", "User", "Workload", ">Runs", ">SU", ">Avoidable", ">Saved", "Ask for"]


class Command(ReportCommand):
    help = "List every workload with its advice, the largest avoidable charge first."
    has_period = True

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--user", default="", help="a login on the cluster")
        parser.add_argument("--account", default="", help="with the accounts below it")

    def handle(self, *args: Any, **options: Any) -> None:
        workloads = workloads_in(
            Q(),
            self.clusters(options["cluster"]),
            Period(options["start"], options["end"]),
            account=options["account"],
            user=options["user"],
        )
        if not self.print_data(WorkloadRow, map(row_of, workloads)):
            self.print_table(_HEADINGS, map(_cells, workloads))


def _cells(workload: Workload) -> list[str]:
    charges = workload.charges
    return [
        workload.cluster.name,
        workload.user,
        workload.label,
        number(charges.runs),
        number(charges.service_units),
        number(charges.avoidable_service_units),
        number(charges.saved_service_units),
        workload.advice_in_brief,
    ]
