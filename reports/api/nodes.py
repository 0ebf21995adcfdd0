"""Each node's runs and failures."""

from django.http import Http404
from ninja import Query, Router

from reports.api.schemas import Items, Scope
from reports.display.http import SignedInRequest
from reports.display.parameters import chosen_clusters
from reports.nodes.findings import findings_for
from reports.nodes.rows import NodeRow, node_rows

router = Router()


@router.get("/nodes", response=Items[NodeRow], tags=["nodes"])
def node_list(request: SignedInRequest, scope: Query[Scope]) -> Items[NodeRow]:
    """Each node's runs and failures, suspects first. For admins and support staff."""
    if not request.user.sees_everything:
        raise Http404
    rows: list[NodeRow] = []
    for cluster in chosen_clusters(request, scope.cluster):
        rows += node_rows(cluster, findings_for(request.user, cluster, scope.period()))
    return Items(sorted(rows, key=lambda row: not row.suspect))
