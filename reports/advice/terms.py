"""A cluster's limits and prices, in the form that the engine takes them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from jobs.figures.pricing import PriceList, billing_of_one_gpu
from jobs.models import Cluster, Queue
from jobs.models.gpus import GpuModel
from jobs.sources.queue_names import submitted_queue
from reports.advice.engine.gpus import SmallerGpu
from reports.advice.engine.history import History, Request
from reports.advice.engine.sizing import QueueLimits
from reports.limits.job_limits import ClusterLimits, JobSize, Limit


class ClusterTerms:
    """Reads each table at most once, however many workloads of these users it is asked about."""

    def __init__(self, cluster: Cluster, users: Iterable[str]) -> None:
        self.cluster = cluster
        self._limits = ClusterLimits(cluster, users)

    @cached_property
    def _prices(self) -> PriceList:
        return PriceList(self.cluster)

    def hourly_price(self, request: Request, at: int) -> float:
        tariff = self._prices.tariff(request.queue, at)
        memory_bytes = tariff.charged_memory_bytes(
            request.requested_memory_bytes, request.memory_bytes
        )
        units = tariff.units(
            request.cores or 0, memory_bytes, request.gpus, request.gpu_type, request.nodes
        )
        return tariff.per_hour(units, request.usage_factor, request.billing)

    def queue_limits(self, user: str, request: Request) -> QueueLimits:
        """Return what the request's queue, QOS and account allow."""
        limits = self._limits.of(
            queue=request.queue, user=user, account=request.account, qos=request.qos
        )
        node_memory_limits = []
        if limits.memory_per_node_bytes:
            node_memory_limits.append(limits.memory_per_node_bytes.amount)
        if limits.memory_bytes:
            node_memory_limits.append(limits.memory_bytes.amount // request.nodes)
        queue = self._limits.queues.get(request.queue)
        return QueueLimits(
            queue=request.queue,
            qos=request.qos,
            accepts=lambda sized: not limits.problems(_size_of(sized)),
            node_memory_bytes=min(node_memory_limits, default=None),
            seconds=_amount(limits.seconds),
            memory_per_core_bytes=_amount(limits.memory_per_core_bytes),
            gives_whole_nodes=bool(queue and queue.is_exclusive),
            cores_per_gpu=_cores_per_gpu(queue),
        )

    def other_queue_limits(
        self, user: str, request: Request, history: History, at: int
    ) -> Iterator[QueueLimits]:
        """Yield the queues in which the workload has completed, then others, the cheapest first."""
        for group in sorted(history.completed, key=lambda group: -group.most_node_peak_bytes):
            if group.request.queue != request.queue:
                moved = replace(request, queue=group.request.queue, qos=group.request.qos)
                yield self.queue_limits(user, moved)

        moves = [
            replace(request, queue=queue.name, billing=None)
            for queue in self._limits.queues.values()
            if _could_take(queue, request)
        ]
        for moved in sorted(moves, key=lambda moved: self.hourly_price(moved, at)):
            yield self.queue_limits(user, moved)

    def limits_of_queues_without_gpus(
        self, user: str, request: Request, at: int
    ) -> Iterator[QueueLimits]:
        return self.other_queue_limits(user, replace(request, gpus=0), History([]), at)

    def smaller_gpus(
        self, user: str, request: Request, history: History, at: int
    ) -> Iterator[SmallerGpu]:
        """Yield the models that every run would fit and that cost no more, the smallest first."""
        fullest = max(history.evidence, key=lambda group: group.most_gpu_memory_bytes)
        latest = history.latest
        if latest is None or not latest.most_gpu_memory_share:
            return
        own_bytes = latest.most_gpu_memory_bytes / latest.most_gpu_memory_share
        models = self.cluster.gpu_models.in_use_at(at).smaller(
            than_bytes=own_bytes, holding_bytes=fullest.most_gpu_memory_bytes
        )
        for model in models.order_by("memory_bytes"):
            moved = replace(request, queue=submitted_queue(model.queue), gpu_type=model.name)
            priced = self.with_likely_billing(request, replace(moved, billing=None), at)
            if self.hourly_price(priced, at) <= self.hourly_price(request, at):
                slowness = own_bytes / (model.memory_bytes or own_bytes)
                yield SmallerGpu(model.name, self.queue_limits(user, moved), slowness)

    @cached_property
    def _gpu_models(self) -> list[GpuModel]:
        return list(self.cluster.gpu_models.all())

    def with_likely_billing(self, old: Request, new: Request, at: int) -> Request:
        """Where Slurm's weights are not known, price a change of GPUs by the recorded billing."""
        tariff = self._prices.tariff(new.queue, at)
        if tariff.weights or tariff.by_larger_share:
            return new
        is_other_model = new.gpus > 0 and new.gpu_type != old.gpu_type
        if new.gpus == old.gpus and not is_other_model:
            return new
        billed_per_gpu = billing_of_one_gpu(old.billing, old.cores, old.gpus)
        if billed_per_gpu is None:
            return new

        weight = min([billed_per_gpu, *self._least_billings(old.gpu_type)])
        # What a run was billed above the model's cheapest is for something else, such as memory.
        billed_for_the_rest = (billed_per_gpu - weight) * old.gpus
        if is_other_model:
            other_weights = self._least_billings(new.gpu_type)
            if not other_weights:
                return new
            weight = max(other_weights)
        billing = (new.cores or 0) + new.gpus * weight + billed_for_the_rest
        return replace(new, billing=round(billing))

    def _least_billings(self, gpu_type: str) -> list[float]:
        """Return the least that one such GPU was billed, in each queue that has the model."""
        models = (model for model in self._gpu_models if model.name == gpu_type)
        return [model.billing for model in models if model.billing is not None]


def _cores_per_gpu(queue: Queue | None) -> int | None:
    if queue is None or not queue.cores_per_node or not queue.gpus_per_node:
        return None
    return queue.cores_per_node // queue.gpus_per_node


def _could_take(queue: Queue, request: Request) -> bool:
    """Nobody is sent to a queue whose nodes are not known, or to one with the wrong kind."""
    if queue.name == request.queue or not queue.is_open or not queue.memory_per_node_bytes:
        return False
    return bool(queue.gpus_per_node) == bool(request.gpus)


def _size_of(request: Request) -> JobSize:
    return JobSize(
        nodes=request.nodes,
        cores=request.cores,
        gpus=request.gpus,
        memory_bytes=request.memory_bytes,
        seconds=request.seconds,
    )


def _amount(limit: Limit | None) -> int | None:
    return limit.amount if limit else None
