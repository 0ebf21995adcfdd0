from collections.abc import Callable, Iterator

from django.http import Http404, HttpResponse
from django.shortcuts import render

from jobs.models import Job
from jobs.sources.parsing.values import GIB
from reports.advice.sizing import node_limit_bytes
from reports.advice.workloads import Workload, one_workload
from reports.display import charts
from reports.display.http import SignedInRequest
from reports.display.parameters import cluster_named, period_in_url
from reports.periods import Period, local

_Measure = Callable[[Job], float | None]


def workload(request: SignedInRequest, cluster_name: str) -> HttpResponse:
    cluster, user, key = (
        cluster_named(request, cluster_name),
        request.GET.get("user", ""),
        request.GET.get("name", ""),
    )
    visible = Job.objects.visible_to(request.user).filter(cluster=cluster, user=user, workload=key)
    if not visible.exists():
        raise Http404
    period = period_in_url(request, [cluster]) or Period(preset="all")
    found = one_workload(visible, cluster, user, key, period)
    context = {
        "cluster": cluster,
        "period": period,
        "workload": found,
        "charts": list(_spreads(found)),
    }
    return render(
        request, "advice/workload.html", context | {"latest": found.latest if found.runs else None}
    )


def _spreads(workload: Workload) -> Iterator[charts.Chart]:
    runs, change = workload.runs, workload.suggestion
    times = [f"{local(run.until, workload.cluster):%Y-%m-%d %H:%M:%S}" for run in runs]
    kinds: list[tuple[str, str, float, _Measure, _Measure, int | None]] = [
        (
            "How long do the runs take?",
            "hours",
            3600,
            lambda r: r.elapsed_seconds,
            lambda r: r.time_limit_seconds,
            change.seconds,
        ),
        (
            "How much memory do they need?",
            "GiB on the fullest node",
            GIB,
            lambda r: r.node_peak_bytes,
            node_limit_bytes,
            change.node_memory_bytes,
        ),
        (
            "How many cores do they keep busy?",
            "cores",
            1,
            lambda r: r.busy_cores,
            lambda r: r.cores,
            change.cores,
        ),
        (
            "How many GPUs do they keep busy?",
            "GPUs",
            1,
            lambda r: r.gpu_efficiency and r.gpu_efficiency * (r.gpus or 0),
            lambda r: r.gpus,
            change.gpus,
        ),
    ]
    for title, unit, scale, used, asked, advised in kinds:
        points, limits = (
            [value and value / scale for value in map(of, runs)] for of in (used, asked)
        )
        if any(point is not None for point in points):
            lines = {"Advised": [advised / scale] * len(runs)} if advised else {}
            colours = {"Each run": "c1", "Advised": "good"}
            yield charts.over_time(
                title,
                unit,
                times,
                points={"Each run": points},
                lines=lines,
                limit=("Asked for", limits),
                colours=colours,
            )
