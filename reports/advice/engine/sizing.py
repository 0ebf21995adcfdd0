"""Chooses the request to advise: one that every known run fits, and that a queue accepts."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

from jobs.units import MIB
from reports.advice.engine import needs
from reports.advice.engine.history import Ending, History, Request, RunGroup, count_runs
from reports.advice.engine.needs import Need
from reports.advice.engine.shape import Layout, is_measured, smaller_shape

# A smaller cut is not worth a person's time, or the risk.
_WORTHWHILE_MEMORY_SHARE = 0.85
_WORTHWHILE_MEMORY_BYTES = 500 * MIB
_WORTHWHILE_TIME_SHARE = 0.7
_RUNS_OF_A_HABIT = 5


class NoAdvice(Enum):
    NOTHING_COMPLETED = auto()
    TOO_BRIEF = auto()
    NOT_MEASURED = auto()
    DID_NOTHING = auto()
    ALREADY_FITS = auto()
    NO_QUEUE_HOLDS_IT = auto()
    INTERACTIVE = auto()
    CONTROLLER = auto()
    STEP_HAS_NO_NAME = auto()
    GROUP_OF_RULES = auto()
    SIZED_BY_INPUT = auto()


@dataclass(frozen=True)
class Room:
    """What one queue allows this person. None means that no limit is known."""

    queue: str
    qos: str
    accepts: Callable[[Request], bool]
    node_memory_bytes: int | None = None
    seconds: int | None = None
    memory_per_core_bytes: int | None = None
    gives_whole_nodes: bool = False


@dataclass(frozen=True)
class Sizing:
    history: History
    request: Request
    layout: Layout
    # Interactive sessions and head jobs are idle by nature, and are only ever given more.
    may_cut: bool = True
    may_change_time: bool = True
    # Nothing tells how memory was shared between the unlike chunks of a PBS request.
    may_change_size: bool = True

    def advised(self, own_room: Room, other_rooms: Iterable[Room]) -> Request | NoAdvice:
        """Return the request to make next. Other queues are tried only after a death."""
        if not self._should_return_to_usual_queue(own_room):
            for shape in self._shapes(own_room):
                sized = self._sized(shape, own_room)
                if sized == self.request:
                    return self._why_nothing_changes()
                if sized:
                    return sized
        if self.deaths:
            for room in other_rooms:
                sized = self._sized(self.request, room)
                if sized:
                    return sized
        return NoAdvice.NO_QUEUE_HOLDS_IT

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
    def _proof(self) -> list[RunGroup]:
        """Return the runs that completed with the present request. Without one, nothing is cut."""
        if not self.may_cut or self._may_have_stopped_at_its_start:
            return []
        return [group for group in self.history.completed if group.request == self.request]

    @property
    def _may_have_stopped_at_its_start(self) -> bool:
        """A script that completes idle may hide an error, unless it does so again and again."""
        completed = self.history.completed
        if not 0 < count_runs(completed) < _RUNS_OF_A_HABIT:
            return False
        return all(group.always_idle_nodes == group.request.nodes for group in completed)

    def _shapes(self, room: Room) -> list[Request]:
        """Return the smaller shape, and the present one in case the smaller is not allowed."""
        has_one_whole_node = room.gives_whole_nodes and self.request.nodes == 1
        if not self.may_change_size or has_one_whole_node:
            return [self.request]
        if self._proof:
            return [smaller_shape(self.history, self.request, self.layout), self.request]
        return [self.request]

    def _should_return_to_usual_queue(self, room: Room) -> bool:
        """Where a queue's limits are not known, trust the queue in which the need was once met."""
        completed = self.history.completed
        if self._died_of(Ending.OUT_OF_MEMORY) and room.node_memory_bytes is None:
            limit_bytes = self.request.node_memory_bytes or 0
            larger = [group for group in completed if group.most_node_peak_bytes > limit_bytes]
        elif self._died_of(Ending.OUT_OF_TIME) and room.seconds is None:
            limit_seconds = self.request.seconds or 0
            larger = [group for group in completed if group.most_seconds > limit_seconds]
        else:
            return False
        return bool(larger) and all(group.request.queue != room.queue for group in larger)

    def _sized(self, shape: Request, room: Room) -> Request | None:
        """Give a shape its memory and time. Return None if the room cannot hold the result."""
        sized = replace(shape, queue=room.queue, qos=room.qos)
        sized = self._with_memory(sized, room)
        sized = self._with_time(sized, room)
        if sized == self.request and not self.deaths:
            return sized
        if self._has_too_little_memory(sized) or self._has_too_little_time(sized):
            return None
        if not room.accepts(sized):
            return None
        return sized

    def _with_memory(self, shape: Request, room: Room) -> Request:
        limit_bytes = self.request.node_memory_bytes
        if not limit_bytes or not self.may_change_size:
            return shape
        need = needs.memory_need(self.history, limit_bytes)
        memory_bytes = limit_bytes
        may_cut = self._may_cut_memory(need, limit_bytes) and not room.gives_whole_nodes
        if may_cut or self._must_raise(need, limit_bytes, Ending.OUT_OF_MEMORY):
            memory_bytes = need.advised
        if room.node_memory_bytes and memory_bytes != limit_bytes:
            memory_bytes = min(memory_bytes, room.node_memory_bytes // MIB * MIB)
        return self._with_cores_for_memory(replace(shape, node_memory_bytes=memory_bytes), room)

    def _may_cut_memory(self, need: Need, limit_bytes: int) -> bool:
        runs_with_memory = sum(group.runs_with_memory for group in self._proof)
        return (
            is_measured(runs_with_memory, self._proof)
            and need.advised <= _WORTHWHILE_MEMORY_SHARE * limit_bytes
            and limit_bytes - need.advised >= _WORTHWHILE_MEMORY_BYTES
        )

    def _with_cores_for_memory(self, sized: Request, room: Room) -> Request:
        """Where each core brings only so much memory, Slurm adds cores and charges for them."""
        if not (room.memory_per_core_bytes and sized.cores and sized.memory_bytes):
            return sized
        cores = math.ceil(sized.memory_bytes / room.memory_per_core_bytes)
        if cores <= sized.cores:
            return sized
        return replace(sized, cores=self.layout.whole_cores(cores))

    def _with_time(self, sized: Request, room: Room) -> Request:
        limit_seconds = self.request.seconds
        if not limit_seconds or not self.may_change_time:
            return sized
        fewer_cores = self._fewer_cores(sized)
        need = needs.time_need(self.history, fewer_cores)

        seconds = limit_seconds
        is_slowed_past_limit = fewer_cores and need.advised > limit_seconds
        must_raise = self._must_raise(need, limit_seconds, Ending.OUT_OF_TIME)
        may_cut = self._proof and need.advised <= _WORTHWHILE_TIME_SHARE * limit_seconds
        if is_slowed_past_limit or must_raise or may_cut:
            seconds = need.advised
        if room.seconds:
            seconds = min(seconds, room.seconds)
        return replace(sized, seconds=seconds)

    def _fewer_cores(self, sized: Request) -> int | None:
        """Return the cores after a cut that may slow the work. Idle nodes did none of it."""
        if sized.nodes == self.request.nodes and (sized.cores or 0) < (self.request.cores or 0):
            return sized.cores
        return None

    def _must_raise(self, need: Need, limit: int, death: Ending) -> bool:
        return self._died_of(death) or need.least > limit

    def _has_too_little_memory(self, sized: Request) -> bool:
        """Tell whether a queue's limit has held the memory below what a run needed."""
        limit_bytes = self.request.node_memory_bytes
        if not limit_bytes or not sized.node_memory_bytes or not self.may_change_size:
            return False
        need = needs.memory_need(self.history, limit_bytes)
        must_raise = self._must_raise(need, limit_bytes, Ending.OUT_OF_MEMORY)
        return must_raise and sized.node_memory_bytes < need.least

    def _has_too_little_time(self, sized: Request) -> bool:
        if not sized.seconds or not self.may_change_time:
            return False
        fewer_cores = self._fewer_cores(sized)
        need = needs.time_need(self.history, fewer_cores)
        must_fit = fewer_cores or self._must_raise(need, sized.seconds, Ending.OUT_OF_TIME)
        return bool(must_fit) and sized.seconds < need.least

    def _why_nothing_changes(self) -> NoAdvice:
        endings = {group.ending for group in self.history.by_request[self.request]}
        if not self._proof:
            if Ending.BRIEF in endings:
                return NoAdvice.TOO_BRIEF
            if Ending.DID_NOTHING in endings or self._may_have_stopped_at_its_start:
                return NoAdvice.DID_NOTHING
            return NoAdvice.NOTHING_COMPLETED
        if not any(group.runs_with_cpu or group.runs_with_memory for group in self._proof):
            return NoAdvice.NOT_MEASURED
        return NoAdvice.ALREADY_FITS
