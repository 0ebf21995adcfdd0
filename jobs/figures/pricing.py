"""What a request or a run is charged, in service units (SU)."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Generic, NamedTuple, TypeVar

from django.db.models import QuerySet

from jobs.models import Cluster, Queue, Rate
from jobs.models.compiled_once import compiled_once
from jobs.models.energy import CarbonHistory
from jobs.models.plain_queries import all_of
from jobs.models.price_history import PriceHistory
from jobs.models.rates import first_second
from jobs.sources.queue_names import submitted_queue
from jobs.sources.records import Run
from jobs.units import GIB, MIB

MICRO = 1_000_000
_LARGEST_STORED = 2**62

_Value = TypeVar("_Value")


@dataclass(frozen=True, slots=True)
class Tariff:
    """One queue's charge rule at one time.

    With nothing set up it charges Slurm's billing, or else cores, at rate 1.
    """

    by_larger_share: bool = False
    rate: float = 1
    memory_per_core_bytes: float | None = None
    weights: dict[str, float] = field(default_factory=dict)
    priority_flags: str = ""

    def charged_memory_bytes(self, requested_bytes: int | None, granted_bytes: int | None) -> int:
        """A share of a node is charged as it was asked for, while Slurm bills what it granted."""
        if self.by_larger_share:
            return requested_bytes or granted_bytes or 0
        return granted_bytes or requested_bytes or 0

    def terms(
        self, cores: float, memory_bytes: float, gpus: int, gpu_type: str, nodes: int
    ) -> dict[str, float]:
        """Return each part of Slurm's billing. A typed GPU counts as its type and as a GPU."""
        amounts = {
            "cpu": cores,
            "mem": memory_bytes / MIB,
            "node": nodes,
            "gres/gpu": gpus,
            f"gres/gpu:{gpu_type.lower()}": gpus,
        }
        return {
            name: amount * self.weights[name]
            for name, amount in amounts.items()
            if amount and name in self.weights
        }

    def units(
        self, cores: float, memory_bytes: float, gpus: int = 0, gpu_type: str = "", nodes: int = 1
    ) -> float:
        """Return the charge for an hour at rate 1, before Slurm cuts it to a whole number."""
        if self.by_larger_share and self.memory_per_core_bytes:
            return max(cores, memory_bytes / self.memory_per_core_bytes)
        if self.by_larger_share or not self.weights:
            return cores
        terms = self.terms(cores, memory_bytes, gpus, gpu_type, nodes)
        if "MAX_TRES_GRES" in self.priority_flags:
            gpu_terms = [term for name, term in terms.items() if name.startswith("gres/")]
            other_terms = [term for name, term in terms.items() if not name.startswith("gres/")]
            return sum(gpu_terms) + max(other_terms, default=0)
        if "MAX_TRES" in self.priority_flags:
            return max(terms.values(), default=0)
        return sum(terms.values())

    def per_hour(
        self, units: float, usage_factor: float | None, billing: int | None = None
    ) -> float:
        """Return the SU for an hour. The `billing` that Slurm recorded wins over our own count."""
        if self.by_larger_share:
            return self.rate * units
        if billing is None:
            billing = int(units)
        if usage_factor is None:
            usage_factor = 1
        return self.rate * billing * usage_factor


# A queue that the portal knows nothing about.
_UNKNOWN = Tariff()


class Charges(NamedTuple):
    """A run's charge and its unused part in millionths of an SU, and its cost in millionths."""

    charge_micro_su: int | None = None
    unused_micro_su: int | None = None
    cost_micros: int | None = None


class Watts(NamedTuple):
    """What the site says that a queue's hardware draws."""

    per_core: float
    per_gpu: float | None


class DatedValues(Generic[_Value]):
    """Values that each hold from their moment until the next one's."""

    def __init__(self) -> None:
        self.changes: dict[int, _Value] = {}

    def at(self, moment: int) -> _Value | None:
        for since in sorted(self.changes, reverse=True):
            if since <= moment:
                return self.changes[since]
        return None


@compiled_once
def _rates_of(cluster: Cluster) -> QuerySet[Rate]:
    return Rate.objects.filter(queue__cluster=cluster).select_related("queue")


class PriceList:
    """A cluster's rates, prices, watts and carbon, read once for any number of runs."""

    def __init__(self, cluster: Cluster) -> None:
        self.price_history = PriceHistory(cluster)
        self.queues = {queue.name: queue for queue in all_of(cluster.queues)}
        self.carbon = CarbonHistory(cluster)
        self.watts = {
            name: Watts(queue.watts_per_core, queue.watts_per_gpu)
            for name, queue in self.queues.items()
            if queue.watts_per_core
        }
        self.usage_factors = {qos.name: qos.usage_factor for qos in all_of(cluster.qos_levels)}

        flags = cluster.slurm_config.get("PriorityFlags", "")
        self._without_rate = {
            name: Tariff(weights=queue.billing_weights, priority_flags=flags)
            for name, queue in self.queues.items()
        }
        self._with_rate: dict[str, DatedValues[Tariff]] = defaultdict(DatedValues)
        for rate in _rates_of(cluster):
            name = rate.queue.name
            since = first_second(rate.valid_from, cluster)
            tariff = _with_rate(self._without_rate.get(name, _UNKNOWN), rate)
            self._with_rate[name].changes[since] = tariff

    def queue(self, name: str) -> Queue | None:
        """Return the queue that a job in `name` was submitted to: it holds the limits and rates."""
        return self.queues.get(self._rated_as(name)) or self.queues.get(name)

    def tariff(self, queue: str, at: int) -> Tariff:
        rates = self._with_rate.get(self._rated_as(queue))
        if rates is None:
            return self._without_rate.get(queue, _UNKNOWN)
        return rates.at(at) or self._without_rate.get(queue, _UNKNOWN)

    def watts_in(self, queue: str) -> Watts | None:
        if not self.watts:
            return None
        return self.watts.get(queue) or self.watts.get(submitted_queue(queue))

    def price(self, at: int) -> float | None:
        """Return what one SU costs, or None if the cluster has no price then, or no currency."""
        price = self.price_history.at(at)
        return price.amount if price else None

    def moments_of_change(self) -> set[int]:
        """Return when each rate and price takes effect, and the beginning of time."""
        moments = set(self.price_history.changes)
        for rates in self._with_rate.values():
            moments.update(rates.changes)
        return moments

    def charges(
        self,
        run: Run,
        cpu_efficiency: float | None,
        memory_efficiency: float | None,
        gpu_efficiency: float | None,
    ) -> Charges:
        """Price a run as of its start. Pass None for an efficiency that is unknown or doubtful."""
        if run.cores is None or run.elapsed_seconds is None:
            return Charges()
        priced_at = run.start or run.submit
        tariff = self.tariff(run.queue, priced_at)
        memory = tariff.charged_memory_bytes(run.memory_requested_bytes, run.memory_granted_bytes)
        units = tariff.units(run.cores, memory, run.gpus or 0, run.gpu_type, run.nodes or 1)
        hourly = tariff.per_hour(units, run.usage_factor, run.billing)
        charge = min(round(hourly * run.elapsed_seconds * MICRO / 3600), _LARGEST_STORED)

        if run.gpus or gpu_efficiency is not None:
            used_share = gpu_efficiency
        elif cpu_efficiency is None or memory_efficiency is None or not units:
            used_share = cpu_efficiency
        else:
            busy_cores = min(cpu_efficiency, 1) * run.cores
            peak_bytes = min(memory_efficiency, 1) * (run.memory_granted_bytes or memory)
            used_share = tariff.units(busy_cores, peak_bytes, nodes=run.nodes or 1) / units

        unused = None
        if used_share is not None:
            unused = round(charge * (1 - min(used_share, 1)))
        cost = None
        price = self.price(priced_at)
        if price is not None:
            cost = min(round(charge * price), _LARGEST_STORED)
        return Charges(charge, unused, cost)

    def _rated_as(self, queue: str) -> str:
        if queue in self._with_rate:
            return queue
        return submitted_queue(queue)


def billing_of_one_gpu(billing: int | None, cores: int | None, gpus: int | None) -> float | None:
    """Estimate a GPU's weight from one run's recorded billing. Slurm's default for a core is 1."""
    if not billing or not gpus:
        return None
    return max(billing - (cores or 0), 0) / gpus


def _with_rate(tariff: Tariff, rate: Rate) -> Tariff:
    memory_per_core_bytes = None
    if rate.rule == Rate.Rule.LARGER_SHARE and rate.mem_gib_per_node and rate.cores_per_node:
        memory_per_core_bytes = float(rate.mem_gib_per_node) * GIB / rate.cores_per_node
    return replace(
        tariff,
        # Charging for cores is the same rule with no share of memory to compare them with.
        by_larger_share=rate.rule != Rate.Rule.BILLING,
        rate=float(rate.rate),
        memory_per_core_bytes=memory_per_core_bytes,
    )
