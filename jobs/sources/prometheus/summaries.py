"""Totals for many runs in few requests: each run gets its own window, and the terms are joined with `or`."""

from collections.abc import Callable, Iterator, Sequence

from jobs.sources.parsing.values import MAX_BYTES
from jobs.sources.prometheus.client import Labels, Prometheus, QueryRefusedError, gpu_names
from jobs.sources.records import UNFINISHED, Run
from jobs.sources.summary import GpuUse, NodeUse, Summary, measurement

# VictoriaMetrics refuses more than 16,384 bytes. Halving on a refusal finds that limit, and any other.
MAX_RUNS_PER_QUERY = 50
MIN_COVERED_SHARE, _COVERAGE_PROBES = 0.9, 50
_TAG = "hpcportal_run"


def summarise(prometheus: Prometheus, runs: Sequence[Run]) -> list[Summary | None]:
    """Return a summary for each run, empty where there are no series; None where the server refused to say."""
    preset = prometheus.preset
    nodes: list[dict[str, NodeUse]] = [{} for _ in runs]
    gpus: list[dict[tuple[str, ...], GpuUse]] = [{} for _ in runs]
    refused: set[int] = set()

    def ask(term: Callable[[Run], str], for_gpus: bool, attribute: str) -> None:
        terms = {
            index: term(run) for index, run in enumerate(runs) if not for_gpus or run.gpus != 0
        }
        for labels, value in _samples(prometheus, list(terms.items()), refused):
            if measurement(value, MAX_BYTES) is None:
                continue
            index, node = int(labels[_TAG]), prometheus.node_of(labels)
            owner: NodeUse | GpuUse
            if for_gpus:
                owner = gpus[index].setdefault(prometheus.gpu_of(labels), GpuUse(node, ""))
            else:
                owner = nodes[index].setdefault(node, NodeUse(node))
            # Replicas of a server repeat each series, so take the larger and never the sum.
            setattr(owner, attribute, max(value, getattr(owner, attribute) or 0))

    def ask_over_run(function: str, expression: str, for_gpus: bool, attribute: str) -> None:
        if expression:
            ask(lambda run: _over_run(prometheus, function, expression, run), for_gpus, attribute)

    if preset.cpu_counters:
        ask(lambda run: _cpu_seconds(prometheus, run), False, "cpu_seconds")
    ask_over_run("max", preset.cores, False, "cores")
    ask_over_run("max", preset.memory_bytes, False, "memory_used_bytes")
    ask_over_run("max", preset.memory_limit_bytes, False, "memory_limit_bytes")
    # The comparisons drop NaN, one of which would spoil a mean, and the huge numbers that mean "no value".
    ask_over_run("avg", f"({preset.gpu_percent} <= 100)", True, "utilization_percent")
    ask_over_run("max", f"({preset.gpu_memory_bytes} < 1e15)", True, "memory_used_bytes")
    ask_over_run("max", f"({preset.gpu_capacity_bytes} < 1e15)", True, "memory_total_bytes")

    # Figures from a small part of a run would pass for a job that hardly worked.
    def well_covered(expression: str, for_gpus: bool) -> set[tuple[int, object]]:
        terms = [
            (i, _coverage(prometheus, expression, run))
            for i, run in enumerate(runs)
            if (gpus if for_gpus else nodes)[i]
        ]
        name_of = prometheus.gpu_of if for_gpus else prometheus.node_of
        found = _samples(prometheus, terms, refused)
        return {
            (int(labels[_TAG]), name_of(labels))
            for labels, share in found
            if share >= MIN_COVERED_SHARE
        }

    # Multiplying drops the names, which would keep two series of one node or GPU apart.
    covered = well_covered(f"{preset.cores} * 0 or {preset.memory_limit_bytes} * 0", False)
    covered |= well_covered(f"{preset.gpu_percent} * 0 or {preset.gpu_memory_bytes} * 0", True)

    summaries: list[Summary | None] = []
    for index, run in enumerate(runs):
        for key, name in gpu_names(list(gpus[index])).items():
            gpus[index][key].gpu = name
        # Missing nodes make a figure doubtful; a mean over some of the GPUs would just be wrong.
        has_every_gpu = all((index, key) in covered for key in gpus[index])
        summary = Summary(
            [use for key, use in sorted(nodes[index].items()) if (index, key) in covered],
            [use for _, use in sorted(gpus[index].items())] if has_every_gpu else [],
            run.elapsed_seconds if run.state in UNFINISHED else None,
        )
        summaries.append(None if index in refused else summary)
    return summaries


def _samples(
    prometheus: Prometheus, terms: list[tuple[int, str]], refused: set[int]
) -> Iterator[tuple[Labels, float]]:
    size = MAX_RUNS_PER_QUERY
    while terms:
        # The tag keeps two runs of one requeued job apart; `or` would drop the second.
        query = " or ".join(
            f'label_replace({term}, "{_TAG}", "{index}", "", "")' for index, term in terms[:size]
        )
        try:
            yield from prometheus.instant(query)
        except QueryRefusedError:
            if min(size, len(terms)) > 1:
                size = min(size, len(terms)) // 2
                continue
            # One job may be too large for the server. If many are, the fault is not theirs.
            if len(refused) > 2:
                raise
            refused.add(terms[0][0])
        terms = terms[size:]


def _seconds(run: Run) -> int:
    return max(run.until - (run.start or run.until), 1)


def _over_run(prometheus: Prometheus, function: str, expression: str, run: Run) -> str:
    selected = prometheus.for_run(expression, run)
    if expression.endswith("}"):
        return f"{function}_over_time({selected}[{_seconds(run)}s] @ {run.until})"
    # A subquery's steps fall on round times, so it runs on a little to see the last sample.
    # It starts one scrape in, because until then it would look back at an earlier run of the same job.
    step = max(prometheus.scrape_seconds // 2, 1)
    seconds = max(_seconds(run) + step - 1 - prometheus.scrape_seconds, step)
    return f"{function}_over_time(({selected})[{seconds}s:{step}s] @ {run.until + step - 1})"


def _coverage(prometheus: Prometheus, expression: str, run: Run) -> str:
    """Probe at even steps, as a count of samples would trust the scrape interval. Two may precede the first scrape."""
    step = max(_seconds(run) // _COVERAGE_PROBES, prometheus.scrape_seconds)
    seen = f"count_over_time(({prometheus.for_run(expression, run)})[{_seconds(run)}s:{step}s] @ {run.until})"
    return f"({seen} + 2) / {max(_seconds(run) // step, 1)}"


def _cpu_seconds(prometheus: Prometheus, run: Run) -> str:
    """A counter's last value is exact. Only across a reset is `increase`, which extrapolates, the better."""
    node, totals = prometheus.node_label, []
    for counter in prometheus.preset.cpu_counters:
        window = f"{prometheus.for_run(counter, run)}[{_seconds(run)}s] @ {run.until}"
        total = f"(increase({window}) and resets({window}) > 0) or max_over_time({window})"
        totals.append(f"sum by ({node}) (max by ({node}, core) ({total}))")
    return f"({' + '.join(totals)}) / {prometheus.preset.cpu_units_per_second}"
