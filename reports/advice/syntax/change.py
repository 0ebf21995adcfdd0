"""What every syntax is given, and what it returns."""

import math
from dataclasses import dataclass, field

from jobs.models import Cluster
from jobs.units import GIB, MIB
from reports.advice.engine.history import Advice, Request
from reports.advice.engine.shape import Layout
from reports.advice.engine.sizing import Room
from reports.advice.engine.steps import Retry


@dataclass(frozen=True)
class Snippet:
    lines: list[str]
    where: str


@dataclass(frozen=True)
class Change:
    cluster: Cluster
    workload: str
    old: Request
    new: Request
    # What the new request's queue allows, which caps a pipeline's growth on retry.
    room: Room
    layout: Layout
    # How the old request was written, as far as the scheduler's record tells.
    request_form: str = ""
    # Accounting knows the largest task of a job on several nodes, but not where the tasks ran.
    knows_each_nodes_memory: bool = True
    retry: Retry = field(default_factory=Retry)

    @property
    def advice(self) -> Advice:
        return Advice.between(self.old, self.new)

    @property
    def memory_to_state(self) -> int | None:
        """A script may ask for memory by core or by GPU, so it is stated when those change."""
        advice = self.advice
        if advice.memory_bytes or advice.cores or advice.gpus:
            return self.new.node_memory_bytes
        return None


def size_in(byte_count: float, gib: str, mib: str) -> str:
    """Spell a size with one of two suffixes."""
    if byte_count % GIB == 0:
        return f"{int(byte_count // GIB)}{gib}"
    return f"{math.ceil(byte_count / MIB)}{mib}"


def whole_mib_each(byte_count: int, shares: int) -> int:
    """Divide memory, rounding down so that the shares together never outgrow a node."""
    return max(byte_count // shares // MIB, 1) * MIB
