"""What every syntax is given, and what it returns."""

import math
from dataclasses import dataclass, replace

from jobs.models import Cluster
from jobs.sources.records import Scheduler
from jobs.sources.slurm.submit_line import MEMORY_PER_CORE_FORM
from jobs.units import GIB, MIB
from reports.advice.engine.history import Advice, Request
from reports.advice.engine.layout import CoreForm, Layout
from reports.advice.engine.sizing import QueueLimits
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
    queue_limits: QueueLimits
    layout: Layout
    # How the old request was written, as far as the scheduler's record tells.
    request_form: str = ""
    # Accounting knows the largest task of a job on several nodes, but not where the tasks ran.
    knows_each_nodes_memory: bool = True
    # Only the steps of a tool that tries a killed task again with more have this.
    retry: Retry | None = None

    @property
    def advice(self) -> Advice:
        return Advice.between(self.old, self.new)

    @property
    def memory_to_state(self) -> int | None:
        """A script may ask for memory by core or by GPU, so it is stated when those change."""
        if self.retry and not self.retry.memory_bytes:
            return None
        advice = self.advice
        if advice.memory_bytes or advice.cores or self.changes_gpus:
            return self.new.node_memory_bytes
        return None

    @property
    def changes_gpus(self) -> bool:
        return self.advice.gpus is not None or self.advice.gpu_type is not None

    @property
    def forms(self) -> set[str]:
        return set(self.request_form.split())

    @property
    def core_form(self) -> CoreForm:
        """Only tasks can span nodes."""
        if self.layout.form is CoreForm.UNKNOWN and self.new.nodes > 1:
            return CoreForm.TASKS
        return self.layout.form

    @property
    def drops_exclusive(self) -> bool:
        has_fewer_cores = (self.new.cores or 0) < (self.old.cores or 0)
        return self.layout.is_exclusive and has_fewer_cores and not self.advice.nodes

    @property
    def memory_for_each_core_bytes(self) -> int | None:
        """Return the memory to state for each core, or None where it is stated in another way."""
        new = self.new
        if self.cluster.scheduler != Scheduler.SLURM or not (new.memory_bytes and new.cores):
            return None
        # Memory for each core suits any placing of the tasks.
        is_placing_unknown = new.nodes > 1 and not self.knows_each_nodes_memory
        if MEMORY_PER_CORE_FORM in self.forms or is_placing_unknown:
            return whole_mib_each(new.memory_bytes, new.cores)
        return None

    def pasted_into(self, request: Request) -> Request:
        """Return what any of the workload's requests becomes with the advised lines in it."""
        pasted = replace(self.advice, memory_bytes=self.memory_to_state).applied_to(request)
        pasted = replace(pasted, slowdown=self.new.slowdown)
        if self.memory_to_state and self.memory_for_each_core_bytes and pasted.cores:
            memory_bytes = self.memory_for_each_core_bytes * pasted.cores
            return replace(pasted, node_memory_bytes=memory_bytes // pasted.nodes)
        return pasted


def size_in(byte_count: float, gib: str, mib: str) -> str:
    """Spell a size with one of two suffixes."""
    if byte_count % GIB == 0:
        return f"{int(byte_count // GIB)}{gib}"
    return f"{math.ceil(byte_count / MIB)}{mib}"


def whole_mib_each(byte_count: int, shares: int) -> int:
    """Divide memory, rounding down so that the shares together never outgrow a node."""
    return max(byte_count // shares // MIB, 1) * MIB
