from dataclasses import fields
from datetime import timedelta

from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from jobs.models.gate import ROOT
from reports.billing.budgets import BudgetStatus, budget_statuses, slurm_limits
from reports.display import charts
from reports.display.http import SignedInRequest, csv_response, wants_csv
from reports.display.parameters import choice_in_url, chosen_clusters, chosen_period, cluster_named
from reports.usage.group import Group, TotalsRow, group_list

MAX_MEMBERS_SHOWN = 100
_SORTS = [sign + field.name for field in fields(TotalsRow) for sign in ("", "-")]


def groups(request: SignedInRequest) -> HttpResponse:
    clusters = chosen_clusters(request, "")
    period = chosen_period(request, clusters)
    lines = [
        (cluster, *line)
        for cluster in clusters
        for line in group_list(request.user, cluster, period)
    ]
    tops = [row for _, depth, row in lines if depth == 0]
    if len(tops) == 1 and not request.GET and not request.user.sees_everything:
        return redirect("group", tops[0].cluster, tops[0].name)
    return render(request, "usage/groups.html", {"lines": lines, "period": period})


def _group(request: SignedInRequest, cluster_name: str, account: str) -> Group:
    cluster = cluster_named(request, cluster_name)
    exists = account in request.user.access.tree(cluster.pk).subtree(ROOT)
    if not exists or not request.user.access.sees_totals_of(cluster.pk, account):
        raise Http404
    return Group(request.user, cluster, account, chosen_period(request, [cluster]))


def _sorted(rows: list[TotalsRow], sort: str) -> list[TotalsRow]:
    name = sort.removeprefix("-")
    known = sorted(
        (row for row in rows if getattr(row, name) is not None),
        key=lambda row: getattr(row, name),
        reverse=sort != name,
    )
    return known + [row for row in rows if getattr(row, name) is None]


def group(request: SignedInRequest, cluster_name: str, account: str) -> HttpResponseBase:
    report = _group(request, cluster_name, account)
    cluster, period = report.cluster, report.period
    if wants_csv(request):
        return csv_response(f"{cluster} {account} {period.dates}", TotalsRow, report.rows())
    sort = choice_in_url(request, "sort", _SORTS, "-service_units")
    days, charges = report.charges_over_time()
    context = {
        "cluster": cluster,
        "period": period,
        "group": report,
        "sort": sort,
        "members": _sorted(report.members, sort)[:MAX_MEMBERS_SHOWN],
        "accounts": _sorted(report.accounts, sort)[:MAX_MEMBERS_SHOWN],
        "budgets": [
            (status, _burn_down(status))
            for status in budget_statuses(request.user, cluster, account, period)
        ],
        "limits": slurm_limits(cluster, account),
        "chart": charts.over_time(
            "Who used it, and when?", "SU", days, bars=charges, colours={"everyone else": "muted"}
        ),
    }
    return render(request, "usage/group.html", context)


def _burn_down(status: BudgetStatus) -> charts.Chart:
    first, last = status.budget.first_day, status.budget.last_day
    days = [first + timedelta(days=offset) for offset in range((last - first).days + 1)]
    latest = next(reversed(status.left_by_day))
    lines: dict[str, charts.Values] = {"Left": [status.left_by_day.get(day) for day in days]}
    projected = [
        max(status.left - status.daily_pace * (day - latest).days, min(status.left, 0))
        if day >= latest
        else None
        for day in days
    ]
    return charts.over_time(
        "Will the budget last?",
        "SU left",
        days,
        lines=lines,
        limit=("At the recent pace", projected),
    )
