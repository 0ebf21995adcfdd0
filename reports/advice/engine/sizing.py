"""Chooses the request to advise: one that the next run should fit, and that a queue accepts."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

from jobs.units import MIB
from reports.advice.engine import needs
from reports.advice.engine.history import (
    DEATHS,
    SUCCESSES,
    Ending,
    History,
    Request,
    RunGroup,
    count_runs,
    has_less_of,
)
from reports.advice.engine.layout import Layout
from reports.advice.engine.shape import is_measured, smaller_shape

# A smaller cut is not worth a person's time, or the risk.
_WORTHWHILE_MEMORY_SHARE = 0.9
_WORTHWHILE_MEMORY_BYTES = 250 * MIB
RUNS_OF_A_HABIT = 5


class NoAdvice(Enum):
    NOTHING_COMPLETED = auto()
    TOO_BRIEF = auto()
    NOT_MEASURED = auto()
    DID_NOTHING = auto()
    ALREADY_FITS = auto()
    TOO_FEW_RUNS = auto()
    DIED_BEFORE = auto()
    LIMIT_UNKNOWN = auto()
    PARALLEL_STEPS = auto()
    GIVEN_MORE = auto()
    NO_QUEUE_HOLDS_IT = auto()
    INTERACTIVE = auto()
    CONTROLLER = auto()
    STEP_HAS_NO_NAME = auto()
    GROUP_OF_RULES = auto()
    SIZED_BY_INPUT = auto()


@dataclass(frozen=True)
class QueueLimits:
    """What one queue allows this person. None means that no limit is known."""

    queue: str
    qos: str
    accepts: Callable[[Request], bool]
    node_memory_bytes: int | None = None
    seconds: int | None = None
    memory_per_core_bytes: int | None = None
    gives_whole_nodes: bool = False
    # A node's cores, shared evenly between its GPUs.
    cores_per_gpu: int | None = None


@dataclass(frozen=True)
class Sizing:
    """Sizes a plain script, which nothing tries again if it is killed."""

    history: History
    request: Request
    layout: Layout
    # Interactive sessions and head jobs are idle by nature, and are only ever given more.
    may_cut: bool = True
    may_change_time: bool = True
    # Nothing tells how memory was shared between the unlike chunks of a PBS request.
    may_change_size: bool = True

    def advised(
        self, own_queue_limits: QueueLimits, other_queue_limits: Iterable[QueueLimits]
    ) -> Request | NoAdvice:
        """Return the request to make next. Other queues are tried only after a death."""
        if self.deaths:
            return self._after_death([own_queue_limits, *other_queue_limits])
        if self._proof and self.may_change_size:
            for shape in self._shapes(own_queue_limits):
                cut = self._cut(shape, own_queue_limits)
                if cut and cut != self.request and own_queue_limits.accepts(cut):
                    return cut
        return self._why_nothing_changes()

    @cached_property
    def deaths(self) -> list[RunGroup]:
        """Return the runs of the present request whose deaths call for a larger one."""
        lately = self.history.lately_died_of(Ending.OUT_OF_MEMORY)
        if self.may_change_time:
            lately += self.history.lately_died_of(Ending.OUT_OF_TIME)
        return [group for group in lately if group.request == self.request]

    def _died_of(self, ending: Ending) -> bool:
        return any(group.ending == ending for group in self.deaths)

    @cached_property
    def before_fatal_cut(self) -> Request | None:
        """Return the request to go back to, where the runs died of having less than it gave.

        A dead run does not show how much more it needed, so this is from before every cut.
        """
        died_at = max((group.last_submit for group in self.deaths), default=0)
        killers = {group.ending for group in self.deaths}
        outgrown = {group.request for group in self.history.that_ended(*killers)}
        worked = [
            group.request
            for group in self.history.that_ended(*SUCCESSES)
            if group.first_submit < died_at
            and group.request not in outgrown
            and all(has_less_of(killer, self.request, group.request) for killer in killers)
        ]
        if self._died_of(Ending.OUT_OF_MEMORY):
            return max(worked, key=lambda each: each.node_memory_bytes or 0, default=None)
        return max(worked, key=lambda each: (each.cores or 0) * (each.seconds or 0), default=None)

    def _after_death(self, limits_of_queues: list[QueueLimits]) -> Request | NoAdvice:
        """Raise what killed it, and cut nothing."""
        before = self.before_fatal_cut
        if before:
            for queue_limits in limits_of_queues:
                restored = self._restored(before, queue_limits)
                if queue_limits.queue == before.queue and queue_limits.accepts(restored):
                    return restored
        for queue_limits in limits_of_queues:
            raised = self._raised(queue_limits)
            if raised == self.request:
                return NoAdvice.LIMIT_UNKNOWN
            if raised and queue_limits.accepts(raised):
                return raised
        return NoAdvice.NO_QUEUE_HOLDS_IT

    def _restored(self, before: Request, queue_limits: QueueLimits) -> Request:
        now = self.request
        restored = replace(now, queue=queue_limits.queue, qos=queue_limits.qos)
        if self.may_change_time and before.seconds and now.seconds:
            restored = replace(restored, seconds=max(before.seconds, now.seconds))
        if not self.may_change_size:
            return restored
        if (before.cores or 0) > (now.cores or 0) or before.gpus > now.gpus:
            restored = replace(restored, nodes=before.nodes, cores=before.cores, gpus=before.gpus)
        memory_bytes = max(before.node_memory_bytes or 0, now.node_memory_bytes or 0)
        return replace(restored, node_memory_bytes=memory_bytes or None)

    def _raised(self, queue_limits: QueueLimits) -> Request | None:
        """Return None unless the queue allows more than the runs died with."""
        raised = replace(self.request, queue=queue_limits.queue, qos=queue_limits.qos)
        limit_bytes = self.request.node_memory_bytes
        if self._died_of(Ending.OUT_OF_MEMORY) and limit_bytes and self.may_change_size:
            died = self.history.that_ended(Ending.OUT_OF_MEMORY)
            outgrown_bytes = max(group.request.node_memory_bytes or 0 for group in died)
            memory_bytes = needs.rounded_memory(outgrown_bytes * needs.GROWTH_AFTER_DEATH)
            if queue_limits.node_memory_bytes:
                memory_bytes = min(memory_bytes, queue_limits.node_memory_bytes // MIB * MIB)
            if memory_bytes <= outgrown_bytes:
                return None
            raised = replace(raised, node_memory_bytes=memory_bytes)

        limit_seconds = self.request.seconds
        if limit_seconds and self._needs_more_time(limit_seconds):
            seconds = needs.time_to_ask(self.history)
            if self._died_of(Ending.OUT_OF_TIME):
                seconds = max(seconds, needs.rounded_time(limit_seconds * needs.GROWTH_AFTER_DEATH))
            seconds = min(seconds, queue_limits.seconds or seconds)
            if seconds <= limit_seconds:
                return None
            raised = replace(raised, seconds=seconds)
        return self._with_cores_for_memory(raised, queue_limits)

    def _needs_more_time(self, limit_seconds: int) -> bool:
        """A run that died early for memory does not show that its time limit would have done."""
        if self._died_of(Ending.OUT_OF_TIME):
            return True
        has_sufficed = any(group.request == self.request for group in self.history.completed)
        outlasts_it = needs.seconds_at_worst(self.history) > limit_seconds
        return self.may_change_time and outlasts_it and not has_sufficed

    @cached_property
    def _proof(self) -> list[RunGroup]:
        """Return the runs that completed with the present request. Without one, nothing is cut."""
        if not self.may_cut or self._may_have_stopped_at_its_start or self._is_wary_after_death:
            return []
        return [group for group in self.history.completed if group.request == self.request]

    @property
    def _may_have_stopped_at_its_start(self) -> bool:
        """A script that completes idle may hide an error, unless it does so again and again."""
        completed = self.history.completed
        if not 0 < count_runs(completed) < RUNS_OF_A_HABIT:
            return False
        return all(group.always_idle_nodes == group.request.nodes for group in completed)

    @property
    def _is_wary_after_death(self) -> bool:
        return any(self._unexplained(self.history.lately_died_of(death)) for death in DEATHS)

    def _unexplained(self, deaths: list[RunGroup]) -> bool:
        """Tell whether any of these died at a limit that no completed run has gone beyond."""
        return any(not self._is_outdone(group) for group in deaths)

    def _is_outdone(self, died: RunGroup) -> bool:
        completed = self.history.completed
        if died.ending == Ending.OUT_OF_MEMORY:
            limit_bytes = died.request.node_memory_bytes or died.most_node_peak_bytes
            return any(group.most_node_peak_bytes > limit_bytes for group in completed)
        return any(group.most_seconds > died.most_seconds for group in completed)

    def _shapes(self, queue_limits: QueueLimits) -> list[Request]:
        """Return the smaller shape, and the present one in case the smaller is not allowed."""
        has_one_whole_node = queue_limits.gives_whole_nodes and self.request.nodes == 1
        timeouts = self.history.that_ended(Ending.OUT_OF_TIME)
        # A chain that was slowed could run out of links, and a worker is as busy as it is kept.
        is_stopped_by_design = bool(self.history.that_ended(Ending.STOPPED))
        if has_one_whole_node or is_stopped_by_design or self._unexplained(timeouts):
            return [self.request]
        return [smaller_shape(self.history, self.request, self.layout), self.request]

    def _cut(self, shape: Request, queue_limits: QueueLimits) -> Request | None:
        """Give a shape its memory and time. Return None if the queue does not allow that time."""
        cut = replace(shape, node_memory_bytes=self._memory_to_ask(queue_limits))
        cut = self._with_cores_for_memory(cut, queue_limits)
        has_fewer_cores = (cut.cores or 0) < (self.request.cores or 0)
        # Idle nodes did none of the work, so it is no slower without them.
        if not cut.seconds or not has_fewer_cores or cut.nodes != self.request.nodes:
            return cut
        seconds = max(cut.seconds, needs.time_to_ask(self.history, cut.cores))
        seconds = min(seconds, max(queue_limits.seconds or seconds, cut.seconds))
        if seconds < needs.seconds_at_worst(self.history, cut.cores):
            return None
        return replace(cut, seconds=seconds)

    def _memory_to_ask(self, queue_limits: QueueLimits) -> int | None:
        limit_bytes = self.request.node_memory_bytes
        runs_with_memory = sum(group.runs_with_memory for group in self._proof)
        if not limit_bytes or not is_measured(runs_with_memory, self._proof):
            return limit_bytes
        deaths = self.history.that_ended(Ending.OUT_OF_MEMORY)
        if queue_limits.gives_whole_nodes or self._unexplained(deaths):
            return limit_bytes
        sufficed_bytes = None if deaths else needs.memory_that_cache_filled(self.history)
        memory_bytes = sufficed_bytes or needs.memory_to_cut_to(self.history)
        is_worthwhile = (
            memory_bytes <= _WORTHWHILE_MEMORY_SHARE * limit_bytes
            and limit_bytes - memory_bytes >= _WORTHWHILE_MEMORY_BYTES
        )
        return memory_bytes if is_worthwhile else limit_bytes

    def _with_cores_for_memory(self, sized: Request, queue_limits: QueueLimits) -> Request:
        """Where each core brings only so much memory, Slurm adds cores and charges for them."""
        if not (queue_limits.memory_per_core_bytes and sized.cores and sized.memory_bytes):
            return sized
        cores = math.ceil(sized.memory_bytes / queue_limits.memory_per_core_bytes)
        if cores <= sized.cores:
            return sized
        return replace(sized, cores=self.layout.whole_cores(cores))

    def _why_nothing_changes(self) -> NoAdvice:
        endings = {group.ending for group in self.history.by_request[self.request]}
        if self._unexplained(self.history.that_ended(*DEATHS)):
            return NoAdvice.DIED_BEFORE
        if not self._proof:
            if Ending.BRIEF in endings:
                return NoAdvice.TOO_BRIEF
            if (
                endings & {Ending.DID_NOTHING, Ending.WITHOUT_ITS_GPUS}
                or self._may_have_stopped_at_its_start
            ):
                return NoAdvice.DID_NOTHING
            return NoAdvice.NOTHING_COMPLETED
        if not any(group.runs_with_cpu or group.runs_with_memory for group in self._proof):
            return NoAdvice.NOT_MEASURED
        if self.layout.has_parallel_steps:
            return NoAdvice.PARALLEL_STEPS
        if self.layout.was_given_more:
            return NoAdvice.GIVEN_MORE
        if count_runs(self.history.completed) < RUNS_OF_A_HABIT:
            return NoAdvice.TOO_FEW_RUNS
        return NoAdvice.ALREADY_FITS
