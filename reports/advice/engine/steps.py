"""Chooses the request for the first attempt at a Nextflow or Snakemake step, and for its retries.

A task that outgrows its first attempt is tried again with what the step had before. So the first
attempt can be tight, where a plain script's request cannot.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from jobs.units import GIB, MIB
from reports.advice.engine import needs
from reports.advice.engine.history import (
    DEATHS,
    SUCCESSES,
    Ending,
    History,
    Request,
    RunGroup,
    count_runs,
)
from reports.advice.engine.layout import CoreForm, Layout
from reports.advice.engine.shape import is_measured, smaller_shape
from reports.advice.engine.sizing import NoAdvice, QueueLimits

_MEMORY_HEADROOM = 0.03
# This much more after one task, half of it after two, and so on.
_MEMORY_HEADROOM_FOR_ONE_TASK = 0.2
_MORE_FOR_BRIEF_TASKS = 1.1
_TIME_HEADROOM = 0.25
_LEAST_MEMORY_BYTES = 500 * MIB
# Each pair is an amount, and the step to which anything up to that amount is rounded.
_MEMORY_STEPS = ((1000 * MIB, 50 * MIB), (8000 * MIB, 100 * MIB), (math.inf, GIB // 2))
# Memory is sampled about this often. A shorter task that shows little may have been missed.
_SAMPLING_SECONDS = 30
_SAMPLED_AT_WORK_BYTES = 100 * MIB
# Helper threads make a program on one core look like 1.02 cores.
_CORE_TOLERANCE = 0.05

# One config changes many tasks, so a small cut is worth making.
_WORTHWHILE_SHARE = 0.9
_WORTHWHILE_MEMORY_BYTES = 250 * MIB
# Where fewer first attempts die than this, and each is tried again, retrying is the cheaper way.
_RARE_DEATH_SHARE = 0.1
# An attempt that was killed shows only that it needed more than it had.
_GROWTH_AFTER_DEATH = 1.5


@dataclass(frozen=True, slots=True)
class Retry:
    """What later attempts ask for multiples of. None leaves that resource to the pipeline."""

    memory_bytes: int | None = None
    seconds: int | None = None


def is_sized_by_input(history: History) -> bool:
    """Tell whether the first attempts of one pipeline run asked for different amounts of memory."""
    sizes_by_run = defaultdict(set)
    for group in _first_attempts(history.evidence):
        sizes_by_run[group.pipeline_run].add(group.request.node_memory_bytes)
    return any(len(sizes) > 1 for sizes in sizes_by_run.values())


@dataclass(frozen=True)
class StepSizing:
    history: History
    request: Request
    layout: Layout
    # It may ask for its memory by the core, so that fewer cores would bring less.
    memory_may_follow_cores: bool

    def advised(
        self, own_queue_limits: QueueLimits, other_queue_limits: Iterable[QueueLimits]
    ) -> Request | NoAdvice:
        """Return the first attempt's request. Other queues are tried only after a death."""
        if self.deaths:
            return self._after_deaths(own_queue_limits, other_queue_limits)
        with_less_memory = replace(
            self.request, node_memory_bytes=self._memory_to_ask(own_queue_limits)
        )
        for cut in (
            self._on_fewer_processors(with_less_memory, own_queue_limits),
            with_less_memory,
        ):
            if cut != self.request and own_queue_limits.accepts(cut):
                return cut
        return self._why_nothing_changes()

    def retry_after(self, first: Request) -> Retry:
        """Return what a task goes on to when it outgrows the advised request."""
        memory_bytes = None
        if self._must_state_memory(first):
            had_bytes = _most_memory(_first_attempts(self.history.evidence))
            outgrown_bytes = _most_memory(self._lost_to(Ending.OUT_OF_MEMORY))
            beyond_bytes = _rounded_memory(_half_of_raise(outgrown_bytes))
            memory_bytes = max(first.node_memory_bytes or 0, had_bytes, beyond_bytes)
        seconds = None
        if first.seconds and first.seconds != self.request.seconds:
            had_seconds = _most_time(_first_attempts(self.history.evidence))
            outgrown_seconds = _most_time(self._lost_to(Ending.OUT_OF_TIME))
            beyond_seconds = needs.rounded_time(_half_of_raise(outgrown_seconds))
            seconds = max(first.seconds, had_seconds, beyond_seconds)
        return Retry(memory_bytes=memory_bytes, seconds=seconds)

    def _must_state_memory(self, first: Request) -> bool:
        if first.node_memory_bytes != self.request.node_memory_bytes:
            return True
        # A step with no memory of its own gets the queue's default for each core.
        has_other_processors = first.cores != self.request.cores or first.gpus != self.request.gpus
        return has_other_processors and self._has_one_size

    @cached_property
    def _has_one_size(self) -> bool:
        """Tell whether the present memory could be written into a config for every task."""
        limit_bytes = self.request.node_memory_bytes
        if not limit_bytes or is_sized_by_input(self.history):
            return False
        return all(_peak_within_limit(group) <= limit_bytes for group in self.history.evidence)

    @cached_property
    def _latest_run(self) -> list[RunGroup]:
        latest = self.history.latest
        pipeline_run = latest.pipeline_run if latest else ""
        return [group for group in self.history.evidence if group.pipeline_run == pipeline_run]

    @cached_property
    def _successes(self) -> list[RunGroup]:
        return self.history.that_ended(*SUCCESSES)

    @cached_property
    def deaths(self) -> list[RunGroup]:
        """Return the latest run's deaths that call for a larger request."""
        deaths = []
        for ending in sorted(DEATHS):
            if self._lost_to(ending) or self._often_dies_of(ending):
                deaths += [group for group in self._latest_run if group.ending == ending]
        return deaths

    def _lost_to(self, death: Ending) -> list[RunGroup]:
        died = [group for group in self._latest_run if group.ending == death]
        return [group for group in died if group.retried < group.runs]

    def _often_dies_of(self, death: Ending) -> bool:
        # One larger size for all would cost the small inputs more than the retries do.
        if death == Ending.OUT_OF_MEMORY and is_sized_by_input(self.history):
            return False
        died = [group for group in self._latest_run if group.ending == death]
        # A run that only resumes the tasks that failed before is no fair share of the step.
        with_no_more = [group for group in self.history.evidence if self._had_no_more(group, death)]
        deaths = _count_first_attempts(died)
        return deaths > 0 and deaths >= _RARE_DEATH_SHARE * _count_first_attempts(with_no_more)

    def _had_no_more(self, group: RunGroup, death: Ending) -> bool:
        if death == Ending.OUT_OF_MEMORY:
            return _most_memory([group]) <= (self.request.node_memory_bytes or 0)
        return _most_time([group]) <= (self.request.seconds or 0)

    def _after_deaths(
        self, own_queue_limits: QueueLimits, other_queue_limits: Iterable[QueueLimits]
    ) -> Request | NoAdvice:
        """Raise what killed the tasks, and cut nothing."""
        raised = self._raised_in(own_queue_limits)
        if raised == self.request:
            return NoAdvice.NOT_MEASURED
        if raised:
            return raised
        for queue_limits in other_queue_limits:
            raised = self._raised_in(queue_limits)
            if raised:
                return raised
        return NoAdvice.NO_QUEUE_HOLDS_IT

    def _raised_in(self, queue_limits: QueueLimits) -> Request | None:
        """Return None unless the queue allows more than any attempt was killed with."""
        raised = replace(self.request, queue=queue_limits.queue, qos=queue_limits.qos)
        out_of_memory = [group for group in self.deaths if group.ending == Ending.OUT_OF_MEMORY]
        if out_of_memory and raised.node_memory_bytes:
            if queue_limits.node_memory_bytes and queue_limits.node_memory_bytes <= _most_memory(
                out_of_memory
            ):
                return None
            wanted_bytes = max(raised.node_memory_bytes * _GROWTH_AFTER_DEATH, self._fitting_bytes)
            memory_bytes = _at_most(_rounded_memory(wanted_bytes), queue_limits.node_memory_bytes)
            raised = replace(raised, node_memory_bytes=memory_bytes // MIB * MIB)
        out_of_time = [group for group in self.deaths if group.ending == Ending.OUT_OF_TIME]
        if out_of_time and raised.seconds:
            if queue_limits.seconds and queue_limits.seconds <= _most_time(out_of_time):
                return None
            longest = max((group.most_seconds for group in self._successes), default=0)
            wanted = max(raised.seconds * _GROWTH_AFTER_DEATH, longest * (1 + _TIME_HEADROOM))
            raised = replace(
                raised, seconds=_at_most(needs.rounded_time(wanted), queue_limits.seconds)
            )
        raised = self._with_cores_for_memory(raised, queue_limits)
        if not queue_limits.accepts(raised):
            return None
        return raised

    @cached_property
    def _fitting_bytes(self) -> float:
        """Return the largest peak of a task that completed, with room for a larger one."""
        tasks = sum(group.runs_with_memory for group in self._successes)
        if not tasks:
            return 0
        largest = max(group.most_node_peak_bytes for group in self._successes)
        mean = sum(group.total_node_peak_bytes for group in self._successes) / tasks
        headroom = _MEMORY_HEADROOM + _MEMORY_HEADROOM_FOR_ONE_TASK / tasks
        # Tasks that differ widely may yet outdo the largest.
        fitting_bytes = largest * (1 + headroom) + max(largest - mean, 0) / math.sqrt(tasks)
        if not self.history.completed:
            return fitting_bytes * _MORE_FOR_BRIEF_TASKS
        return fitting_bytes

    def _memory_to_ask(self, queue_limits: QueueLimits) -> int | None:
        """Return one size that fits every known task if that saves enough, or else the present."""
        limit_bytes = self.request.node_memory_bytes
        if not limit_bytes or queue_limits.gives_whole_nodes or not self._is_memory_measured:
            return limit_bytes
        tasks = sum(group.runs_with_memory for group in self._successes)
        memory_bytes = _rounded_memory(
            max(
                self._fitting_bytes,
                self._bytes_that_others_needed,
                # A few tasks may be a test, and say little of the next input.
                limit_bytes / (3 * tasks),
                _LEAST_MEMORY_BYTES,
            )
        )
        held_bytes = min(limit_bytes, _mean_memory(self._latest_run) or limit_bytes)
        saves_enough = (
            memory_bytes <= _WORTHWHILE_SHARE * held_bytes
            and held_bytes - memory_bytes >= _WORTHWHILE_MEMORY_BYTES
        )
        if saves_enough:
            return memory_bytes
        return limit_bytes

    @property
    def _bytes_that_others_needed(self) -> float:
        """An attempt that did not complete needed at least what it used, or what killed it."""
        largest = max(group.most_node_peak_bytes for group in self.history.evidence)
        outgrown = _most_memory(self.history.that_ended(Ending.OUT_OF_MEMORY))
        if self._fitting_bytes > outgrown:
            return largest
        return max(largest, outgrown * _GROWTH_AFTER_DEATH)

    @property
    def _is_memory_measured(self) -> bool:
        latest = [group for group in self._latest_run if group.ending in SUCCESSES]
        long_enough = [group for group in latest if group.ending == Ending.COMPLETED]
        # The briefest tasks often end before any sample, and must not outvote the others.
        witnesses = long_enough or latest
        if not is_measured(sum(group.runs_with_memory for group in witnesses), witnesses):
            return False
        return any(_was_sampled_at_work(group) for group in witnesses)

    def _on_fewer_processors(self, request: Request, queue_limits: QueueLimits) -> Request:
        """Return the request without its idle GPUs or cores, and with the time that it needs."""
        changes_memory = request.node_memory_bytes != self.request.node_memory_bytes
        if self.memory_may_follow_cores and not (changes_memory or self._has_one_size):
            return request
        # No config sets the number of nodes, and fewer cores could starve the GPUs.
        if request.gpus and request.nodes == 1 and self.history.completed:
            return replace(request, gpus=smaller_shape(self.history, request, self.layout).gpus)
        if request.gpus or queue_limits.gives_whole_nodes or not self._can_do_with_fewer_cores:
            return request

        fewer = self._with_cores_for_memory(
            replace(request, cores=self._cores_to_ask), queue_limits
        )
        if not fewer.cores or fewer.cores > _WORTHWHILE_SHARE * self._fewest_cores_requested:
            return request
        slowest_seconds = max(_seconds_on(fewer.cores, group) for group in self.history.evidence)
        wanted_seconds = slowest_seconds * (1 + _TIME_HEADROOM)
        if not fewer.seconds or wanted_seconds <= fewer.seconds:
            return fewer
        seconds = _at_most(needs.rounded_time(wanted_seconds), queue_limits.seconds)
        if seconds < slowest_seconds:
            return request
        return replace(fewer, seconds=seconds)

    @property
    def _can_do_with_fewer_cores(self) -> bool:
        """A config sets only the cores of each task, which may be one, or not be what is given."""
        layout = self.layout
        is_given_more = layout.is_exclusive or layout.was_given_more
        needs_them = layout.has_gpu or layout.has_parallel_steps
        return not (layout.form is CoreForm.TASKS or is_given_more or needs_them)

    @property
    def _cores_to_ask(self) -> int | None:
        cores = self.request.cores
        alike = [group for group in self._successes if group.request.cores == cores]
        long_enough = [group for group in alike if group.ending == Ending.COMPLETED]
        witnesses = long_enough or alike
        if not cores or not is_measured(sum(group.runs_with_cpu for group in witnesses), witnesses):
            return cores
        # Where nothing shows the tasks of a job on several nodes, their cores cannot be told.
        if self.request.nodes > self.layout.tasks:
            return cores
        busy_cores = max(group.most_busy_cores for group in self.history.evidence)
        for_few_tasks = cores / (count_runs(self._successes) + 1)
        return self.layout.whole_cores(max(busy_cores - _CORE_TOLERANCE, for_few_tasks))

    @property
    def _fewest_cores_requested(self) -> int:
        """A step may set its cores by its input too, and one number must raise none of them."""
        cores = [group.request.cores or 0 for group in _first_attempts(self._latest_run)]
        if self.layout.cores_requested:
            cores.append(self.layout.cores_requested * self.layout.threads_per_requested_core)
        return min(cores, default=0)

    def _with_cores_for_memory(self, request: Request, queue_limits: QueueLimits) -> Request:
        """Where each core brings only so much memory, Slurm adds cores and charges for them."""
        if not (queue_limits.memory_per_core_bytes and request.cores and request.memory_bytes):
            return request
        if self.layout.form is CoreForm.TASKS:
            return request
        cores = self.layout.whole_cores(request.memory_bytes / queue_limits.memory_per_core_bytes)
        return replace(request, cores=max(cores, request.cores))

    def _why_nothing_changes(self) -> NoAdvice:
        if is_sized_by_input(self.history):
            return NoAdvice.SIZED_BY_INPUT
        endings = {group.ending for group in self._latest_run}
        if not endings & SUCCESSES:
            if endings & {Ending.DID_NOTHING, Ending.WITHOUT_ITS_GPUS}:
                return NoAdvice.DID_NOTHING
            return NoAdvice.NOTHING_COMPLETED
        if Ending.COMPLETED not in endings and not self._is_memory_measured:
            return NoAdvice.TOO_BRIEF
        if not any(group.runs_with_cpu or group.runs_with_memory for group in self._successes):
            return NoAdvice.NOT_MEASURED
        return NoAdvice.ALREADY_FITS


def _first_attempts(groups: list[RunGroup]) -> list[RunGroup]:
    return [group for group in groups if group.retries < group.runs]


def _count_first_attempts(groups: list[RunGroup]) -> int:
    return sum(group.runs - group.retries for group in _first_attempts(groups))


def _most_memory(groups: list[RunGroup]) -> int:
    return max((group.request.node_memory_bytes or 0 for group in groups), default=0)


def _most_time(groups: list[RunGroup]) -> int:
    return max((group.request.seconds or 0 for group in groups), default=0)


def _mean_memory(groups: list[RunGroup]) -> float | None:
    seconds = sum(group.total_seconds for group in groups)
    if not seconds:
        return None
    return sum(_most_memory([group]) * group.total_seconds for group in groups) / seconds


def _peak_within_limit(group: RunGroup) -> int:
    """Shared memory can be counted twice, so a peak above the limit does not call for more."""
    return _at_most(group.most_node_peak_bytes, group.request.node_memory_bytes)


def _was_sampled_at_work(group: RunGroup) -> bool:
    if group.most_seconds >= _SAMPLING_SECONDS:
        return True
    return group.most_node_peak_bytes >= _SAMPLED_AT_WORK_BYTES


def _seconds_on(fewer_cores: int, group: RunGroup) -> float:
    # A scheduler lets a run go on for a moment past its limit.
    seconds = _at_most(group.most_seconds, group.request.seconds)
    return seconds + needs.slowdown_at_worst(
        group.most_cpu_seconds, cores=group.request.cores, fewer_cores=fewer_cores
    )


def _half_of_raise(outgrown: int) -> float:
    """Return the amount whose double is the usual raise on what a lost task had."""
    return outgrown * _GROWTH_AFTER_DEATH / 2


def _at_most(amount: int, limit: int | None) -> int:
    return min(amount, limit or amount)


def _rounded_memory(byte_count: float) -> int:
    step = next(step for up_to, step in _MEMORY_STEPS if byte_count <= up_to)
    return math.ceil(byte_count / step) * step
