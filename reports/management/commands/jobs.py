from typing import Any

from django.core.management.base import CommandParser

from jobs.models import User
from jobs.sources.records import State
from reports.display.formatting import duration, number, percent
from reports.job import listing
from reports.job.rows import JobRow
from reports.management.base import ReportCommand
from reports.periods import Period


class Command(ReportCommand):
    help = "List runs, oldest first."
    has_period = True

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--user", default="")
        parser.add_argument("--account", default="", help="and the accounts below it")
        parser.add_argument(
            "--state", type=str.upper, choices=[state.value for state in State], metavar="STATE"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        period, state = Period(options["start"], options["end"]), options["state"] or ""
        query = listing.JobQuery(
            self.clusters(options["cluster"]),
            period,
            options["user"],
            options["account"],
            state=state,
            sort="time",
        )
        rows = listing.all_rows(listing.matching(User.operator(), query), query)
        if self.print_data(JobRow, rows):
            return
        self.print_table(
            [
                "Cluster",
                "Job",
                "Name",
                "User",
                "State",
                "Submitted",
                ">Ran",
                ">Cores",
                ">CPU",
                ">Memory",
                ">GPU",
                ">SU",
            ],
            (
                [
                    *(
                        row.cluster,
                        row.job_id,
                        row.name,
                        row.user,
                        row.state,
                        f"{row.submit:%Y-%m-%d %H:%M}",
                    ),
                    *(duration(row.elapsed_seconds), number(row.cores)),
                    percent(row.cpu_efficiency) + "?" * bool(row.cpu_doubt),
                    percent(row.memory_efficiency) + "?" * bool(row.memory_doubt),
                    *(percent(row.gpu_efficiency), number(row.service_units)),
                ]
                for row in rows
            ),
        )
