"""Usage, utilisation and outcomes."""

from typing import Literal

from ninja import Query, Router

from reports.api.schemas import Items, Scope
from reports.display.http import SignedInRequest
from reports.display.parameters import chosen_clusters
from reports.usage.outcomes import OutcomeRow, outcome_rows
from reports.usage.sreport import UsageRow, parse_tres, usage_rows
from reports.usage.utilization import UtilizationRow, utilization_rows

router = Router(tags=["usage"])


@router.get("/usage/utilization", response=Items[UtilizationRow])
def utilization(
    request: SignedInRequest, scope: Query[Scope], tres: str = "cpu"
) -> Items[UtilizationRow]:
    """What became of the cluster's time, in resource-seconds."""
    clusters = chosen_clusters(request, scope.cluster)
    return Items(utilization_rows(clusters, scope.period(), parse_tres(tres)))


@router.get("/usage/{report}", response=Items[UsageRow])
def usage(
    request: SignedInRequest,
    report: Literal["account-by-user", "user-by-account", "wckey-by-user", "user-by-wckey"],
    scope: Query[Scope],
    tres: str = "cpu",
) -> Items[UsageRow]:
    """Use by sreport's rules. `tres` lists any of cpu, gres/gpu, mem, node and billing."""
    clusters = chosen_clusters(request, scope.cluster)
    return Items(usage_rows(request.user, clusters, report, scope.period(), parse_tres(tres)))


@router.get("/outcomes", response=Items[OutcomeRow])
def outcome_list(
    request: SignedInRequest,
    scope: Query[Scope],
    by: Literal["priority", "qos", "queue"] | None = None,
) -> Items[OutcomeRow]:
    """CPU time by how runs ended."""
    clusters = chosen_clusters(request, scope.cluster)
    return Items(outcome_rows(clusters, scope.period(), by))
