"""How busy each node and each GPU of a run was. These keys are public."""

from dataclasses import dataclass
from statistics import fmean

from jobs.figures import efficiency
from jobs.figures.efficiency import ratio
from jobs.models import Job
from jobs.sources.summary import GpuUse, NodeUse, Summary

_MAX_NAMES = 4
_LIKE_SHARE = 0.05


@dataclass
class NodeUseRow:
    node: str
    cpu_efficiency: float | None
    memory_used_bytes: int | None
    memory_allocated_bytes: int | None
    idle: bool


@dataclass
class GpuUseRow:
    node: str
    gpu: str
    efficiency: float | None
    memory_used_bytes: int | None
    memory_total_bytes: int | None
    idle: bool

    @property
    def label(self) -> str:
        return f"{self.node} GPU {self.gpu}"


@dataclass
class LikeGpus:
    """GPUs whose figures read the same, as one row of a table."""

    gpus: list[GpuUseRow]

    @property
    def label(self) -> str:
        if len(self.gpus) == 1:
            return self.gpus[0].label
        nodes = list(dict.fromkeys(gpu.node for gpu in self.gpus))
        return f"{len(self.gpus):,} GPUs on {some_of(nodes)}"

    @property
    def efficiency(self) -> float | None:
        known = [gpu.efficiency for gpu in self.gpus if gpu.efficiency is not None]
        return fmean(known) if known else None

    @property
    def fullest(self) -> GpuUseRow:
        return max(self.gpus, key=lambda gpu: gpu.memory_used_bytes or 0)


def folded_gpus(gpus: list[GpuUseRow]) -> list[LikeGpus]:
    """Fold the GPUs whose use is within a few points of each other's. Idle ones come first."""
    rows: list[LikeGpus] = []
    for gpu in sorted(gpus, key=lambda gpu: (not gpu.idle, gpu.efficiency or 0)):
        row = next((row for row in rows if _are_alike(row.gpus[0], gpu)), None)
        if row:
            row.gpus.append(gpu)
        else:
            rows.append(LikeGpus([gpu]))
    return rows


def _are_alike(one: GpuUseRow, other: GpuUseRow) -> bool:
    if (one.idle, one.memory_total_bytes) != (other.idle, other.memory_total_bytes):
        return False
    if (one.efficiency is None) != (other.efficiency is None):
        return False
    memory_gap_bytes = abs((one.memory_used_bytes or 0) - (other.memory_used_bytes or 0))
    has_like_memory = memory_gap_bytes <= _LIKE_SHARE * (one.memory_total_bytes or 0)
    return has_like_memory and abs((one.efficiency or 0) - (other.efficiency or 0)) <= _LIKE_SHARE


def some_of(names: list[str]) -> str:
    named = ", ".join(names[:_MAX_NAMES])
    if len(names) > _MAX_NAMES:
        return f"{named} and {len(names) - _MAX_NAMES} more"
    return named


def node_rows(job: Job) -> list[NodeUseRow]:
    for summary in _summaries(job):
        if summary.nodes:
            seconds = summary.partial_seconds or job.elapsed_seconds or 0
            return [_node_row(node, seconds) for node in summary.nodes]
    return []


def gpu_rows(job: Job) -> list[GpuUseRow]:
    for summary in _summaries(job):
        if summary.gpus:
            return [_gpu_row(gpu) for gpu in summary.gpus]
    return []


def _summaries(job: Job) -> list[Summary]:
    best_first = efficiency.summaries(job.prometheus_json, job.jobstats_json, job.state)
    return [summary for _, summary in best_first]


def _node_row(node: NodeUse, seconds: float) -> NodeUseRow:
    # A summary with no memory limit did not measure memory at all.
    has_memory = bool(node.memory_limit_bytes)
    return NodeUseRow(
        node=node.node,
        cpu_efficiency=ratio(node.cpu_seconds, seconds * (node.cores or 0)),
        memory_used_bytes=_whole(node.memory_used_bytes) if has_memory else None,
        memory_allocated_bytes=_whole(node.memory_limit_bytes) or None,
        idle=node.was_idle_for(seconds),
    )


def _gpu_row(gpu: GpuUse) -> GpuUseRow:
    return GpuUseRow(
        node=gpu.node,
        gpu=gpu.gpu,
        efficiency=ratio(gpu.utilization_percent, 100),
        memory_used_bytes=_whole(gpu.memory_used_bytes),
        memory_total_bytes=_whole(gpu.memory_total_bytes),
        idle=gpu.was_idle,
    )


def _whole(amount: float | None) -> int | None:
    if amount is None:
        return None
    return round(amount)
