"""The list of groups, and a group's page."""

from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from reports.billing.group_budgets import GroupBudgets
from reports.billing.group_statements import GroupStatements
from reports.coverage.readiness import require_current_charges
from reports.coverage.recorded import Coverage, partly_covered
from reports.display.http import (
    SignedInRequest,
    csv_response,
    render_panel,
    wants_csv,
    wants_savings_panel,
)
from reports.display.parameters import (
    choice_in_url,
    chosen_clusters,
    chosen_period,
    cluster_named,
    wants_all_rows,
)
from reports.query.totals import TotalsRow
from reports.usage import charts
from reports.usage.group import DEFAULT_SORT, SORTS, Group, visible_accounts

MAX_LINES_SHOWN = 100


def groups(request: SignedInRequest) -> HttpResponse:
    clusters = chosen_clusters(request, "")
    period = chosen_period(request, clusters)
    lines = []
    for cluster in clusters:
        lines += visible_accounts(request.user, cluster, period)
    highest = [line for line in lines if line.depth == 0]
    if len(highest) == 1 and not request.GET and not request.user.sees_everything:
        return redirect("group", highest[0].cluster.name, highest[0].name)
    context = {
        "lines": lines,
        "period": period,
        "partly_covered": partly_covered(map(Coverage, clusters), period),
    }
    return render(request, "usage/groups.html", context)


def _group_or_404(request: SignedInRequest, cluster_name: str, account: str) -> Group:
    cluster = cluster_named(request, cluster_name)
    access = request.user.access
    if account not in access.tree(cluster.pk) or not access.sees_totals_of(cluster.pk, account):
        raise Http404
    sort = choice_in_url(request, "sort", SORTS, DEFAULT_SORT)
    return Group(request.user, cluster, account, chosen_period(request, [cluster]), sort)


def group(request: SignedInRequest, cluster_name: str, account: str) -> HttpResponseBase:
    report = _group_or_404(request, cluster_name, account)
    cluster = report.cluster
    period = report.period
    if wants_csv(request):
        require_current_charges([cluster])
        return csv_response(f"{cluster} {account} {period.dates}", TotalsRow, report.rows())
    if wants_savings_panel(request):
        panel = {"title": account, "cluster": cluster, "period": period, "group": report}
        return render_panel(request, "usage/group_savings.html", panel)
    limit = None if wants_all_rows(request) else MAX_LINES_SHOWN
    context = {
        "cluster": cluster,
        "period": period,
        "group": report,
        "sort": report.sort,
        "members": report.members(limit),
        "accounts": report.accounts[:limit],
        "budgets": GroupBudgets(request.user, cluster, account, period),
        "statements": GroupStatements(request.user, cluster, account, period),
        "chart": charts.charges_by_member(report),
        "partly_covered": partly_covered([report.coverage], period),
    }
    return render(request, "usage/group.html", context)
