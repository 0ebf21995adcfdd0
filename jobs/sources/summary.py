"""What exporters measured on each node and GPU of a run."""

from dataclasses import dataclass, field

import orjson

# Exactly zero would miss the node that spent a second starting up.
IDLE_NODE_BUSY_CORES = 0.01
IDLE_GPU_PERCENT = 1.0
# Where an exporter gives SM activity as utilisation, a light job is above only this.
GPU_AT_WORK_PERCENT = 0.05
# A program touches every GPU as it starts, which is no use of them.
START_UP_SECONDS = 300
# A process holds about this much of a GPU's memory by merely opening it.
OPENED_GPU_MEMORY_SHARE = 0.02
# A run that has gone on for longer than this since it was measured may have woken up.
LAST_HOUR_HOLDS_SECONDS = 1200


@dataclass(slots=True)
class NodeUse:
    node: str
    cpu_seconds: float | None = None
    cores: float | None = None
    memory_used_bytes: float | None = None
    memory_limit_bytes: float | None = None

    def was_idle_for(self, seconds: float) -> bool:
        return self.cpu_seconds is not None and self.cpu_seconds < IDLE_NODE_BUSY_CORES * seconds


@dataclass(slots=True)
class GpuUse:
    node: str
    gpu: str
    utilization_percent: float | None = None
    memory_used_bytes: float | None = None
    memory_total_bytes: float | None = None
    # Only a series shows these two. The second counts from the run's start, and is 0 for never.
    peak_percent: float | None = None
    last_work_seconds: float | None = None
    # Only for a whole card, whose meter was read throughout.
    mean_watts: float | None = None

    @property
    def was_idle(self) -> bool:
        if self.utilization_percent is None or self.utilization_percent >= IDLE_GPU_PERCENT:
            return False
        did_light_work = self.utilization_percent >= GPU_AT_WORK_PERCENT
        return not (did_light_work and (self.last_work_seconds or 0) > START_UP_SECONDS)


@dataclass(slots=True)
class Stall:
    """All of a run's GPUs stopped working, so long after its start, and did not begin again."""

    since_seconds: int
    # They still read as busy, at the power of an idle GPU.
    is_spin: bool


@dataclass(slots=True)
class LastHour:
    """How many of a running job's nodes and GPUs did nothing for an hour. None is not known."""

    idle_nodes: int | None = None
    idle_gpus: int | None = None


@dataclass(slots=True)
class Summary:
    nodes: list[NodeUse] = field(default_factory=list)
    gpus: list[GpuUse] = field(default_factory=list)
    # The run time that the figures cover, where the run had not ended yet.
    partial_seconds: int | None = None
    last_hour: LastHour = field(default_factory=LastHour)
    stall: Stall | None = None

    @property
    def has_data(self) -> bool:
        return bool(self.nodes or self.gpus)

    def last_hour_at(self, elapsed_seconds: int | None) -> LastHour:
        """Return the last hour, unless the run has gone on well past it."""
        if self.partial_seconds is None or elapsed_seconds is None:
            return LastHour()
        if elapsed_seconds - self.partial_seconds > LAST_HOUR_HOLDS_SECONDS:
            return LastHour()
        return self.last_hour

    def stall_at(self, elapsed_seconds: int | None) -> Stall | None:
        """Return the stall, unless the run has gone on well past what was measured."""
        unmeasured_seconds = (elapsed_seconds or 0) - (self.partial_seconds or 0)
        if self.partial_seconds is not None and unmeasured_seconds > LAST_HOUR_HOLDS_SECONDS:
            return None
        return self.stall

    def to_json(self) -> str:
        return orjson.dumps(self).decode()

    @classmethod
    def from_json(cls, text: str) -> "Summary":
        stored = orjson.loads(text)
        return cls(
            nodes=[NodeUse(**node) for node in stored["nodes"]],
            gpus=[GpuUse(**gpu) for gpu in stored["gpus"]],
            partial_seconds=stored["partial_seconds"],
            last_hour=LastHour(**stored["last_hour"]),
            stall=Stall(**stall) if (stall := stored.get("stall")) else None,
        )


def measurement(value: object, at_most: float) -> float | None:
    """Return a usable number: not NaN, not negative, and not a huge stand-in for "no value"."""
    if isinstance(value, int | float) and 0 <= value <= at_most:
        return value
    return None
