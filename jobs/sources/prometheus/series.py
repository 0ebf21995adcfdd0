"""One run's use over time, cut down to what a chart can show."""

from statistics import fmean
from typing import TypedDict

from jobs.sources.parsing.values import MAX_BYTES
from jobs.sources.prometheus.client import Prometheus, gpu_names
from jobs.sources.records import Run
from jobs.sources.summary import measurement

MAX_POINTS = 240
MAX_LINES = 8
SPREAD = ("lowest", "mean", "highest")

Line = list[float | None]


class Series(TypedDict):
    """`lines` has one per node or GPU; where `count` passes MAX_LINES, it has the three of SPREAD instead."""

    times: list[int]
    lines: dict[str, Line]
    count: int


def condensed(times: list[int], lines: dict[str, Line]) -> Series:
    count = len(lines)
    if count > MAX_LINES:
        moments = [
            [value for value in moment if value is not None]
            for moment in zip(*lines.values(), strict=True)
        ]
        spreads = [
            (min(values), fmean(values), max(values)) if values else (None,) * 3
            for values in moments
        ]
        lines = {name: [spread[index] for spread in spreads] for index, name in enumerate(SPREAD)}
    rounded = {
        name: [None if value is None else round(value, 2) for value in line]
        for name, line in lines.items()
    }
    return {"times": times, "lines": rounded, "count": count}


def fetch(prometheus: Prometheus, run: Run) -> dict[str, Series]:
    """Return busy cores, memory in bytes, GPU percent and GPU memory in bytes, for those that have data."""
    preset, scrape, node = prometheus.preset, prometheus.scrape_seconds, prometheus.node_label
    start = run.start or run.until
    step = max(-(-(run.until - start) // MAX_POINTS), scrape)
    times = list(range(start + step, run.until + 1, step))
    rates = (
        f"sum by ({node}) (max by ({node}, core) (rate({c}[{max(step, 3 * scrape)}s])))"
        for c in preset.cpu_counters
    )
    each_step = f"[{step}s:{max(scrape // 2, 1)}s]"
    queries = {
        "cpu": preset.cpu_counters and f"({' + '.join(rates)}) / {preset.cpu_units_per_second}",
        # Each point is its step's peak, so that a short spike is still on the chart.
        "memory": preset.memory_bytes and f"max_over_time(({preset.memory_bytes}){each_step})",
        "gpu": run.gpus != 0 and f"avg_over_time(({preset.gpu_percent} <= 100){each_step})",
        "gpu_memory": run.gpus != 0
        and f"max_over_time(({preset.gpu_memory_bytes} < 1e15){each_step})",
    }
    found = {}
    for kind, query in queries.items():
        if not (times and isinstance(query, str) and query):
            continue
        results = prometheus.over_time(prometheus.for_run(query, run), times[0], times[-1], step)
        gpus = (
            gpu_names(list({prometheus.gpu_of(labels) for labels, _ in results}))
            if "gpu" in kind
            else {}
        )
        lines = {}
        for labels, values in results:
            name = prometheus.node_of(labels) + (
                f" GPU {gpus[prometheus.gpu_of(labels)]}" if gpus else ""
            )
            lines[name] = [measurement(values.get(time), MAX_BYTES) for time in times]
        if lines:
            found[kind] = condensed(times, dict(sorted(lines.items())))
    return found
