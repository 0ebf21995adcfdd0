"""Workloads, with their advice."""

from ninja import Query, Router

from reports.advice.rows import WorkloadRow, row_of
from reports.advice.workloads import workloads_in
from reports.api.schemas import Items, Scope
from reports.display.http import SignedInRequest
from reports.display.parameters import chosen_clusters

router = Router()


@router.get("/workloads", response=Items[WorkloadRow], tags=["advice"])
def workload_list(
    request: SignedInRequest, scope: Query[Scope], user: str = "", account: str = ""
) -> Items[WorkloadRow]:
    """Every workload, the largest avoidable charge first."""
    visible = request.user.access.visible
    clusters = chosen_clusters(request, scope.cluster)
    workloads = workloads_in(visible, clusters, scope.period(), account=account, user=user)
    return Items([row_of(workload) for workload in workloads])
