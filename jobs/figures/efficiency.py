"""A run's figures, each from the best source that has it. Unknown is None, never zero."""

from enum import StrEnum
from typing import NamedTuple

from jobs.figures.pricing import PriceList
from jobs.figures.workload import workload_of
from jobs.sources.records import UNFINISHED, Doubt, Run
from jobs.sources.summary import GpuUse, NodeUse, Summary

# Exactly zero would miss the node that spent a second starting up.
IDLE_NODE_BUSY_CORES = 0.01
IDLE_GPU_PERCENT = 1.0


class FigureSource(StrEnum):
    PROMETHEUS = "prometheus"
    JOBSTATS = "jobstats"
    ACCOUNTING = "accounting"


_ACCOUNTING = FigureSource.ACCOUNTING.value


class Figures(NamedTuple):
    array_id: str | None
    workload: str
    cpu_seconds_used: float | None
    cpu_efficiency: float | None
    cpu_source: str
    cpu_doubt: str
    idle_nodes: int | None
    memory_allocated_bytes: int | None
    memory_used_bytes: int | None
    node_peak_bytes: int | None
    memory_efficiency: float | None
    memory_source: str
    memory_doubt: str
    gpu_efficiency: float | None
    gpu_source: str
    idle_gpus: int | None
    gpu_memory_used_bytes: int | None
    gpu_memory_efficiency: float | None
    gpu_memory_source: str
    time_efficiency: float | None
    charge_micro_su: int | None
    unused_micro_su: int | None
    cost_micros: int | None


def ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if whole and part is not None else None


def summaries(prometheus_json: str, jobstats_json: str, state: str) -> list[tuple[str, Summary]]:
    """Return a run's summaries, best first. One taken while it ran does not speak for it once it has ended."""
    stored = (
        (FigureSource.PROMETHEUS.value, prometheus_json),
        (FigureSource.JOBSTATS.value, jobstats_json),
    )
    found = [(source, Summary.from_json(text)) for source, text in stored if text]
    return [pair for pair in found if pair[1].partial_seconds is None or state in UNFINISHED]


def node_is_idle(node: NodeUse, seconds: float | None) -> bool:
    return node.cpu_seconds is not None and node.cpu_seconds < IDLE_NODE_BUSY_CORES * (seconds or 0)


def gpu_is_idle(gpu: GpuUse) -> bool:
    return gpu.utilization_percent is not None and gpu.utilization_percent < IDLE_GPU_PERCENT


def figures(run: Run, prices: PriceList) -> Figures:
    has_summary = run.prometheus_json or run.jobstats_json
    measured = summaries(run.prometheus_json, run.jobstats_json, run.state) if has_summary else []
    cpu, memory = _cpu(run, measured), _memory(run, measured)
    gpu = _gpu(measured) + _gpu_memory(measured) if measured else (None, "", None, None, None, "")
    # A doubtful figure says nothing about what went unused.
    charges = prices.charges(
        run, None if cpu[3] else cpu[1], None if memory[5] else memory[3], gpu[0]
    )
    array_id, is_task, _ = run.job_id.partition("_")
    time_efficiency = ratio(run.elapsed_seconds, run.time_limit_seconds) if run.start else None
    family = (array_id if is_task else None, workload_of(run.name, run.comment))
    return Figures._make((*family, *cpu, *memory, *gpu, time_efficiency, *charges))


def _cpu(
    run: Run, measured: list[tuple[str, Summary]]
) -> tuple[float | None, float | None, str, str, int | None]:
    for source, summary in measured:
        seconds = summary.partial_seconds or run.elapsed_seconds or 0
        if nodes := [node for node in summary.nodes if node.cores and node.cpu_seconds is not None]:
            used = sum(node.cpu_seconds or 0 for node in nodes)
            efficiency = ratio(used, seconds * sum(node.cores or 0 for node in nodes))
            idle = sum(node_is_idle(node, seconds) for node in nodes)
            return used, efficiency, source, _missing(len(nodes), run), idle
    if run.accounted_cpu_seconds is None:
        return None, None, "", "", None
    used, seconds = (
        run.accounted_cpu_seconds + (run.task_cpu_seconds or 0),
        run.elapsed_seconds or 0,
    )
    is_one_sound_node = run.nodes == 1 and not run.accounted_cpu_doubt
    idle_nodes = int(used < IDLE_NODE_BUSY_CORES * seconds) if is_one_sound_node else None
    return (
        used,
        ratio(used, (run.cores or 0) * seconds),
        _ACCOUNTING,
        run.accounted_cpu_doubt,
        idle_nodes,
    )


def _memory(
    run: Run, measured: list[tuple[str, Summary]]
) -> tuple[int | None, int | None, int | None, float | None, str, str]:
    for source, summary in measured:
        if nodes := [
            node
            for node in summary.nodes
            if node.memory_limit_bytes and node.memory_used_bytes is not None
        ]:
            peaks = [round(node.memory_used_bytes or 0) for node in nodes]
            limit, doubt = (
                round(sum(node.memory_limit_bytes or 0 for node in nodes)),
                _missing(len(nodes), run),
            )
            allocated = run.memory_granted_bytes if doubt else limit
            return allocated, sum(peaks), max(peaks), ratio(sum(peaks), limit), source, doubt
    used, allocated = run.accounted_memory_bytes, run.memory_granted_bytes
    if used is None:
        return allocated, None, None, None, "", ""
    efficiency = ratio(used, allocated or run.memory_requested_bytes)
    return (
        allocated,
        used,
        run.accounted_node_peak_bytes,
        efficiency,
        _ACCOUNTING,
        run.accounted_memory_doubt,
    )


def _gpu(measured: list[tuple[str, Summary]]) -> tuple[float | None, str, int | None]:
    for source, summary in measured:
        if percents := [
            gpu.utilization_percent for gpu in summary.gpus if gpu.utilization_percent is not None
        ]:
            return sum(percents) / len(percents) / 100, source, sum(map(gpu_is_idle, summary.gpus))
    return None, "", None


def _gpu_memory(measured: list[tuple[str, Summary]]) -> tuple[int | None, float | None, str]:
    for source, summary in measured:
        if gpus := [
            gpu
            for gpu in summary.gpus
            if gpu.memory_total_bytes and gpu.memory_used_bytes is not None
        ]:
            used = sum(gpu.memory_used_bytes or 0 for gpu in gpus)
            return (
                round(used),
                ratio(used, sum(gpu.memory_total_bytes or 0 for gpu in gpus)),
                source,
            )
    return None, None, ""


def _missing(nodes_measured: int, run: Run) -> str:
    return Doubt.MISSING_NODES.value if nodes_measured < (run.nodes or 0) else ""
