"""Stores a table of queue rates."""

from collections.abc import Iterable
from datetime import date
from pathlib import Path

from django.db.models import F

from jobs.models import Cluster, Queue, Rate
from jobs.sources.rates import RateLine
from jobs.storing.repricing import PriceChange, changing_prices
from jobs.units import GIB

GADI_EXAMPLE = Path(__file__).parent.parent / "examples/gadi.csv"


def store_rates(
    cluster: Cluster, lines: Iterable[RateLine], valid_from: date | None = None
) -> PriceChange:
    with changing_prices(cluster) as change:
        for line in lines:
            queue, _ = Queue.objects.get_or_create(cluster=cluster, name=line.queue)
            # Slurm knows its own nodes better than a price list does.
            if not cluster.polls_slurm:
                _take_node_size(queue, line)
            rate = queue.rates.filter(valid_from=valid_from).first()
            if rate is None:
                rate = Rate(queue=queue, valid_from=valid_from)
            rate.rule = _rule_for(queue, line)
            rate.rate = line.rate
            rate.cores_per_node = line.cores_per_node if line.mem_gib_per_node else None
            rate.mem_gib_per_node = line.mem_gib_per_node
            rate.save()
    return change


def usual_rule(queue: Queue) -> str:
    """Return the rule under which a new rate changes nothing but the rate."""
    latest = queue.rates.last()
    if latest:
        return latest.rule
    # Another rule would quietly stop charging for what Slurm's weights cover, GPUs among them.
    if queue.cluster.polls_slurm or _is_billed_by_weights(queue):
        return Rate.Rule.BILLING
    if queue.has_node_size:
        return Rate.Rule.LARGER_SHARE
    return Rate.Rule.CORES


def _rule_for(queue: Queue, line: RateLine) -> str:
    if line.mem_gib_per_node:
        return Rate.Rule.LARGER_SHARE
    if _is_billed_by_weights(queue):
        return Rate.Rule.BILLING
    if queue.has_node_size:
        return Rate.Rule.LARGER_SHARE
    return Rate.Rule.CORES


def _is_billed_by_weights(queue: Queue) -> bool:
    if queue.billing_weights:
        return True
    billed_runs = queue.cluster.jobs.in_queue(queue.name).filter(billing__isnull=False)
    return billed_runs.exclude(billing=F("cores")).exists()


def _take_node_size(queue: Queue, line: RateLine) -> None:
    if line.cores_per_node is not None:
        queue.cores_per_node = line.cores_per_node
    if line.mem_gib_per_node is not None:
        queue.memory_per_node_bytes = int(line.mem_gib_per_node * GIB)
    if line.gpus_per_node is not None:
        queue.gpus_per_node = line.gpus_per_node
    queue.save()
