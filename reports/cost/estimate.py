"""The price of a request, with its working."""

import math
from dataclasses import dataclass, replace

from jobs.figures.pricing import PriceList, Tariff
from jobs.models import Cluster, Queue
from jobs.sources import present
from jobs.sources.parsing.values import GIB, MAX_BYTES, MIB
from jobs.sources.queue_names import submitted_queue
from reports.cost.requests import JobRequest
from reports.display.formatting import counted, duration, size
from reports.errors import BadRequestError, did_you_mean

_TERM_WORDS = {"cpu": "cores", "mem": "memory", "node": "nodes", "gres/gpu": "GPUs"}


@dataclass
class Estimate:
    """These keys are public. The charge is for the whole time limit, and for every task of an array."""

    cluster: str
    queue: str
    service_units: float
    charged_on: str
    hours: float
    cost: float | None
    currency: str | None
    nodes: int
    cores: int
    gpus: int
    memory_bytes: int | None
    array_tasks: int
    billing: int | None
    # The most memory that the same charge would cover. Null where memory is not charged for.
    memory_at_this_price_bytes: int | None
    working: list[str]
    assumptions: list[str]
    # Why the queue would refuse the request, if it would.
    problems: list[str]


class Estimator:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self._prices, self._now = cluster, PriceList(cluster), present.now()
        every = self._prices.queues
        self.queues = {
            name: queue
            for name, queue in every.items()
            if queue.is_open
            and not (submitted_queue(name) != name and submitted_queue(name) in every)
        }

    def estimate(self, request: JobRequest) -> Estimate:
        default = next(
            (queue for queue in self.queues.values() if queue.is_default or len(self.queues) == 1),
            None,
        )
        queue = self._prices.queue(request.queue) if request.queue else default
        if queue is None:
            wrong = f"{self.cluster} has no queue {request.queue[:40]!r}.{did_you_mean(request.queue, self.queues)}"
            known = (
                f"It has: {', '.join(self.queues)}"
                if self.queues
                else "Poll it, or load its rates with `hpcportal rates`"
            )
            raise BadRequestError(
                "queue",
                f"{wrong if request.queue else f'name one of the queues of {self.cluster}.'} {known}",
            )
        if (
            request.qos
            and self._prices.usage_factors
            and request.qos not in self._prices.usage_factors
        ):
            raise BadRequestError(
                "qos",
                f"there is no QOS {request.qos[:40]!r}. There is: {', '.join(self._prices.usage_factors)}",
            )
        return self._on(queue, request)

    def alternatives(self, request: JobRequest) -> list[Estimate]:
        """Price the request on every queue that it fits, cheapest first. GPU queues are for jobs that use a GPU."""
        suited = (
            queue
            for queue in self.queues.values()
            if request.gpus or not queue.gpus_per_node or queue.name == request.queue
        )
        estimates = (self._on(queue, request) for queue in suited)
        return sorted(
            (estimate for estimate in estimates if not estimate.problems),
            key=lambda e: (e.service_units, e.queue),
        )

    def _on(self, queue: Queue, request: JobRequest) -> Estimate:
        tariff = self._prices.tariff(queue.name, self._now)
        given, assumptions = _allocation(queue, request, tariff)
        nodes, memory, hours = (
            given.nodes or 1,
            given.memory_bytes or 0,
            (given.seconds or 0) / 3600,
        )
        factor = self._prices.usage_factors.get(request.qos or "normal")
        units = tariff.units(given.cores, memory, given.gpus, given.gpu_type, nodes)
        service_units = tariff.per_hour(units, factor) * hours * request.array_tasks
        is_billed = not tariff.by_larger_share and bool(tariff.weights)
        charged_on = (
            "billing" if is_billed else "memory" if units > given.cores * (1 + 1e-12) else "cores"
        )

        steps = [
            f"{int(units):,} billing"
            if is_billed
            else f"{units:,.6g} memory shares"
            if charged_on == "memory"
            else counted(given.cores, "core")
        ]
        steps += [f"rate {tariff.rate:g}"] * (tariff.rate != 1)
        steps += (
            [f"{factor:g} for the QOS"]
            if factor not in (None, 1) and not tariff.by_larger_share
            else []
        )
        steps += [
            f"{hours:,.6g} h",
            *[counted(request.array_tasks, "array task")] * (request.array_tasks > 1),
        ]
        price = self._prices.price(self._now) if self.cluster.currency else None
        return Estimate(
            cluster=self.cluster.name,
            queue=queue.name,
            service_units=service_units,
            charged_on=charged_on,
            hours=hours,
            cost=None if price is None else price * service_units,
            currency=self.cluster.currency or None,
            nodes=nodes,
            cores=given.cores,
            gpus=given.gpus,
            memory_bytes=given.memory_bytes,
            array_tasks=request.array_tasks,
            billing=None if tariff.by_larger_share else int(units),
            memory_at_this_price_bytes=_memory_at_this_price(tariff, given, units),
            working=[
                *_basis(tariff, given, units),
                f"{' × '.join(steps)} = {service_units:,.2f} SU",
            ],
            assumptions=assumptions,
            problems=_problems(queue, given),
        )


def _allocation(queue: Queue, request: JobRequest, tariff: Tariff) -> tuple[JobRequest, list[str]]:
    """Return what the scheduler would really give, which is what it charges for; and what was assumed."""
    assumptions = [
        *request.remarks,
        *["No time was given, so this is for one hour."] * (not request.seconds),
    ]
    nodes, threads = request.nodes or _fewest_nodes(queue, request), queue.threads_per_core or 1
    cores, gpus = (
        -(-request.cores // threads) * threads,
        max(request.gpus, nodes * request.gpus_per_node),
    )
    if (request.whole_nodes or queue.is_exclusive) and queue.cores_per_node:
        cores, gpus = (
            max(cores, nodes * queue.cores_per_node),
            max(gpus, nodes * (queue.gpus_per_node or 0)),
        )

    per_node = (
        queue.memory_per_node_bytes if request.all_node_memory else request.memory_per_node_bytes
    )
    memory = (
        request.memory_bytes
        or nodes * (per_node or 0)
        or cores * (request.memory_per_core_bytes or 0)
    )
    memory = memory or gpus * (request.memory_per_gpu_bytes or 0)
    if not memory:
        memory = cores * (queue.default_memory_per_core_bytes or 0) or nodes * (
            queue.default_memory_per_node_bytes or 0
        )
        if not memory and "mem" in tariff.weights:
            memory = nodes * (
                queue.memory_per_node_bytes or 0
            )  # with no default, Slurm gives all of it
        assumptions.append(
            f"No memory was given, so this {f'is for the default, {size(memory)}' if memory else 'leaves it out'}."
        )
    if memory > MAX_BYTES:
        raise BadRequestError("mem", "in all, this is more memory than any cluster has")
    if queue.max_memory_per_core_bytes:
        cores = max(cores, math.ceil(memory / queue.max_memory_per_core_bytes))
    if cores != request.cores:
        assumptions.append(f"This queue would give, and charge for, {counted(cores, 'core')}.")

    gpus_cores = (
        gpus * (queue.cores_per_node or 0) // queue.gpus_per_node if queue.gpus_per_node else 0
    )
    if tariff.by_larger_share and cores < gpus_cores:
        assumptions.append(
            f"GPUs are paid for through cores here, so the queue may insist on their share: {gpus_cores:,} cores."
        )

    gpu_type = request.gpu_type
    if gpus and not gpu_type and queue.gpu_types:
        costs = {
            name: tariff.weights.get(f"gres/gpu:{name.lower()}", 0) for name in queue.gpu_types
        }
        gpu_type = max(costs, key=costs.__getitem__)
        if len(set(costs.values())) > 1:
            assumptions.append(f"No GPU type was given, so this is for the dearest, {gpu_type}.")
    given = replace(
        request, nodes=nodes, cores=cores, gpus=gpus, gpu_type=gpu_type, memory_bytes=memory or None
    )
    return replace(given, seconds=request.seconds or 3600), assumptions


def _fewest_nodes(queue: Queue, request: JobRequest) -> int:
    def needed(asked: int | None, per_node: int | None) -> int:
        return -(-asked // per_node) if asked and per_node else 1

    nodes = needed(request.cores, queue.cores_per_node)
    if request.pieces:
        memory = request.memory_bytes or request.cores * (request.memory_per_core_bytes or 0)
        nodes = min(max(nodes, needed(memory, queue.memory_per_node_bytes)), request.pieces)
    return nodes if request.gpus_per_node else max(nodes, needed(request.gpus, queue.gpus_per_node))


def _basis(tariff: Tariff, given: JobRequest, units: float) -> list[str]:
    memory = given.memory_bytes or 0
    if tariff.by_larger_share and tariff.memory_per_core_bytes:
        shares = memory / tariff.memory_per_core_bytes
        return [
            f"Each core comes with {tariff.memory_per_core_bytes / GIB:.4g} GiB, so "
            f"{size(memory)} is {shares:,.6g} memory shares.",
            f"The larger of {counted(given.cores, 'core')} and {shares:,.6g} memory shares is charged.",
        ]
    if tariff.by_larger_share or not tariff.weights:
        return ["This queue charges for cores alone."]
    terms = tariff.terms(given.cores, memory, given.gpus, given.gpu_type, given.nodes or 1)
    parts = [
        f"{amount:,.6g} for {_TERM_WORDS.get(name, name.rpartition(':')[2] + ' GPUs')}"
        for name, amount in terms.items()
    ]
    joined = (
        f"the largest of {', '.join(parts)}"
        if "MAX_TRES" in tariff.priority_flags
        else " + ".join(parts)
    )
    return [
        f"Slurm's billing is {joined or 0}"
        + (f", cut down to {int(units):,}." if units % 1 else ".")
    ]


def _memory_at_this_price(tariff: Tariff, given: JobRequest, units: float) -> int | None:
    if tariff.by_larger_share:
        return round(units * tariff.memory_per_core_bytes) if tariff.memory_per_core_bytes else None
    if not (weight := tariff.weights.get("mem")):
        return None
    # Billing is cut to a whole number, so memory is free until it tips over the next one.
    others = (
        0
        if "MAX_TRES" in tariff.priority_flags
        else tariff.units(given.cores, 0, given.gpus, given.gpu_type, given.nodes or 1)
    )
    return max((math.ceil((int(units) + 1 - others) / weight) - 1) * MIB, given.memory_bytes or 0)


def _problems(queue: Queue, given: JobRequest) -> list[str]:
    nodes, problems = given.nodes or 1, []
    if queue.max_seconds and (given.seconds or 0) > queue.max_seconds:
        problems.append(f"The longest time limit in {queue.name} is {duration(queue.max_seconds)}.")
    most_nodes = min(filter(None, (queue.max_nodes, queue.nodes)), default=None)
    if most_nodes and nodes > most_nodes:
        problems.append(
            f"It needs {counted(nodes, 'node')}, and a job in {queue.name} can have {most_nodes:,}."
        )
    if queue.cores_per_node and given.cores > nodes * queue.cores_per_node:
        problems.append(f"A node in {queue.name} has {counted(queue.cores_per_node, 'core')}.")
    if (
        queue.memory_per_node_bytes
        and (given.memory_bytes or 0) > nodes * queue.memory_per_node_bytes
    ):
        problems.append(
            f"A node in {queue.name} has {size(queue.memory_per_node_bytes)} of memory."
        )
    if queue.gpus_per_node is not None and given.gpus > nodes * queue.gpus_per_node:
        problems.append(f"A node in {queue.name} has {counted(queue.gpus_per_node, 'GPU')}.")
    elif given.gpus and queue.gpu_types and given.gpu_type not in queue.gpu_types:
        problems.append(f"The GPUs in {queue.name} are {', '.join(queue.gpu_types)}.")
    return problems
