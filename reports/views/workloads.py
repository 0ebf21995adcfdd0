import re

from django.db.models import Q, QuerySet
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from jobs.models import Job
from reports.advice import past
from reports.advice.footprints import footprint_of
from reports.advice.ranking import rank
from reports.advice.rows import WorkloadRow, row_of
from reports.advice.scaling import Scaling, scaling_of
from reports.advice.workloads import (
    Workload,
    assessments_of_name,
    largest_first,
    url_of,
    whole_workload,
    workloads_in,
)
from reports.display.http import SignedInRequest, csv_response, wants_csv
from reports.display.parameters import (
    chosen_clusters,
    chosen_period,
    cluster_named,
    period_in_url,
)
from reports.job.table import table_rows
from reports.notes.matching import RuleBook
from reports.periods import Period

WORKLOADS_LISTED = 50
RUNS_LISTED = 10
_RUN_ID = re.compile("[0-9]{1,18}")
_MOST_NAMES_TRIED = 50_000


def workload_list(request: SignedInRequest) -> HttpResponseBase:
    clusters = chosen_clusters(request, request.GET.get("cluster", ""))
    if not clusters:
        return render(request, "display/empty_site.html")
    period = chosen_period(request, clusters)
    account = request.GET.get("account", "")
    login = request.GET.get("user", "")

    if wants_csv(request):
        visible = request.user.access.visible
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
    own_runs = Job.objects.visible_to(request.user).filter(cluster=cluster, user=login)
    runs = own_runs.filter(workload=key)
    if not runs.exists():
        return _redirect_by_job_name(own_runs, key)
    period = period_in_url(request, [cluster]) or Period(preset="all")
    context = {"cluster": cluster, "period": period, "login": login, "key": key}

    if period.preset == "all":
        assessments = assessments_of_name(request.user, cluster, login, key)
        named = sorted(map(whole_workload, assessments), key=largest_first)
    else:
        visible = request.user.access.visible & Q(user=login, workload=key)
        named = workloads_in(visible, [cluster], period)
    chosen, others = _chosen_among(named, _linked_run(request, runs))
    if chosen is None:
        return render(request, "advice/no_runs.html", context)
    runs_in_period = runs.in_period(period, [cluster])
    latest_runs = past.latest_runs_of(chosen, runs_in_period)
    scaling = scaling_of(chosen, others)
    energy = footprint_of(request.user, chosen, period, runs_in_period)
    context |= {
        "workload": chosen,
        "others": others[:WORKLOADS_LISTED],
        "footprint": energy.footprint,
        "footprint_prepared_at": energy.prepared_at,
        "requests": past.requests_made(chosen),
        "charts": past.charts_of(chosen, latest_runs[::-1]),
        "latest_runs": latest_runs,
        "scaling": scaling,
        "lines": table_rows(_runs_to_list(latest_runs, scaling, runs), RuleBook()),
    }
    return render(request, "advice/workload.html", context)


def _runs_to_list(latest: list[Job], scaling: Scaling | None, runs: QuerySet[Job]) -> list[Job]:
    """A run of each size is listed too, so that the sizes can be compared."""
    run_ids = [run.pk for run in latest[:RUNS_LISTED]]
    if scaling:
        run_ids += [size.run_id for size in scaling.sizes]
    return list(runs.filter(pk__in=run_ids).select_related("cluster").order_by("-until"))


def _linked_run(request: SignedInRequest, runs: QuerySet[Job]) -> Job | None:
    """Where several workloads have one name, a link gives any one run of the one that it means."""
    run_id = request.GET.get("run", "")
    if not _RUN_ID.fullmatch(run_id):
        return None
    return runs.filter(pk=int(run_id)).first()


def _chosen_among(named: list[Workload], run: Job | None) -> tuple[Workload | None, list[Workload]]:
    chosen = next((each for each in named if run is None or each.assessment.holds(run)), None)
    return chosen, [each for each in named if each is not chosen]


def _redirect_by_job_name(own_runs: QuerySet[Job], key: str) -> HttpResponse:
    """A link may give a job's own name, or one with a # for every number, as older mail does."""
    first_letters = re.split("[#0-9]", key)[0]
    latest_first = own_runs.filter(name__startswith=first_letters).order_by("-until")
    for name, pk in latest_first.values_list("name", "pk")[:_MOST_NAMES_TRIED]:
        if key in (name, re.sub(r"\d+", "#", name)):
            run = own_runs.get(pk=pk)
            return redirect(url_of(run.cluster, run.user, run.workload, run.pk))
    raise Http404
