"""What a run used, each figure from the best source that has it. Unknown is None, never zero."""

from dataclasses import dataclass, replace
from enum import StrEnum
from statistics import fmean

from jobs.sources.records import UNFINISHED, Doubt, Run
from jobs.sources.summary import IDLE_NODE_BUSY_CORES, Summary


class FigureSource(StrEnum):
    PROMETHEUS = "prometheus"
    JOBSTATS = "jobstats"
    ACCOUNTING = "accounting"


_ACCOUNTING = FigureSource.ACCOUNTING.value
USUAL_THREADS_PER_CORE = 2
# Cores that are this busy are in full use.
BUSY_SHARE = 0.8
# At the usual scrape interval of 30 seconds, under 2% of a longer run goes unseen.
_SHORT_RUN_SECONDS = 30 * 60

# Each summary with the name of its source, the best first.
Summaries = list[tuple[str, Summary]]


@dataclass(slots=True)
class CpuUse:
    seconds: float | None = None
    efficiency: float | None = None
    source: str = ""
    doubt: str = ""
    idle_nodes: int | None = None

    @property
    def trusted_efficiency(self) -> float | None:
        return None if self.doubt else self.efficiency


@dataclass(slots=True)
class MemoryUse:
    allocated_bytes: int | None = None
    used_bytes: int | None = None
    node_peak_bytes: int | None = None
    efficiency: float | None = None
    source: str = ""
    doubt: str = ""

    @property
    def trusted_efficiency(self) -> float | None:
        return None if self.doubt else self.efficiency


@dataclass(frozen=True, slots=True)
class GpuActivity:
    efficiency: float | None = None
    source: str = ""
    idle_gpus: int | None = None


@dataclass(frozen=True, slots=True)
class GpuMemoryUse:
    used_bytes: int | None = None
    efficiency: float | None = None
    source: str = ""


_UNKNOWN_GPU_ACTIVITY = GpuActivity()
_UNKNOWN_GPU_MEMORY = GpuMemoryUse()


def ratio(part: float | None, whole: float | None) -> float | None:
    if part is None or not whole:
        return None
    return part / whole


def summaries(prometheus_json: str, jobstats_json: str, state: str) -> Summaries:
    found = []
    if prometheus_json:
        summary = Summary.from_json(prometheus_json)
        # One taken while the run was going does not speak for it once it has ended.
        if summary.partial_seconds is None or state in UNFINISHED:
            found.append((FigureSource.PROMETHEUS.value, summary))
    if jobstats_json:
        found.append((FigureSource.JOBSTATS.value, Summary.from_json(jobstats_json)))
    return found


def cpu_use(run: Run, measured: Summaries) -> CpuUse:
    accounted = _accounted_cpu_use(run)
    sampled = _sampled_cpu_use(run, measured)
    if sampled is None:
        return accounted
    if _missed_its_end(run, sampled, accounted):
        return replace(accounted, idle_nodes=sampled.idle_nodes)
    return sampled


def _missed_its_end(run: Run, sampled: CpuUse, accounted: CpuUse) -> bool:
    """Prometheus never sees the CPU time after its last scrape, which is much of a short run."""
    if sampled.source != FigureSource.PROMETHEUS or run.state in UNFINISHED:
        return False
    if accounted.seconds is None or accounted.doubt:
        return False
    is_short = (run.elapsed_seconds or 0) < _SHORT_RUN_SECONDS
    return is_short and accounted.seconds > (sampled.seconds or 0)


def _sampled_cpu_use(run: Run, measured: Summaries) -> CpuUse | None:
    for source, summary in measured:
        nodes = [node for node in summary.nodes if node.cores and node.cpu_seconds is not None]
        if not nodes:
            continue
        seconds = summary.partial_seconds or run.elapsed_seconds or 0
        used_seconds = sum(node.cpu_seconds or 0 for node in nodes)
        cores = sum(node.cores or 0 for node in nodes)
        return CpuUse(
            seconds=used_seconds,
            efficiency=ratio(used_seconds, cores * seconds),
            source=source,
            doubt=_doubt_of_missing_nodes(run, len(nodes)),
            idle_nodes=sum(node.was_idle_for(seconds) for node in nodes),
        )
    return None


def _accounted_cpu_use(run: Run) -> CpuUse:
    if run.accounted_cpu_seconds is None:
        return CpuUse()
    used_seconds = run.accounted_cpu_seconds + (run.task_cpu_seconds or 0)
    seconds = run.elapsed_seconds or 0
    # Accounting gives one total, which says nothing of each node when there are several.
    idle_nodes = None
    if run.nodes == 1 and not run.accounted_cpu_doubt:
        idle_nodes = int(used_seconds < IDLE_NODE_BUSY_CORES * seconds)
    return CpuUse(
        seconds=used_seconds,
        efficiency=ratio(used_seconds, (run.cores or 0) * seconds),
        source=_ACCOUNTING,
        doubt=run.accounted_cpu_doubt,
        idle_nodes=idle_nodes,
    )


def has_spare_threads(
    cores_requested: int | None,
    cores: int | None,
    threads_per_core: int | None,
    share: float | None,
) -> bool:
    """Tell whether it was given the other threads of the cores that it asked for and kept busy."""
    if not cores_requested or not cores:
        return False
    if (
        not cores_requested
        < cores
        <= cores_requested * max(threads_per_core or 0, USUAL_THREADS_PER_CORE)
    ):
        return False
    return cores_requested == 1 or (share or 0) * cores >= BUSY_SHARE * cores_requested


def memory_use(run: Run, measured: Summaries) -> MemoryUse:
    for source, summary in measured:
        nodes = [
            node
            for node in summary.nodes
            if node.memory_limit_bytes and node.memory_used_bytes is not None
        ]
        if not nodes:
            continue
        peaks_bytes = [round(node.memory_used_bytes or 0) for node in nodes]
        limit_bytes = round(sum(node.memory_limit_bytes or 0 for node in nodes))
        doubt = _doubt_of_missing_nodes(run, len(nodes))
        return MemoryUse(
            allocated_bytes=run.memory_granted_bytes if doubt else limit_bytes,
            used_bytes=sum(peaks_bytes),
            node_peak_bytes=max(peaks_bytes),
            efficiency=ratio(sum(peaks_bytes), limit_bytes),
            source=source,
            doubt=doubt,
        )
    return _accounted_memory_use(run)


def _accounted_memory_use(run: Run) -> MemoryUse:
    if run.accounted_memory_bytes is None:
        return MemoryUse(allocated_bytes=run.memory_granted_bytes)
    limit_bytes = run.memory_granted_bytes or run.memory_requested_bytes
    return MemoryUse(
        allocated_bytes=run.memory_granted_bytes,
        used_bytes=run.accounted_memory_bytes,
        node_peak_bytes=run.accounted_node_peak_bytes,
        efficiency=ratio(run.accounted_memory_bytes, limit_bytes),
        source=_ACCOUNTING,
        doubt=run.accounted_memory_doubt,
    )


def gpu_activity(measured: Summaries) -> GpuActivity:
    for source, summary in measured:
        percents = [
            gpu.utilization_percent for gpu in summary.gpus if gpu.utilization_percent is not None
        ]
        if percents:
            return GpuActivity(
                efficiency=fmean(percents) / 100,
                source=source,
                idle_gpus=sum(gpu.was_idle for gpu in summary.gpus),
            )
    return _UNKNOWN_GPU_ACTIVITY


def gpu_memory_use(measured: Summaries) -> GpuMemoryUse:
    for source, summary in measured:
        gpus = [
            gpu
            for gpu in summary.gpus
            if gpu.memory_total_bytes and gpu.memory_used_bytes is not None
        ]
        if gpus:
            used_bytes = sum(gpu.memory_used_bytes or 0 for gpu in gpus)
            total_bytes = sum(gpu.memory_total_bytes or 0 for gpu in gpus)
            return GpuMemoryUse(
                used_bytes=round(used_bytes),
                efficiency=ratio(used_bytes, total_bytes),
                source=source,
            )
    return _UNKNOWN_GPU_MEMORY


def _doubt_of_missing_nodes(run: Run, nodes_measured: int) -> str:
    if nodes_measured < (run.nodes or 0):
        return Doubt.MISSING_NODES.value
    return ""
