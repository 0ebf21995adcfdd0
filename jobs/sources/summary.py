"""What exporters measured on each node and GPU of a run."""

from dataclasses import dataclass, field
from operator import attrgetter

import orjson


@dataclass(slots=True)
class NodeUse:
    node: str
    cpu_seconds: float | None = None
    cores: float | None = None
    memory_used_bytes: float | None = None
    memory_limit_bytes: float | None = None


@dataclass(slots=True)
class GpuUse:
    node: str
    gpu: str
    utilization_percent: float | None = None
    memory_used_bytes: float | None = None
    memory_total_bytes: float | None = None


@dataclass(slots=True)
class Summary:
    nodes: list[NodeUse] = field(default_factory=list)
    gpus: list[GpuUse] = field(default_factory=list)
    # The run time that the figures cover, where the run had not ended yet.
    partial_seconds: int | None = None

    def to_json(self) -> str:
        return orjson.dumps([_rows(self.nodes), _rows(self.gpus), self.partial_seconds]).decode()

    @classmethod
    def from_json(cls, text: str) -> "Summary":
        nodes, gpus, partial_seconds = orjson.loads(text)
        return cls(
            [NodeUse(*node) for node in nodes], [GpuUse(*gpu) for gpu in gpus], partial_seconds
        )


def _rows(parts: list[NodeUse] | list[GpuUse]) -> list[tuple[object, ...]]:
    return [attrgetter(*part.__slots__)(part) for part in parts]


def measurement(value: object, at_most: float) -> float | None:
    """Return a usable number. NaN, negatives and the huge values that stand for "no value" are not."""
    if isinstance(value, int | float) and 0 <= value <= at_most:
        return value
    return None
