"""Finds out where to look for a run's GPUs, so that no query reads those of the whole cluster."""

from dataclasses import replace

from jobs.sources.prometheus.batches import Batch, Index
from jobs.sources.prometheus.client import Prometheus
from jobs.sources.prometheus.queries import Span
from jobs.sources.slurm import hostlist

# Naming more nodes than this could make a query longer than a server takes.
MAX_NODES_NAMED = 40


def spans_for_gpus(prometheus: Prometheus, spans: dict[Index, Span]) -> dict[Index, Span]:
    """Return the spans that may have GPUs, each with the metrics and the nodes to ask about."""
    spans = {index: span for index, span in spans.items() if span.run.gpus != 0}
    spans |= _with_older_metrics(prometheus, spans)
    spans |= _with_nodes(prometheus, spans)
    return spans


def _with_older_metrics(prometheus: Prometheus, spans: dict[Index, Span]) -> dict[Index, Span]:
    older = prometheus.preset.older_gpu_metrics
    if older is None:
        return {}
    batch = Batch(prometheus, spans)
    found = batch.by_gpu(lambda span: span.over_time("count", span.gpu_metrics.memory_bytes))
    return {
        index: replace(span, gpu_metrics=older)
        for index, span in spans.items()
        if index not in found and index not in batch.refused
    }


def _with_nodes(prometheus: Prometheus, spans: dict[Index, Span]) -> dict[Index, Span]:
    spans = {index: span for index, span in spans.items() if span.gpu_metrics.needs_nodes}
    telltale = prometheus.preset.telltale + "{$job}"
    found = Batch(prometheus, spans).by_node(lambda span: span.over_time("count", telltale))
    narrowed = {}
    for index, span in spans.items():
        # Prometheus may know a node by its address, and the scheduler by its name.
        nodes = {*found[index], *_scheduled_nodes(span)}
        if len(nodes) <= MAX_NODES_NAMED:
            narrowed[index] = replace(span, nodes=tuple(sorted(nodes)))
    return narrowed


def _scheduled_nodes(span: Span) -> list[str]:
    try:
        return hostlist.expand(span.run.node_list)
    except ValueError:
        return []
