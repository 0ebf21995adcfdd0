"""One job: why it waits, and later its report, at the same address."""

import logging
from collections.abc import Iterator
from urllib.parse import urlencode

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from jobs.models import Cluster, Job, PendingJob
from jobs.sources.errors import SourceError
from jobs.sources.parsing.values import GIB, MIB
from jobs.sources.prometheus.series import MAX_LINES, Series
from jobs.sources.queue_names import submitted_queue
from reports.advice.sizing import node_limit_bytes
from reports.display import charts
from reports.display.http import SignedInRequest, render_panel
from reports.display.parameters import cluster_named
from reports.job.lookup import chosen_run, part_of, pick_run, runs_named
from reports.job.report import JobReport
from reports.job.series import may_have_series, series_of
from reports.periods import local
from reports.waiting.priority import Waiting, entries_named
from reports.waiting.queues import queue_is_stale

MAX_ROWS_UNFOLDED = 12


def job(request: SignedInRequest, cluster_name: str, job_id: str) -> HttpResponse:
    cluster, run = cluster_named(request, cluster_name), request.GET.get("run", "")
    runs = list(runs_named(request.user, [cluster], job_id))
    entries = [] if run else entries_named(request.user, [cluster], job_id)
    # The queue and the runs are polled apart, so an entry may be of a run that has since started.
    if entries and (not runs or (entries[0].submit or 0) > runs[0].submit):
        return _waiting(request, cluster, entries, runs)
    if not runs and (part := part_of(request.user, [cluster], job_id)):
        array = urlencode({"cluster": cluster.name, "array": part.array_id or "", "period": "all"})
        return (
            redirect(f"{reverse('jobs')}?{array}")
            if part.array_id
            else redirect("job", cluster.name, part.job_id)
        )
    shown = pick_run(runs, run)
    report = JobReport(request.user, shown)
    nodes = sorted(report.per_node, key=lambda node: not node.idle)
    gpus = sorted(report.per_gpu, key=lambda gpu: not gpu.idle)
    context = {
        "cluster": cluster,
        "job": shown,
        "report": report,
        "other_runs": [other for other in runs if other.pk != shown.pk],
        "has_series": may_have_series(shown),
        "cost_query": _cost_query(report),
        "sees_group": shown.account
        and request.user.access.sees_totals_of(cluster.pk, shown.account),
        "nodes": [nodes[:MAX_ROWS_UNFOLDED], nodes[MAX_ROWS_UNFOLDED:]],
        "gpus": [gpus[:MAX_ROWS_UNFOLDED], gpus[MAX_ROWS_UNFOLDED:]],
    }
    return render(request, "job/report.html", context)


def _cost_query(report: JobReport) -> str:
    """Fill the estimator in with the advised request."""
    job, change = report.job, report.suggestion
    memory = (change.node_memory_bytes or node_limit_bytes(job) or 0) * (
        change.nodes or job.nodes or 1
    )
    minutes = (change.seconds or job.time_limit_seconds or 3600) // 60 or 1
    return urlencode(
        {
            "cluster": job.cluster.name,
            "queue": submitted_queue(job.queue.split(",")[0]),
            "ncpus": change.cores or job.cores or job.cores_requested or 1,
            "mem": ""
            if not memory
            else f"{memory // MIB}MB"
            if memory % GIB
            else f"{memory // GIB}GB",
            "time": f"{minutes // 60}:{minutes % 60:02}",
            "gpus": change.gpus or job.gpus or 0,
            "qos": job.qos,
        }
    )


def _waiting(
    request: SignedInRequest, cluster: Cluster, entries: list[PendingJob], runs: list[Job]
) -> HttpResponse:
    chosen = next(
        (e for e in entries if f"{e.job_id} {e.queue} {e.qos}" == request.GET.get("entry")),
        entries[0],
    )
    waiting = Waiting(chosen)
    points = {
        "Points": [*(term.points for term in waiting.terms), None],
        "Total": [*[None] * len(waiting.terms), chosen.priority],
    }
    labels = [*(term.label for term in waiting.terms), "Priority"]
    chart = charts.by_category(
        "What is its priority made of?", "points", "Term", labels, points, {"Total": "muted"}
    )
    chart.layout["showlegend"] = False
    context = {
        "cluster": cluster,
        "job": chosen,
        "waiting": waiting,
        "entries": entries,
        "other_runs": runs,
        "is_stale": queue_is_stale(cluster),
        "chart": chart,
    }
    return render(request, "waiting/job.html", context)


def series(request: SignedInRequest, cluster_name: str, job_id: str) -> HttpResponse:
    cluster = cluster_named(request, cluster_name)
    shown = chosen_run(request.user, cluster, job_id, request.GET.get("run", ""))
    try:
        drawn, has_failed = list(_series_charts(shown, series_of(shown))), False
    except SourceError as error:
        logging.warning("No series for job %s on %s: %s", shown, cluster, error)
        drawn, has_failed = [], True
    context = {
        "cluster": cluster,
        "charts": drawn,
        "has_failed": has_failed,
        "title": f"Job {shown} over time",
    }
    return render_panel(request, "job/series.html", context)


def _series_charts(job: Job, found: dict[str, Series]) -> Iterator[charts.Chart]:
    per_node = " per node" if (job.nodes or 1) > 1 else ""
    kinds = {
        "cpu": (
            "How many cores were busy?",
            f"cores{per_node}",
            1,
            "Asked for",
            (job.cores or 0) / (job.nodes or 1),
        ),
        "memory": (
            "How much memory was in use?",
            f"GiB{per_node}",
            GIB,
            "Asked for",
            node_limit_bytes(job),
        ),
        "gpu": ("How busy were the GPUs?", "% of each GPU", 1, "Fully busy", 100),
        "gpu_memory": (
            "How much GPU memory was in use?",
            "GiB per GPU",
            GIB,
            "Capacity",
            _gpu_capacity_bytes(job),
        ),
    }
    for kind, (title, unit, scale, limit_name, limit) in kinds.items():
        if kind not in found:
            continue
        times, count = (
            [f"{local(time, job.cluster):%Y-%m-%d %H:%M:%S}" for time in found[kind]["times"]],
            found[kind]["count"],
        )
        lines = {
            f"{name} of {count:,}" if count > MAX_LINES else name: [
                value and value / scale for value in line
            ]
            for name, line in found[kind]["lines"].items()
        }
        yield charts.over_time(
            title,
            unit,
            times,
            lines=lines,
            limit=(limit_name, [limit / scale] * len(times)) if limit else None,
        )


def _gpu_capacity_bytes(job: Job) -> float | None:
    if not (job.gpu_memory_efficiency and job.gpu_memory_used_bytes and job.gpus):
        return None
    return job.gpu_memory_used_bytes / job.gpu_memory_efficiency / job.gpus
