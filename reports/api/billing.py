"""Statements."""

from ninja import Router

from reports.api.schemas import Items
from reports.billing.ledger import Ledger
from reports.billing.lines import Grouping
from reports.billing.months import parse_month
from reports.billing.statements import Statement, StatementRow
from reports.display.http import SignedInRequest
from reports.display.parameters import chosen_clusters

router = Router()


@router.get("/statements/{month}", response=Items[StatementRow], tags=["billing"])
def statement(
    request: SignedInRequest, month: str, cluster: str = "", by: Grouping = "account"
) -> Items[StatementRow]:
    """A month's charges. Write the month as 2026-01."""
    first_day = parse_month(month)
    rows: list[StatementRow] = []
    for each in chosen_clusters(request, cluster):
        rows += Statement(request.user, Ledger(each), first_day).rows(by)
    return Items(rows)
