"""A workload's past, for its page: each request that it made, and charts of its latest runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from django.db.models import QuerySet

from jobs.models import Job
from jobs.units import GIB
from reports.advice.charges import Charges
from reports.advice.engine.history import DEATHS, Advice, History, count_runs
from reports.advice.engine.needs import HOUR
from reports.advice.variants import request_in_words
from reports.advice.workloads import Workload
from reports.display import charts
from reports.display.charts import Chart, Values
from reports.periods import local

CHARTED_RUNS = 200
_MOST_RUNS_TRIED = 2000
_MOST_REQUESTS_SHOWN = 12


@dataclass(frozen=True)
class RequestMade:
    words: str
    queue: str
    first_submit: int
    last_submit: int
    runs_stopped: int
    charges: Charges
    is_cut: bool
    is_latest: bool


def requests_made(workload: Workload) -> list[RequestMade]:
    """Return the requests of the period's runs in the order made, without the rarest if many."""
    assessment = workload.assessment
    made = []
    for request, groups in History(workload.charged).by_request.items():
        made.append(
            RequestMade(
                words=request_in_words(request),
                queue=request.queue,
                first_submit=min(group.first_submit for group in groups),
                last_submit=max(group.last_submit for group in groups),
                runs_stopped=count_runs([group for group in groups if group.ending in DEATHS]),
                charges=assessment.charges(groups),
                is_cut=request in assessment.cuts,
                is_latest=request == workload.request,
            )
        )
    commonest = sorted(made, key=lambda each: (not each.is_latest, -each.charges.runs))
    return sorted(commonest[:_MOST_REQUESTS_SHOWN], key=lambda each: each.first_submit)


def latest_runs_of(workload: Workload, named_runs: QuerySet[Job]) -> list[Job]:
    """Return the runs to chart, latest first. `named_runs` may include other workloads' runs."""
    groups = workload.assessment.history.groups
    candidates = named_runs.filter(
        start__isnull=False,
        folder_key__in={group.origin.folder_key for group in groups},
        command_key__in={group.origin.command_key for group in groups},
        until__lte=max(group.last_until for group in groups),
    )
    latest_first = candidates.order_by("-until")[:_MOST_RUNS_TRIED].iterator(CHARTED_RUNS)
    return list(islice(filter(workload.assessment.holds, latest_first), CHARTED_RUNS))


def charts_of(workload: Workload, runs: Sequence[Job]) -> list[Chart]:
    """Chart what each run used against what it asked for, so that a changed request is a step."""
    advice = workload.advice or Advice()
    times = [f"{local(run.until, workload.cluster):%Y-%m-%d %H:%M:%S}" for run in runs]
    every_chart = [
        _chart(
            "How many cores do the runs keep busy?",
            "cores",
            times,
            used=[run.busy_cores for run in runs],
            requested=[run.cores for run in runs],
            advised=advice.cores,
        ),
        _chart(
            "How much memory do they need?",
            "GiB on the fullest node",
            times,
            used=[_in_units(run.node_peak_bytes, GIB) for run in runs],
            requested=[_in_units(run.node_memory_limit_bytes, GIB) for run in runs],
            advised=_in_units(advice.memory_bytes, GIB),
        ),
        _chart(
            "How long do they take?",
            "hours",
            times,
            used=[_in_units(run.elapsed_seconds, HOUR) for run in runs],
            requested=[_in_units(run.time_limit_seconds, HOUR) for run in runs],
            advised=_in_units(advice.seconds, HOUR),
        ),
        _chart(
            "How many GPUs do they keep busy?",
            "GPUs",
            times,
            used=[_busy_gpus(run) for run in runs],
            requested=[run.gpus for run in runs],
            advised=advice.gpus,
        ),
    ]
    return [chart for chart in every_chart if chart]


def _chart(
    title: str, unit: str, times: list[str], used: Values, requested: Values, advised: float | None
) -> Chart | None:
    if all(amount is None for amount in used):
        return None
    lines = {}
    if advised:
        lines["Advised"] = [advised] * len(times)
    return charts.over_time(
        title,
        unit,
        times,
        points={"Each run": used},
        lines=lines,
        limit=("Asked for", requested),
        colours={"Each run": "c1", "Advised": "good"},
    )


def _in_units(amount: int | None, unit: int) -> float | None:
    if amount is None:
        return None
    return amount / unit


def _busy_gpus(run: Job) -> float | None:
    if run.gpu_efficiency is None or not run.gpus:
        return None
    return run.gpu_efficiency * run.gpus
