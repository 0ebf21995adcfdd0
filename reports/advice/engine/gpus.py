"""Advice for a script whose GPUs went unused, waited for its cores, or were more than it needs."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from reports.advice.engine import needs
from reports.advice.engine.history import Ending, History, Request, RunGroup, count_runs
from reports.advice.engine.layout import Layout
from reports.advice.engine.sizing import QueueLimits

# Below this mean use, a smaller GPU is worth a try.
LIGHT_USE_SHARE = 0.15
# One run may be a test.
_RUNS_BEFORE_A_CHANGE = 2
_WELL_FED_SHARE = 0.8
_MOST_CORES_FACTOR = 4


@dataclass(frozen=True)
class SmallerGpu:
    name: str
    queue_limits: QueueLimits
    # How many times as long its work takes there, at worst.
    slowness: float


@dataclass(frozen=True)
class GpuSizing:
    """Each method returns None where it has nothing to advise."""

    history: History
    request: Request
    layout: Layout
    queue_limits: QueueLimits

    @cached_property
    def _completed(self) -> list[RunGroup]:
        return [group for group in self.history.completed if group.request == self.request]

    def without_unused_gpus(self, cpu_queues: Iterable[QueueLimits]) -> Request | None:
        """Return a request for work that completes on its cores alone, time after time."""
        unused = self.history.that_ended(Ending.WITHOUT_ITS_GPUS)
        if self.history.completed or count_runs(unused) < _RUNS_BEFORE_A_CHANGE:
            return None
        for queue_limits in cpu_queues:
            moved = replace(self.request, queue=queue_limits.queue, gpus=0, gpu_type="")
            if queue_limits.accepts(moved):
                return moved
        # With no queue known to take it, a job that can give up most of its GPUs keeps one.
        nodes = self.request.nodes
        return replace(self.request, gpus=nodes if self.request.gpus > nodes else 0)

    def with_cores_to_feed_them(self) -> Request | None:
        starved_runs = sum(group.starved_runs for group in self._completed)
        if not self.request.cores or 2 * starved_runs <= count_runs(self._completed):
            return None
        busiest_share = max(group.most_gpu_share for group in self._completed)
        factor = min(math.ceil(_WELL_FED_SHARE / busiest_share), _MOST_CORES_FACTOR)
        cores_per_gpu = math.ceil(self.request.cores * factor / self.request.gpus)
        cores_per_gpu = min(cores_per_gpu, self.queue_limits.cores_per_gpu or cores_per_gpu)
        cores = cores_per_gpu * self.request.gpus
        fed = replace(self.request, cores=cores - cores % self.layout.whole_cores(1))
        if (fed.cores or 0) <= self.request.cores or not self.queue_limits.accepts(fed):
            return None
        return fed

    @property
    def is_light(self) -> bool:
        """Tell whether it has one GPU, and every run made little use of it."""
        if self.request.gpus != 1 or count_runs(self._completed) < _RUNS_BEFORE_A_CHANGE:
            return False
        if any(group.runs_with_gpu_figures < group.runs for group in self._completed):
            return False
        return all(group.most_gpu_share < LIGHT_USE_SHARE for group in self.history.evidence)

    def on_smaller_gpu(self, smaller: SmallerGpu) -> Request | None:
        """Only the time in which the GPU worked grows, and the limit must allow for that."""
        busiest_share = max(group.most_gpu_share for group in self._completed)
        slowdown = 1 + busiest_share * (smaller.slowness - 1)
        moved = replace(
            self.request, queue=smaller.queue_limits.queue, gpu_type=smaller.name, slowdown=slowdown
        )
        if moved.seconds:
            seconds = needs.rounded_time(needs.time_to_ask(self.history) * slowdown)
            moved = replace(moved, seconds=max(moved.seconds, seconds))
        return moved if smaller.queue_limits.accepts(moved) else None
