"""What a request or a run is charged, in service units (SU)."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from jobs.models import Cluster, Queue, Rate
from jobs.models.rates import first_second
from jobs.sources.parsing.values import GIB, MIB
from jobs.sources.queue_names import submitted_queue
from jobs.sources.records import Run

MICRO = 1_000_000
_LARGEST_STORED = 2**62


@dataclass(frozen=True, slots=True)
class Tariff:
    """One queue's charge rule at one time. With nothing set up, Slurm's billing or else cores, at rate 1."""

    by_larger_share: bool = False
    rate: float = 1
    memory_per_core_bytes: float | None = None
    weights: dict[str, float] = field(default_factory=dict)
    priority_flags: str = ""

    def terms(
        self, cores: float, memory_bytes: float, gpus: int, gpu_type: str, nodes: int
    ) -> dict[str, float]:
        """Return each part of Slurm's billing. A typed GPU is billed under its type as well as being a GPU."""
        amounts = {"cpu": cores, "mem": memory_bytes / MIB, "node": nodes, "gres/gpu": gpus}
        amounts[f"gres/gpu:{gpu_type.lower()}"] = gpus
        return {
            name: amount * self.weights[name]
            for name, amount in amounts.items()
            if amount and name in self.weights
        }

    def units(
        self, cores: float, memory_bytes: float, gpus: int = 0, gpu_type: str = "", nodes: int = 1
    ) -> float:
        """Return the charge for an hour at rate 1, before Slurm cuts it to a whole number."""
        if self.by_larger_share:
            return max(
                cores,
                memory_bytes / self.memory_per_core_bytes if self.memory_per_core_bytes else 0,
            )
        if not self.weights:
            return cores
        terms = self.terms(cores, memory_bytes, gpus, gpu_type, nodes)
        if "MAX_TRES" not in self.priority_flags:
            return sum(terms.values())
        on_top = [
            name
            for name in terms
            if name.startswith("gres/") and "MAX_TRES_GRES" in self.priority_flags
        ]
        return sum(terms.pop(name) for name in on_top) + max(terms.values(), default=0)

    def per_hour(self, units: float, usage_factor: float | None) -> float:
        if self.by_larger_share:
            return self.rate * units
        return self.rate * int(units) * (1 if usage_factor is None else usage_factor)


_UNSET = Tariff()


class PriceList:
    """A cluster's rates and prices, read once so that any number of runs can be priced."""

    def __init__(self, cluster: Cluster) -> None:
        self.queues = {queue.name: queue for queue in cluster.queues.all()}
        self.usage_factors = dict(cluster.qos_levels.values_list("name", "usage_factor"))
        self._prices = [
            (first_second(p.valid_from, cluster), float(p.per_service_unit))
            for p in cluster.prices.all()
        ]
        flags = cluster.slurm_config.get("PriorityFlags", "")
        self._unset = {
            name: Tariff(weights=q.billing_weights, priority_flags=flags)
            for name, q in self.queues.items()
        }
        self._tariffs: dict[str, list[tuple[int, Tariff]]] = defaultdict(list)
        for rate in Rate.objects.filter(queue__cluster=cluster).select_related("queue"):
            memory, cores = float(rate.mem_gib_per_node or 0) * GIB, rate.cores_per_node
            tariff = replace(
                self._unset.get(rate.queue.name, _UNSET),
                by_larger_share=rate.rule == Rate.Rule.LARGER_SHARE,
                rate=float(rate.rate),
                memory_per_core_bytes=memory / cores if memory and cores else None,
            )
            self._tariffs[rate.queue.name].append((first_second(rate.valid_from, cluster), tariff))

    def queue(self, name: str) -> Queue | None:
        """Return the queue that a job in `name` was submitted to, which holds its limits and rates."""
        return self.queues.get(
            name if name in self._tariffs else submitted_queue(name)
        ) or self.queues.get(name)

    def tariff(self, queue: str, at: int) -> Tariff:
        if self._tariffs:
            dated = self._tariffs.get(queue) or self._tariffs.get(submitted_queue(queue), [])
            for since, tariff in reversed(dated):
                if since <= at:
                    return tariff
        return self._unset.get(queue, _UNSET)

    def price(self, at: int) -> float | None:
        for since, price in reversed(self._prices):
            if since <= at:
                return price
        return None

    def charges(
        self,
        run: Run,
        cpu_efficiency: float | None,
        memory_efficiency: float | None,
        gpu_efficiency: float | None,
    ) -> tuple[int | None, int | None, int | None]:
        """Return the charge and its unused part in millionths of an SU, and the cost in millionths of the currency."""
        if run.cores is None or run.elapsed_seconds is None:
            return None, None, None
        at = run.start or run.submit
        tariff = self.tariff(run.queue, at)
        granted, requested = run.memory_granted_bytes or 0, run.memory_requested_bytes or 0
        memory = (requested or granted) if tariff.by_larger_share else (granted or requested)
        whole = tariff.units(run.cores, memory, run.gpus or 0, run.gpu_type, run.nodes or 1)
        units = whole if tariff.by_larger_share or run.billing is None else run.billing
        charge = min(
            round(tariff.per_hour(units, run.usage_factor) * run.elapsed_seconds * MICRO / 3600),
            _LARGEST_STORED,
        )

        used_share = gpu_efficiency if run.gpus else cpu_efficiency
        if (
            tariff is not _UNSET
            and whole
            and not run.gpus
            and cpu_efficiency is not None
            and memory_efficiency is not None
        ):
            busy_cores, peak_bytes = (
                min(cpu_efficiency, 1) * run.cores,
                min(memory_efficiency, 1) * (granted or memory),
            )
            used_share = tariff.units(busy_cores, peak_bytes, nodes=run.nodes or 1) / whole
        unused = None if used_share is None else round(charge * (1 - min(used_share, 1)))
        price = self.price(at)
        return (
            charge,
            unused,
            None if price is None else min(round(charge * price), _LARGEST_STORED),
        )
