from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import render

from jobs.models import Job
from reports.advice import past
from reports.advice.ranking import rank
from reports.advice.rows import WorkloadRow, row_of
from reports.advice.workloads import whole_workload, workloads_in
from reports.display.http import SignedInRequest, csv_response, wants_csv
from reports.display.parameters import (
    chosen_clusters,
    chosen_period,
    cluster_named,
    period_in_url,
)
from reports.periods import Period

WORKLOADS_LISTED = 50


def workload_list(request: SignedInRequest) -> HttpResponseBase:
    clusters = chosen_clusters(request, request.GET.get("cluster", ""))
    if not clusters:
        return render(request, "display/empty_site.html")
    period = chosen_period(request, clusters)
    account = request.GET.get("account", "")
    login = request.GET.get("user", "")

    if wants_csv(request):
        visible = Job.objects.visible_to(request.user)
        workloads = workloads_in(visible, clusters, period, account=account, user=login)
        return csv_response("workloads", WorkloadRow, map(row_of, workloads))

    ranking = rank(
        request.user, clusters, period, account=account, user=login, limit=WORKLOADS_LISTED
    )
    context = {
        "period": period,
        "ranking": ranking,
        "account": account,
        "login": login,
        "is_cut_short": len(ranking.workloads) == WORKLOADS_LISTED,
    }
    return render(request, "advice/list.html", context)


def workload(request: SignedInRequest, cluster_name: str) -> HttpResponse:
    cluster = cluster_named(request, cluster_name)
    login = request.GET.get("user", "")
    key = request.GET.get("name", "")
    runs = Job.objects.visible_to(request.user).filter(cluster=cluster, user=login, workload=key)
    if not runs.exists():
        raise Http404
    period = period_in_url(request, [cluster]) or Period(preset="all")
    context = {"cluster": cluster, "period": period, "login": login, "key": key}

    runs_in_period = runs.in_period(period, [cluster])
    if not runs_in_period.exists():
        return render(request, "advice/no_runs.html", context)
    if period.preset == "all":
        workload = whole_workload(request.user, cluster, login, key)
    else:
        [workload] = workloads_in(runs, [cluster], period)
    started = runs_in_period.filter(start__isnull=False)
    latest_runs = list(started.order_by("-until")[: past.CHARTED_RUNS])
    context |= {
        "workload": workload,
        "requests": past.requests_made(workload),
        "charts": past.charts_of(workload, latest_runs[::-1]),
        "latest_runs": latest_runs,
    }
    return render(request, "advice/workload.html", context)
