"""What each node and GPU of some runs did, over the whole run and over its last hour."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from jobs.sources.prometheus.batches import Batch, Index
from jobs.sources.prometheus.client import Prometheus
from jobs.sources.prometheus.errors import QueryRefusedError
from jobs.sources.prometheus.gpu_search import parts_for_gpus
from jobs.sources.prometheus.labels import Gpu, gpu_names
from jobs.sources.prometheus.queries import MIN_COVERED_SHARE, RunPart
from jobs.sources.prometheus.stalls import add_stalls
from jobs.sources.records import UNFINISHED, Run, State
from jobs.sources.summary import GPU_AT_WORK_PERCENT, GpuUse, NodeUse, Summary

HOUR = 3600
# Cache that could all be shared memory leaves the peak unknown, once it is this large beside it.
MAX_CACHE_SHARE = 0.1


@dataclass
class Answer:
    summary: Summary = field(default_factory=Summary)
    # Some query was too much for the server. The summary holds what the others found.
    was_refused: bool = False


def summarise(prometheus: Prometheus, runs: Sequence[Run]) -> list[Answer]:
    """Return an answer for each run. Its summary is empty where there are no series."""
    parts = {index: RunPart.of_whole(prometheus, run) for index, run in enumerate(runs)}
    answers = [Answer() for _ in runs]
    for run, answer in zip(runs, answers, strict=True):
        if run.state in UNFINISHED:
            answer.summary.partial_seconds = run.elapsed_seconds
    if prometheus.preset.cpu_counters:
        _add_nodes(Batch(prometheus, parts), answers)
        _add_idle_nodes(Batch(prometheus, _last_hours(parts)), answers)
    try:
        gpu_parts = parts_for_gpus(prometheus, parts)
        _add_gpus(Batch(prometheus, gpu_parts), answers)
        add_stalls(prometheus, gpu_parts, [answer.summary for answer in answers])
        _add_idle_gpus(Batch(prometheus, _last_hours(gpu_parts)), answers)
    except QueryRefusedError:
        for run, answer in zip(runs, answers, strict=True):
            if run.gpus != 0:
                answer.was_refused = True
    return answers


def _add_nodes(batch: Batch, answers: list[Answer]) -> None:
    preset = batch.prometheus.preset

    def peaks(expression: str) -> dict[Index, dict[str, float]]:
        return batch.by_node(lambda part: part.over_time("max", expression) if expression else [])

    # Multiplying drops the names, which would keep two series of one node apart.
    any_series = f"{preset.cores} * 0 or {preset.memory_limit_bytes} * 0"
    covered = batch.by_node(lambda part: part.covered_share(any_series))
    batch.keep_only(covered)
    cpu_seconds = batch.by_node(RunPart.cpu_seconds_since_start)
    cores = peaks(preset.cores)
    used_bytes = peaks(preset.memory_bytes)
    cache_bytes = peaks(preset.cache_with_shared_bytes)
    limit_bytes = peaks(preset.memory_limit_bytes)

    for index in batch.refused:
        answers[index].was_refused = True
    for index in covered.keys() - batch.refused:
        answers[index].summary.nodes = [
            NodeUse(
                node=node,
                cpu_seconds=cpu_seconds[index].get(node),
                cores=cores[index].get(node),
                memory_used_bytes=_with_shared_memory(
                    used_bytes[index].get(node), cache_bytes[index].get(node, 0)
                ),
                memory_limit_bytes=limit_bytes[index].get(node),
            )
            for node, share in sorted(covered[index].items())
            if share >= MIN_COVERED_SHARE
        ]
        _forget_memory_unless_whole(answers[index].summary.nodes)


def _with_shared_memory(used_bytes: float | None, cache_bytes: float) -> float | None:
    if used_bytes is None or cache_bytes > MAX_CACHE_SHARE * used_bytes:
        return None
    return used_bytes + cache_bytes


def _forget_memory_unless_whole(nodes: list[NodeUse]) -> None:
    """The next source's figure for the whole job is better than one for some of its nodes."""
    if any(node.memory_used_bytes is None for node in nodes):
        for node in nodes:
            node.memory_used_bytes = None


def _add_gpus(batch: Batch, answers: list[Answer]) -> None:
    def covered_share(part: RunPart) -> str:
        metrics = part.gpu_metrics
        return part.covered_share(f"{metrics.percent} * 0 or {metrics.memory_bytes} * 0")

    covered = batch.by_gpu(covered_share)
    batch.keep_only(covered)
    percents = batch.by_gpu(
        lambda part: part.over_time("avg", part.gpu_metrics.sound_percent), combine=fmean
    )
    used_bytes = batch.by_gpu(
        lambda part: part.over_time("max", part.gpu_metrics.sound_memory_bytes)
    )
    total_bytes = batch.by_gpu(
        lambda part: part.over_time("max", part.gpu_metrics.sound_capacity_bytes)
    )
    peak_percents = batch.by_gpu(lambda part: part.over_time("max", part.gpu_metrics.sound_percent))
    last_work = batch.by_gpu(
        lambda part: part.last_moment_above(part.gpu_metrics.sound_percent, GPU_AT_WORK_PERCENT)
    )

    watts = _mean_watts(batch)

    def last_work_seconds(index: Index, gpu: Gpu) -> float | None:
        if gpu not in percents[index]:
            return None
        part = batch.parts[index]
        return min(last_work[index].get(gpu, part.start), part.end) - part.start

    for index in batch.refused:
        answers[index].was_refused = True
    for index in covered.keys() - batch.refused:
        gpus = sorted({*percents[index], *used_bytes[index]})
        # Missing nodes make a figure doubtful, but a mean over some of the GPUs is just wrong.
        if any(covered[index].get(gpu, 0) < MIN_COVERED_SHARE for gpu in gpus):
            continue
        answers[index].summary.gpus = [
            GpuUse(
                node=gpu.node,
                gpu=name,
                utilization_percent=percents[index].get(gpu),
                memory_used_bytes=used_bytes[index].get(gpu),
                memory_total_bytes=total_bytes[index].get(gpu),
                peak_percent=peak_percents[index].get(gpu),
                last_work_seconds=last_work_seconds(index, gpu),
                mean_watts=watts[index].get(gpu),
            )
            for gpu, name in gpu_names(gpus).items()
        ]


def _mean_watts(batch: Batch) -> dict[Index, dict[Gpu, float]]:
    """A slice's series gives the power of its whole card, and a gap could hide any power."""
    covered = batch.by_gpu(lambda part: part.covered_share(part.gpu_metrics.sound_watts))
    means = batch.by_gpu(
        lambda part: part.over_time("avg", part.gpu_metrics.sound_watts), combine=fmean
    )
    for index, by_gpu in means.items():
        means[index] = {
            gpu: watts
            for gpu, watts in by_gpu.items()
            if not gpu.mig_slice and covered[index].get(gpu, 0) >= MIN_COVERED_SHARE
        }
    return means


def _last_hours(parts: dict[Index, RunPart]) -> dict[Index, RunPart]:
    """Accounting does not say when a job was suspended, and then it had no choice but to idle."""
    return {
        index: replace(part, start=part.end - HOUR)
        for index, part in parts.items()
        if part.run.state == State.RUNNING
        and part.seconds >= HOUR
        and not part.run.suspended_seconds
    }


def _add_idle_nodes(batch: Batch, answers: list[Answer]) -> None:
    counter = batch.prometheus.preset.cpu_counters[0]
    covered = batch.by_node(lambda part: part.covered_share(counter))
    cpu_seconds = batch.by_node(RunPart.cpu_seconds_within)
    for index, part in batch.parts.items():
        verdicts = [
            NodeUse(node, cpu_seconds=seconds).was_idle_for(HOUR)
            for node, seconds in cpu_seconds[index].items()
            if covered[index].get(node, 0) >= 1
        ]
        answers[index].summary.last_hour.idle_nodes = _count_idle(verdicts, part.run.nodes)


def _add_idle_gpus(batch: Batch, answers: list[Answer]) -> None:
    covered = batch.by_gpu(lambda part: part.covered_share(part.gpu_metrics.sound_percent))
    percents = batch.by_gpu(lambda part: part.over_time("avg", part.gpu_metrics.sound_percent))
    for index, part in batch.parts.items():
        verdicts = [
            percent < GPU_AT_WORK_PERCENT
            for gpu, percent in percents[index].items()
            if covered[index].get(gpu, 0) >= 1
        ]
        answers[index].summary.last_hour.idle_gpus = _count_idle(verdicts, part.run.gpus)


def _count_idle(verdicts: list[bool], allocated: int | None) -> int | None:
    """There is a verdict on each part that was measured all hour. One short, nothing is known."""
    if len(verdicts) < (allocated or 1):
        return None
    return sum(verdicts)
