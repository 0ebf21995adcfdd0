"""The list of groups, and a group's page."""

from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from reports.billing.group_budgets import GroupBudgets
from reports.display.http import SignedInRequest, csv_response, wants_csv
from reports.display.parameters import (
    choice_in_url,
    chosen_clusters,
    chosen_period,
    cluster_named,
    wants_all_rows,
)
from reports.usage import charts
from reports.usage.coverage import Coverage, partly_covered
from reports.usage.group import SORTS, Group, sorted_lines, visible_accounts
from reports.usage.totals import TotalsRow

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
    return Group(request.user, cluster, account, chosen_period(request, [cluster]))


def group(request: SignedInRequest, cluster_name: str, account: str) -> HttpResponseBase:
    report = _group_or_404(request, cluster_name, account)
    cluster = report.cluster
    period = report.period
    if wants_csv(request):
        return csv_response(f"{cluster} {account} {period.dates}", TotalsRow, report.rows())
    sort = choice_in_url(request, "sort", SORTS, default="-service_units")
    limit = None if wants_all_rows(request) else MAX_LINES_SHOWN
    context = {
        "cluster": cluster,
        "period": period,
        "group": report,
        "sort": sort,
        "members": sorted_lines(report.members, sort)[:limit],
        "accounts": sorted_lines(report.accounts, sort)[:limit],
        "budgets": GroupBudgets(request.user, cluster, account, period),
        "chart": charts.charges_by_member(report),
        "partly_covered": partly_covered([report.coverage], period),
    }
    return render(request, "usage/group.html", context)
