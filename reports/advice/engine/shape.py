"""How many nodes, GPUs and cores a workload can do without."""

import math
from dataclasses import replace

from jobs.sources.summary import OPENED_GPU_MEMORY_SHARE
from reports.advice.engine.history import History, Request, RunGroup
from reports.advice.engine.layout import Layout
from reports.advice.engine.needs import CORE_TOLERANCE, least_after_cut

# A smaller cut is not worth a person's time.
_WORTHWHILE_SHARE = 0.8


def smaller_shape(history: History, request: Request, layout: Layout) -> Request:
    """Return the request without what its runs left idle."""
    if request.nodes > 1:
        return _without_idle_nodes(history, request)
    # Fewer cores could starve the GPUs, which cost far more.
    if request.gpus or layout.has_gpu:
        return _without_idle_gpus(history, request)
    return _without_idle_cores(history, request, layout)


def is_measured(runs_with_figure: int, groups: list[RunGroup]) -> bool:
    """Tell whether enough of these runs have a trusted figure for it to speak for them all."""
    return runs_with_figure > 0 and 2 * runs_with_figure >= sum(group.runs for group in groups)


def _without_idle_nodes(history: History, request: Request) -> Request:
    if not request.cores or request.cores % request.nodes or request.gpus % request.nodes:
        return request
    busy_nodes = max(group.request.nodes - group.always_idle_nodes for group in history.completed)
    if not 0 < busy_nodes < request.nodes:
        return request
    gpus = request.gpus // request.nodes * busy_nodes
    if gpus < _gpus_that_hold_memory(history):
        return request
    cores = request.cores // request.nodes * busy_nodes
    return replace(request, nodes=busy_nodes, cores=cores, gpus=gpus)


def _without_idle_gpus(history: History, request: Request) -> Request:
    busy_gpus = max(group.request.gpus - group.always_idle_gpus for group in history.completed)
    gpus = max(busy_gpus, _gpus_that_hold_memory(history))
    if not busy_gpus or gpus >= request.gpus:
        return request
    return replace(request, gpus=gpus)


def _gpus_that_hold_memory(history: History) -> int:
    """A GPU that computes little may still hold its part of a model."""
    filled_gpus = [
        group.request.gpus * (group.most_gpu_memory_share - OPENED_GPU_MEMORY_SHARE)
        for group in history.evidence
    ]
    return math.ceil(max(filled_gpus))


def _without_idle_cores(history: History, request: Request, layout: Layout) -> Request:
    alike = [group for group in history.completed if group.request.cores == request.cores]
    if not request.cores or not is_measured(sum(group.runs_with_cpu for group in alike), alike):
        return request
    # On fewer cores, steps that ran side by side would have to wait for one another.
    if layout.has_parallel_steps:
        return request
    # Asking for fewer changes nothing while something unknown gives it more than it asks for.
    if layout.was_given_more and not layout.is_exclusive:
        return request

    busy_cores = max(group.most_busy_cores for group in history.evidence) - CORE_TOLERANCE
    original = max(group.request.cores or 0 for group in history.completed)
    if layout.was_given_more and layout.cores_requested and busy_cores <= layout.cores_requested:
        return replace(request, cores=layout.whole_cores(layout.cores_requested))
    runs = sum(group.runs_with_cpu for group in history.completed)
    # Each busy thread keeps a core to itself, since two on one core are slower.
    needed = max(math.ceil(busy_cores), layout.tasks) * layout.threads_per_core
    cores = layout.whole_cores(max(needed, least_after_cut(original, runs)))
    if cores > _WORTHWHILE_SHARE * request.cores:
        return request
    return replace(request, cores=cores)
