"""Tells in what a script's request differs from that of its runs, or from their advice."""

from dataclasses import dataclass, replace
from enum import StrEnum

from jobs.models import Cluster, Queue
from jobs.sources.queue_names import submitted_queue
from jobs.units import MIB
from reports.advice.engine.history import Request
from reports.advice.engine.layout import Layout
from reports.advice.syntax import Change
from reports.cost.allocation import Allocation, allocations, cores_requested
from reports.cost.requests import JobRequest
from reports.cost.scripts.reading import read_as_submitted


class Resource(StrEnum):
    QUEUE = "queue"
    NODES = "nodes"
    CORES = "cores"
    GPUS = "GPUs"
    MEMORY = "memory"
    TIME = "time limit"


def changed_by(change: Change) -> frozenset[Resource]:
    advice = change.advice
    is_changed = {
        Resource.QUEUE: advice.queue,
        Resource.NODES: advice.nodes,
        Resource.CORES: advice.cores,
        Resource.GPUS: change.changes_gpus,
        Resource.MEMORY: advice.memory_bytes,
        Resource.TIME: advice.seconds,
    }
    return frozenset(resource for resource, changes in is_changed.items() if changes)


@dataclass(frozen=True)
class Target:
    """A request to hold a script to. What a script leaves to the scheduler may be anything."""

    cluster: Cluster
    request: Request
    layout: Layout
    queues: dict[str, Queue]
    # The command line decides these, whatever the script says.
    overridden: frozenset[Resource] = frozenset()
    # The script must be known to come to these.
    advised: frozenset[Resource] = frozenset()

    def after(self, change: Change) -> "Target":
        advised = changed_by(change)
        if change.memory_to_state:
            advised |= {Resource.MEMORY}
        return replace(self, request=change.new, layout=change.layout, advised=advised)

    def read(self, script: str) -> JobRequest:
        return read_as_submitted(script, self.cluster)

    def missed_by(self, script: str) -> list[Resource]:
        return self.missed_in(self.read(script))

    def missed_in(self, written: JobRequest) -> list[Resource]:
        given = self._allocation_of(written)
        is_met = {
            Resource.QUEUE: self._has_queue(written),
            Resource.NODES: given.nodes == self.request.nodes,
            Resource.CORES: self._has_cores(written, given),
            Resource.GPUS: self._has_gpus(written, given),
            Resource.MEMORY: self._has_memory(given),
            Resource.TIME: self._has_time(written),
        }
        return [each for each in Resource if not is_met[each] and each not in self.overridden]

    def _allocation_of(self, written: JobRequest) -> Allocation:
        """Where the scheduler chooses the number of nodes, take its choice from the runs."""
        nodes = self.request.nodes
        if written.nodes:
            is_a_choice = written.nodes <= nodes <= (written.most_nodes or written.nodes)
        else:
            is_a_choice = bool(written.stated_tasks or written.cores or written.gpus)
        if is_a_choice or Resource.NODES in self.overridden:
            written = replace(written, nodes=nodes, most_nodes=None)
        queue = self.queues.get(self.request.queue, Queue())
        return allocations(written, queue, most_nodes=None)[0]

    def _has_queue(self, written: JobRequest) -> bool:
        named = [submitted_queue(name) for name in (written.queue, *written.other_queues)]
        if Resource.QUEUE in self.advised:
            return named == [self.request.queue]
        # A queue that only routes jobs to others is not among those that are known.
        return self.request.queue in named or written.queue not in self.queues

    def _has_cores(self, written: JobRequest, given: Allocation) -> bool:
        requested = cores_requested(written, given.nodes)
        if self.request.cores in (None, given.cores):
            return True
        if Resource.CORES not in self.advised and requested == self.layout.cores_requested:
            return True
        with_threads = requested * self.layout.threads_per_requested_core
        return with_threads == self.request.cores and not written.whole_nodes

    def _has_gpus(self, written: JobRequest, given: Allocation) -> bool:
        is_advised = Resource.GPUS in self.advised
        is_count_unrecorded = self.layout.has_gpu and not self.request.gpus and not is_advised
        if is_count_unrecorded:
            return True
        models = {written.gpu_type.lower(), self.request.gpu_type.lower()} - {""}
        return given.gpus == self.request.gpus and len(models) <= 1

    def _has_memory(self, given: Allocation) -> bool:
        amounts = [self.request.memory_bytes]
        if Resource.MEMORY not in self.advised:
            if not given.memory_bytes or not self.request.memory_bytes:
                return True
            amounts.append(self.request.requested_memory_bytes)
        # Memory for each core is written in whole MiB.
        rounding_bytes = given.cores * MIB
        return any(abs(given.memory_bytes - each) < rounding_bytes for each in amounts if each)

    def _has_time(self, written: JobRequest) -> bool:
        if Resource.TIME not in self.advised and not (written.seconds and self.request.seconds):
            return True
        return written.seconds == self.request.seconds
