"""How busy each node and each GPU of a run was. These keys are public."""

from dataclasses import dataclass

from jobs.figures import efficiency
from jobs.figures.efficiency import ratio
from jobs.models import Job
from jobs.sources.summary import GpuUse, NodeUse, Summary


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
