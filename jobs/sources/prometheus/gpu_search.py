"""Finds out where to look for a run's GPUs, so that no query reads those of the whole cluster."""

from dataclasses import replace

from jobs.sources.prometheus.batches import Batch, Index
from jobs.sources.prometheus.client import Prometheus
from jobs.sources.prometheus.queries import RunPart
from jobs.sources.slurm import hostlist

# Naming more nodes than this could make a query longer than a server takes.
MAX_NODES_NAMED = 40


def parts_for_gpus(prometheus: Prometheus, parts: dict[Index, RunPart]) -> dict[Index, RunPart]:
    """Return the parts that may have GPUs, each with the metrics and the nodes to ask about."""
    parts = {index: part for index, part in parts.items() if part.run.gpus != 0}
    parts |= _with_older_metrics(prometheus, parts)
    parts |= _with_nodes(prometheus, parts)
    return parts


def _with_older_metrics(
    prometheus: Prometheus, parts: dict[Index, RunPart]
) -> dict[Index, RunPart]:
    older = prometheus.preset.older_gpu_metrics
    if older is None:
        return {}
    batch = Batch(prometheus, parts)
    found = batch.by_gpu(lambda part: part.over_time("count", part.gpu_metrics.memory_bytes))
    return {
        index: replace(part, gpu_metrics=older)
        for index, part in parts.items()
        if index not in found and index not in batch.refused
    }


def _with_nodes(prometheus: Prometheus, parts: dict[Index, RunPart]) -> dict[Index, RunPart]:
    parts = {index: part for index, part in parts.items() if part.gpu_metrics.needs_nodes}
    telltale = prometheus.preset.telltale + "{$job}"
    found = Batch(prometheus, parts).by_node(lambda part: part.over_time("count", telltale))
    narrowed = {}
    for index, part in parts.items():
        # Prometheus may know a node by its address, and the scheduler by its name.
        nodes = {*found[index], *_scheduled_nodes(part)}
        if len(nodes) <= MAX_NODES_NAMED:
            narrowed[index] = replace(part, nodes=tuple(sorted(nodes)))
    return narrowed


def _scheduled_nodes(part: RunPart) -> list[str]:
    try:
        return hostlist.expand(part.run.node_list)
    except ValueError:
        return []
