"""Stores a table of queue rates."""

from collections.abc import Iterable
from datetime import date
from pathlib import Path

from jobs.models import Cluster, Queue, Rate
from jobs.sources.parsing.values import GIB
from jobs.sources.rates import RateLine
from jobs.storing.upkeep import changing_prices

GADI_EXAMPLE = Path(__file__).parent.parent / "examples/gadi.csv"


def store_rates(
    cluster: Cluster, lines: Iterable[RateLine], valid_from: date | None = None
) -> None:
    with changing_prices(cluster):
        for line in lines:
            shape = {
                "cores_per_node": line.cores_per_node,
                "memory_per_node_bytes": line.mem_gib_per_node and int(line.mem_gib_per_node * GIB),
                "gpus_per_node": line.gpus_per_node,
            }
            # Slurm knows its own nodes better than a price list does.
            known = (
                {}
                if cluster.polls_slurm
                else {name: value for name, value in shape.items() if value is not None}
            )
            queue, _ = Queue.objects.update_or_create(
                cluster=cluster, name=line.queue, defaults=known
            )
            terms = {
                "rate": line.rate,
                "cores_per_node": line.cores_per_node,
                "mem_gib_per_node": line.mem_gib_per_node,
            }
            Rate.objects.update_or_create(
                queue=queue,
                valid_from=valid_from,
                defaults=terms | {"rule": Rate.Rule.LARGER_SHARE},
            )
