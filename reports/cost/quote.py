"""One request in one queue: what it is given, what that costs, and what stands in its way."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from jobs.figures.pricing import Tariff
from jobs.models import Queue
from jobs.sources.parsing.values import MAX_BYTES
from jobs.units import MIB
from reports.cost.allocation import Allocation, allocations
from reports.cost.recorded_billing import RecordedBilling
from reports.cost.requests import ASSUMED_SECONDS, JobRequest
from reports.limits.job_limits import JobLimits, JobSize

# Memory of exactly the cores' share is a tie, though dividing may leave it a hair above.
_ROUNDING_ERROR = 1e-12


@dataclass(frozen=True)
class QueueTerms:
    """The prices and limits that hold for the person in the queue."""

    tariff: Tariff
    limits: JobLimits
    qos: str
    qos_was_assumed: bool
    usage_factor: float
    recorded_billing: RecordedBilling


class Quote:
    """Where the scheduler has a choice, every figure but the lowest charge is for the dearest."""

    def __init__(self, request: JobRequest, queue: Queue, terms: QueueTerms) -> None:
        self.request = request
        self.queue = queue
        self.terms = terms
        self.tariff = terms.tariff
        choices = allocations(request, queue, most_nodes=self._most_nodes())
        self.allocation = choices[0]
        self.smallest_allocation = choices[-1]

    def _most_nodes(self) -> int | None:
        limit = self.terms.limits.nodes
        bounds = [limit.amount if limit else None, self._nodes_with_the_gpu_type()]
        return min(filter(None, bounds), default=None)

    def _nodes_with_the_gpu_type(self) -> int | None:
        for gpu_type, nodes in self.queue.nodes_by_gpu_type.items():
            if gpu_type.lower() == self.request.gpu_type.lower():
                return int(nodes)
        return None

    @property
    def seconds(self) -> int:
        """A job with no time limit is given the queue's default, or else the longest allowed."""
        stated = self.request.seconds or self.queue.default_seconds
        if stated:
            return stated
        longest = self.terms.limits.seconds
        return longest.amount if longest else ASSUMED_SECONDS

    @property
    def hours(self) -> float:
        return self.seconds / 3600

    @cached_property
    def gpu_types(self) -> list[str]:
        """The models that the job may be given, cheapest first. "" stands for any."""
        if self.request.gpu_type or not self.allocation.gpus or not self.queue.gpu_types:
            return [self.request.gpu_type]
        return sorted(self.queue.gpu_types, key=lambda name: self._units(self.allocation, name))

    @property
    def gpu_type(self) -> str:
        return self.gpu_types[-1]

    @property
    def model_decides_price(self) -> bool:
        return self._units(self.allocation, self.gpu_types[0]) < self.units

    @property
    def has_unknown_weights(self) -> bool:
        if self.tariff.by_larger_share or self.tariff.weights:
            return False
        return self.terms.recorded_billing.shows_weights(self.queue.name)

    @cached_property
    def billing_of_earlier_run(self) -> int | None:
        if not self.has_unknown_weights:
            return None
        return self.terms.recorded_billing.of_same_size(self.queue.name, self.allocation)

    @property
    def units(self) -> float:
        return self._units(self.allocation, self.gpu_type)

    @property
    def billing(self) -> int | None:
        if self.tariff.by_larger_share:
            return None
        return self.billing_of_earlier_run or int(self.units)

    @property
    def charged_on(self) -> str:
        if not self.tariff.by_larger_share and (self.tariff.weights or self.billing_of_earlier_run):
            return "billing"
        if self.units > self.allocation.cores * (1 + _ROUNDING_ERROR):
            return "memory"
        return "cores"

    @property
    def service_units(self) -> float:
        return self._service_units(self.units)

    @property
    def lowest_service_units(self) -> float:
        return self._service_units(self._units(self.smallest_allocation, self.gpu_types[0]))

    def _units(self, given: Allocation, gpu_type: str) -> float:
        return self.tariff.units(given.cores, given.memory_bytes, given.gpus, gpu_type, given.nodes)

    def _service_units(self, units: float) -> float:
        hourly = self.tariff.per_hour(units, self.terms.usage_factor, self.billing_of_earlier_run)
        return hourly * self.hours * self.request.array_tasks

    @cached_property
    def problems(self) -> list[str]:
        """A range of nodes is accepted if either end of it is."""
        problems = self._broken_limits(self.allocation)
        if problems and not self._broken_limits(self.smallest_allocation):
            problems = []
        return [*problems, *self._gpu_type_problems()]

    def _gpu_type_problems(self) -> Iterator[str]:
        queue = self.queue
        gpu_type = self.request.gpu_type
        known_types = [name.lower() for name in queue.gpu_types]
        if gpu_type and known_types and gpu_type.lower() not in known_types:
            yield f"The GPUs in {queue.name} are {', '.join(queue.gpu_types)}."
        needed = self.smallest_allocation.nodes
        available = self._nodes_with_the_gpu_type()
        if available and needed > available:
            yield (
                f"It needs {needed:,} nodes with {gpu_type} GPUs, "
                f"and the {queue.name} queue has {available:,}."
            )

    def _broken_limits(self, given: Allocation) -> list[str]:
        size = JobSize(
            nodes=given.nodes,
            cores=given.cores,
            gpus=given.gpus,
            memory_bytes=given.memory_bytes or None,
            seconds=self.seconds,
        )
        return self.terms.limits.problems(size)

    def memory_at_this_price_bytes(self) -> int | None:
        """Find the most memory that costs no more, by pricing requests for more of it.

        That takes in all that memory can change, such as the cores that come with it.
        """
        charges_memory = self.tariff.memory_per_core_bytes or (
            self.tariff.weights.get("mem") and not self.tariff.by_larger_share
        )
        if self.problems or not charges_memory:
            return None
        step_bytes = self.allocation.nodes * MIB
        steps = range(self.allocation.memory_bytes // step_bytes + 1, MAX_BYTES // step_bytes)
        free_steps = bisect_left(steps, True, key=self._is_dearer_with_mib_per_node)
        if free_steps == 0:
            return self.allocation.memory_bytes
        return steps[free_steps - 1] * step_bytes

    def _is_dearer_with_mib_per_node(self, mib: int) -> bool:
        request = replace(
            self.request,
            nodes=self.allocation.nodes,
            most_nodes=None,
            memory_bytes=None,
            memory_per_node_bytes=mib * MIB,
            memory_per_core_bytes=None,
            memory_per_gpu_bytes=None,
            all_node_memory=False,
        )
        other = Quote(request, self.queue, self.terms)
        is_dearer = other.service_units > self.service_units * (1 + _ROUNDING_ERROR)
        return is_dearer or bool(other.problems)
