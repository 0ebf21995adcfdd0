"""One job: why it waits, and later its report, at the same address."""

from django.db.models import Q
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from jobs.models import Cluster, Job
from reports.advice.leaving_out import owns, set_left_out
from reports.display.http import SignedInRequest
from reports.display.links import url_with
from reports.display.parameters import cluster_named
from reports.job.lookup import (
    chosen_run,
    is_still_waiting,
    latest_run,
    latest_runs,
    part_of,
    pick_run,
    runs_named,
)
from reports.job.next_request import estimator_url
from reports.job.parts import folded_gpus
from reports.job.report import JobReport
from reports.job.series import may_have_series
from reports.views.waiting import waiting_page
from reports.waiting.priority import entries_named

MAX_PARTS_UNFOLDED = 12


def job(request: SignedInRequest, cluster_name: str, job_id: str) -> HttpResponse:
    viewer = request.user
    cluster = cluster_named(request, cluster_name)
    runs = runs_named(viewer, [cluster], job_id)
    run_label = request.GET.get("run")
    if run_label:
        return _report(request, pick_run(runs, cluster, run_label), runs)

    latest = latest_run(runs, [cluster])
    if latest is None and job_id.isdecimal():
        part = part_of(viewer, [cluster], job_id)
        if part:
            return _redirect_to_parts(cluster, part)

    entries = entries_named(viewer, [cluster], job_id)
    if is_still_waiting(entries, latest):
        return waiting_page(request, entries, latest_runs(runs, [cluster]))
    if latest:
        return _report(request, latest, runs)

    # This is left for a range such as 7_[5-9], all of whose tasks have started by now.
    part = part_of(viewer, [cluster], job_id)
    if part:
        return _redirect_to_parts(cluster, part)
    raise Http404


@require_POST
def leave_out(request: SignedInRequest, cluster_name: str, job_id: str) -> HttpResponse:
    cluster = cluster_named(request, cluster_name)
    run = chosen_run(request.user, cluster, job_id, request.POST.get("run", ""))
    if not owns(request.user, run):
        raise Http404
    set_left_out(run, is_left_out="take_back" not in request.POST)
    return redirect(run)


def _redirect_to_parts(cluster: Cluster, part: Job) -> HttpResponse:
    if part.array_id:
        return redirect(url_with("jobs", cluster=cluster.name, array=part.array_id, period="all"))
    return redirect("job", cluster.name, part.job_id)


def _report(request: SignedInRequest, shown: Job, runs: Q) -> HttpResponse:
    report = JobReport(request.user, shown)
    nodes = sorted(report.per_node, key=lambda node: not node.idle)
    gpus = folded_gpus(report.per_gpu)
    in_whole_job = report.whole_job.runs if report.whole_job else [shown]
    other_runs = runs & ~Q(pk__in=[run.pk for run in in_whole_job])
    context = {
        "cluster": shown.cluster,
        "job": shown,
        "report": report,
        "other_runs": latest_runs(other_runs, [shown.cluster]),
        "has_series": may_have_series(shown),
        "estimator_url": estimator_url(shown, report.workload),
        "sees_group": request.user.access.sees_totals_of(shown.cluster_id, shown.account),
        "nodes": nodes[:MAX_PARTS_UNFOLDED],
        "more_nodes": nodes[MAX_PARTS_UNFOLDED:],
        "gpus": gpus[:MAX_PARTS_UNFOLDED],
        "more_gpus": gpus[MAX_PARTS_UNFOLDED:],
    }
    return render(request, "job/report.html", context)
