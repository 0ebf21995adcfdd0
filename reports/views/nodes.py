"""The list of a cluster's nodes, and each node's page. They are for staff."""

from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import render

from jobs.models import Cluster
from reports.coverage.recorded import Coverage, partly_covered
from reports.display.http import SignedInRequest, csv_response, wants_csv
from reports.display.parameters import chosen_period, cluster_named
from reports.job.table import table_rows
from reports.nodes.findings import findings_for
from reports.nodes.pages import NodeList, NodePage
from reports.nodes.rows import NodeRow, node_rows
from reports.notes.matching import RuleBook
from reports.periods import Period


def _cluster_for_staff(request: SignedInRequest, name: str) -> Cluster:
    if not request.user.sees_everything:
        raise Http404
    return cluster_named(request, name)


def _context(cluster: Cluster, period: Period) -> dict[str, object]:
    gaps = partly_covered([Coverage(cluster)], period)
    return {"cluster": cluster, "period": period, "partly_covered": gaps}


def nodes(request: SignedInRequest, cluster_name: str) -> HttpResponseBase:
    cluster = _cluster_for_staff(request, cluster_name)
    period = chosen_period(request, [cluster])
    if wants_csv(request):
        rows = node_rows(cluster, findings_for(request.user, cluster, period))
        return csv_response(f"nodes of {cluster}", NodeRow, rows)
    node_list = NodeList(request.user, cluster, period, request.GET.get("page", ""))
    return render(request, "nodes/list.html", _context(cluster, period) | {"list": node_list})


def node(request: SignedInRequest, cluster_name: str, node_name: str) -> HttpResponse:
    cluster = _cluster_for_staff(request, cluster_name)
    period = chosen_period(request, [cluster])
    page = NodePage(request.user, cluster, node_name, period)
    crashes = table_rows(page.latest_crashes, RuleBook())
    context = _context(cluster, period) | {"page": page, "latest_crashes": crashes}
    return render(request, "nodes/node.html", context)
