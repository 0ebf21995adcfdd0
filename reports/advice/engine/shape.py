"""How many nodes, GPUs and cores a workload can do without."""

import math
from dataclasses import dataclass, replace

from reports.advice.engine.history import History, Request, RunGroup

# Helper threads make a program on one core look like 1.02 cores.
_CORE_TOLERANCE = 0.05
# A smaller cut is not worth a person's time.
_WORTHWHILE_SHARE = 0.7


@dataclass(frozen=True, slots=True)
class Layout:
    """How the cores of the latest request were used, which a cut must respect."""

    # The processes that srun launched. Their number is the program's, and is never changed.
    tasks: int = 1
    threads_per_core: int = 1
    # The scheduler may give more cores than were asked for.
    cores_asked: int | None = None

    def whole_cores(self, cores: float) -> int:
        """Round up to a number that gives each task as many whole cores."""
        step = math.lcm(self.tasks, self.threads_per_core)
        return max(math.ceil(cores / step), 1) * step


def smaller_shape(history: History, request: Request, layout: Layout) -> Request:
    """Return the request without what its runs left idle."""
    if request.nodes > 1:
        return _without_idle_nodes(history, request)
    # Fewer cores could starve the GPUs, which cost far more.
    if request.gpus:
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
    return replace(
        request,
        nodes=busy_nodes,
        cores=request.cores // request.nodes * busy_nodes,
        gpus=request.gpus // request.nodes * busy_nodes,
    )


def _without_idle_gpus(history: History, request: Request) -> Request:
    busy_gpus = max(group.request.gpus - group.always_idle_gpus for group in history.completed)
    if not 0 < busy_gpus < request.gpus:
        return request
    return replace(request, gpus=busy_gpus)


def _without_idle_cores(history: History, request: Request, layout: Layout) -> Request:
    alike = [group for group in history.completed if group.request.cores == request.cores]
    if not request.cores or not is_measured(sum(group.runs_with_cpu for group in alike), alike):
        return request
    busy_cores = max(group.most_busy_cores for group in history.groups)
    cores = layout.whole_cores(busy_cores - _CORE_TOLERANCE)
    already_asked_for = layout.cores_asked is not None and layout.cores_asked <= cores
    if already_asked_for or cores > _WORTHWHILE_SHARE * request.cores:
        return request
    return replace(request, cores=cores)
