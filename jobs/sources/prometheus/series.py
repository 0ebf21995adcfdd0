"""One run's use over time, cut down to what a chart can show."""

import math
from dataclasses import dataclass, field
from statistics import fmean
from typing import TypedDict

from jobs.sources.parsing.values import MAX_BYTES
from jobs.sources.prometheus.client import Prometheus, TimeSeries
from jobs.sources.prometheus.errors import QueryRefusedError
from jobs.sources.prometheus.gpu_search import parts_for_gpus
from jobs.sources.prometheus.labels import gpu_names, gpu_of, node_of
from jobs.sources.prometheus.queries import MAX_SUBQUERY_POINTS, RunPart
from jobs.sources.records import UNFINISHED, Run
from jobs.sources.summary import measurement

MAX_POINTS = 240
MAX_LINES = 8
# `rate` needs two samples, and one of any three may be missing.
SCRAPES_FOR_A_RATE = 3

Line = list[float | None]


class Series(TypedDict):
    """`lines` has one for each node or GPU. Where `count` passes MAX_LINES, it has their spread."""

    times: list[int]
    lines: dict[str, Line]
    count: int


@dataclass
class Charts:
    """The kinds are cpu (busy cores), memory (bytes), gpu (percent), gpu_memory and gpu_power."""

    by_kind: dict[str, Series] = field(default_factory=dict)
    lacks_refused_gpus: bool = False


def _has_points(series: Series) -> bool:
    return any(value is not None for line in series["lines"].values() for value in line)


def condensed(times: list[int], lines: dict[str, Line]) -> Series:
    shown = _spread(lines) if len(lines) > MAX_LINES else lines
    rounded = {name: list(map(_rounded, line)) for name, line in shown.items()}
    return {"times": times, "lines": rounded, "count": len(lines)}


def _spread(lines: dict[str, Line]) -> dict[str, Line]:
    spread: dict[str, Line] = {"lowest": [], "mean": [], "highest": []}
    for moment in zip(*lines.values(), strict=True):
        values = [value for value in moment if value is not None]
        spread["lowest"].append(min(values, default=None))
        spread["mean"].append(fmean(values) if values else None)
        spread["highest"].append(max(values, default=None))
    return spread


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 2)


def fetch(prometheus: Prometheus, run: Run) -> Charts:
    part = RunPart.of_whole(prometheus, run)
    times = _times_of(part)
    charts = Charts()
    if not times:
        return charts
    lines_by_kind = _node_lines(part, times)
    try:
        for gpu_part in parts_for_gpus(prometheus, {0: part}).values():
            lines_by_kind |= _gpu_lines(gpu_part, times)
    except QueryRefusedError:
        charts.lacks_refused_gpus = True
    shown_times = [min(time, part.end) for time in times]
    for kind, lines in lines_by_kind.items():
        series = condensed(shown_times, dict(sorted(lines.items())))
        if _has_points(series):
            charts.by_kind[kind] = series
    return charts


def _times_of(part: RunPart) -> range:
    """VictoriaMetrics and Thanos move the times to multiples of the step, so ask for those."""
    step = max(math.ceil(part.seconds / MAX_POINTS), part.prometheus.scrape_seconds)
    first = math.ceil(part.start / step + 1) * step
    if part.run.state in UNFINISHED:
        return range(first, part.end + 1, step)
    # One step past the end takes in the last samples, which often show why the run ended.
    return range(first, part.end + step, step)


def _each_step(part: RunPart, times: range, function: str, expression: str) -> str:
    fine_step = max(part.fine_step_seconds, math.ceil(part.seconds / MAX_SUBQUERY_POINTS))
    return f"{function}_over_time(({part.select(expression)})[{times.step}s:{fine_step}s])"


def _node_lines(part: RunPart, times: range) -> dict[str, dict[str, Line]]:
    prometheus = part.prometheus
    if not prometheus.preset.cpu_counters:
        return {}
    queries = {
        "cpu": part.busy_cores(max(times.step, SCRAPES_FOR_A_RATE * prometheus.scrape_seconds)),
        # Each point is its step's peak, so that a short spike is still on the chart.
        "memory": _each_step(part, times, "max", prometheus.preset.memory_bytes),
    }
    lines_by_kind = {}
    for kind, query in queries.items():
        found = prometheus.over_time(query, times)
        lines_by_kind[kind] = {node_of(prometheus, one.labels): _line(one, times) for one in found}
    return lines_by_kind


def _gpu_lines(part: RunPart, times: range) -> dict[str, dict[str, Line]]:
    prometheus = part.prometheus
    queries = {
        "gpu": _each_step(part, times, "avg", part.gpu_metrics.sound_percent),
        "gpu_memory": _each_step(part, times, "max", part.gpu_metrics.sound_memory_bytes),
        "gpu_power": _each_step(part, times, "avg", part.gpu_metrics.sound_watts),
    }
    lines_by_kind = {}
    for kind, query in queries.items():
        found = {gpu_of(prometheus, one.labels): one for one in prometheus.over_time(query, times)}
        lines_by_kind[kind] = {
            f"{gpu.node} GPU {name}": _line(found[gpu], times)
            for gpu, name in gpu_names(found).items()
        }
    return lines_by_kind


def _line(series: TimeSeries, times: range) -> Line:
    return [measurement(series.value_at.get(time), MAX_BYTES) for time in times]
