"""Runs side by side. Each is named in the address as run=CLUSTER/JOB_ID/RUN, or without /RUN."""

import logging

from django.http import HttpResponse
from django.shortcuts import render

from jobs.models import Job
from reports.display.http import SignedInRequest, render_panel
from reports.display.parameters import cluster_named
from reports.errors import BadRequestError
from reports.job.comparing import FEWEST_RUNS, MOST_RUNS, Comparison, charts_side_by_side
from reports.job.lookup import chosen_run
from reports.job.phrases import title_of
from reports.job.series import may_have_series

log = logging.getLogger(__name__)


def compare(request: SignedInRequest) -> HttpResponse:
    names = _names_of_runs(request)
    if not FEWEST_RUNS <= len(names) <= MOST_RUNS:
        return render(request, "job/compare.html", {"chosen": len(names)})
    jobs = _runs_named(request, names)
    context = {
        "columns": [(job, title_of(job)) for job in jobs],
        "sections": Comparison(jobs).sections,
        "has_series": any(map(may_have_series, jobs)),
    }
    return render(request, "job/compare.html", context)


def series(request: SignedInRequest) -> HttpResponse:
    names = _names_of_runs(request)
    if len(names) > MOST_RUNS:
        raise BadRequestError("run", f"at most {MOST_RUNS} can be compared")
    charts = charts_side_by_side(_runs_named(request, names))
    for error in charts.errors:
        log.warning("No series for a comparison: %s", error)
    context = {"charts": charts, "title": "The runs over time"}
    return render_panel(request, "job/compare_series.html", context)


def _names_of_runs(request: SignedInRequest) -> list[str]:
    return list(dict.fromkeys(request.GET.getlist("run")))


def _runs_named(request: SignedInRequest, names: list[str]) -> list[Job]:
    """Return the earliest first, so that the others show what has changed since."""
    jobs = []
    for name in names:
        cluster_name, _, job_and_run = name.partition("/")
        job_id, _, run = job_and_run.partition("/")
        jobs.append(chosen_run(request.user, cluster_named(request, cluster_name), job_id, run))
    return sorted(jobs, key=lambda job: (job.start or job.submit, job.pk))
