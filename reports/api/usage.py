"""Usage, utilisation and outcomes."""

from typing import Literal

from ninja import Query, Router

from reports.api.schemas import Items, Scope
from reports.display.http import SignedInRequest
from reports.display.parameters import chosen_clusters
from reports.usage import capacity, outcomes, sreport

router = Router()


@router.get("/usage/utilization", response=Items[capacity.UtilizationRow], tags=["usage"])
def utilization(
    request: SignedInRequest, scope: Query[Scope], tres: str = "cpu"
) -> Items[capacity.UtilizationRow]:
    """What became of the cluster's time, in resource-seconds."""
    names, clusters = sreport.parse_tres(tres), chosen_clusters(request, scope.cluster)
    return Items(
        [row for each in clusters for row in capacity.utilization(each, scope.period(), names)]
    )


@router.get("/usage/{report}", response=Items[sreport.UsageRow], tags=["usage"])
def usage(
    request: SignedInRequest,
    report: Literal["account-by-user", "user-by-account", "wckey-by-user", "user-by-wckey"],
    scope: Query[Scope],
    tres: str = "cpu",
) -> Items[sreport.UsageRow]:
    """Use by sreport's rules. `tres` lists any of cpu, gres/gpu, mem, node and billing."""
    names, clusters = sreport.parse_tres(tres), chosen_clusters(request, scope.cluster)
    return Items(
        [
            row
            for each in clusters
            for row in sreport.usage_rows(request.user, each, report, scope.period(), names)
        ]
    )


@router.get("/outcomes", response=Items[outcomes.OutcomeRow], tags=["usage"])
def outcome_list(
    request: SignedInRequest,
    scope: Query[Scope],
    by: Literal["priority", "qos", "queue"] | None = None,
) -> Items[outcomes.OutcomeRow]:
    """CPU time by how runs ended."""
    clusters = chosen_clusters(request, scope.cluster)
    return Items(
        [
            row
            for each in clusters
            for row in outcomes.outcome_rows(
                each, scope.period(), by or outcomes.default_grouping(each)
            )
        ]
    )
