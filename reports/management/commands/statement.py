from collections.abc import Iterable, Iterator
from datetime import date
from itertools import chain
from typing import Any, get_args

from django.core.management.base import CommandParser

from jobs.figures.currency import with_currency
from jobs.models import Cluster, User
from jobs.storing import upkeep
from reports.billing import closing
from reports.billing.ledger import Ledger
from reports.billing.lines import Grouping
from reports.billing.months import parse_month
from reports.billing.statements import Statement, StatementRow
from reports.display.formatting import to_the_cent
from reports.management.base import ReportCommand

_HEADINGS = {
    "account": ["Cluster", "Account", "Parent"],
    "user": ["Cluster", "Account", "User"],
    "job": ["Cluster", "Account", "User", "Job"],
}


class Command(ReportCommand):
    help = "Print a month's statement. An account's row leaves out the accounts below it."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("month", metavar="YYYY-MM")
        parser.add_argument("--by", choices=get_args(Grouping), default="account")
        parser.add_argument(
            "--close",
            action="store_true",
            help="freeze it for good; run without this first, and read the warnings",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        month = parse_month(options["month"])
        by = options["by"]
        if options["close"]:
            clusters = [self.one_cluster(options["cluster"])]
        else:
            clusters = self.clusters(options["cluster"])
        for cluster in clusters:
            self._prepare(cluster, month, close=options["close"])

        statements = [Statement(User.operator(), Ledger(cluster), month) for cluster in clusters]
        rows = chain.from_iterable(statement.rows(by) for statement in statements)
        if self.print_data(StatementRow, rows):
            return
        headings = [*_HEADINGS[by], ">SU", ">Adjustment", ">Cost", "Note"]
        self.print_table(headings, _cells(rows, by))
        for statement in statements:
            state = "closed" if statement.closed else "open"
            total = closing.total_in_words(statement.total)
            self.say(f"{statement.cluster}, {month:%B %Y} ({state}): {total} in all.")

    def _prepare(self, cluster: Cluster, month: date, close: bool) -> None:
        if cluster.closed_months.filter(month=month).exists():
            if close:
                self.warn(f"{month:%B %Y} is closed already, and stays as it is.")
            return
        upkeep.catch_up(cluster)
        for warning in closing.warnings_for(cluster, month):
            self.warn(f"{cluster}: {warning}")
        if close:
            closing.close_month(cluster, month, by=None)
            self.warn(f"Closed {month:%B %Y} on {cluster}.")


def _cells(rows: Iterable[StatementRow], by: Grouping) -> Iterator[list[str | None]]:
    for row in rows:
        names = {"account": [row.parent], "user": [row.user], "job": [row.user, row.job_id]}
        yield [
            row.cluster,
            row.account,
            *names[by],
            to_the_cent(row.service_units),
            _adjustment(row),
            to_the_cent(row.cost, row.currency),
            row.note,
        ]


def _adjustment(row: StatementRow) -> str:
    text = to_the_cent(row.adjustment_service_units or None)
    if text and row.adjustment_prices:
        prices = [with_currency(price, row.currency or "") for price in row.adjustment_prices]
        text += f" at {' and '.join(prices)}"
    return text
