"""Stores what the cluster had, and what part of it was down."""

from collections.abc import Sequence
from datetime import UTC, datetime

from django.db import transaction

from jobs.models import CapacityEvent, Cluster
from jobs.sources.records import EventLine

# Slurm's name for each resource, and the column that holds it.
EVENT_COLUMNS = {
    "cpu": "cores",
    "gres/gpu": "gpus",
    "mem": "memory_mib",
    "node": "nodes",
    "billing": "billing",
}


@transaction.atomic
def store_events(cluster: Cluster, lines: Sequence[EventLine]) -> None:
    events = {
        (line.kind, line.name, line.start): CapacityEvent(
            cluster=cluster,
            kind=line.kind.value,
            name=line.name,
            start=datetime.fromtimestamp(line.start, UTC),
            end=datetime.fromtimestamp(line.end, UTC) if line.end else None,
            node_list=line.node_list,
            reason=line.reason,
            from_scheduler=True,
            **{column: line.tres.get(name, 0) for name, column in EVENT_COLUMNS.items()},
        )
        for line in sorted(lines, key=lambda line: line.end or 2**40)
    }
    for event in events.values():
        if event.name.startswith("reservation ") and event.end:
            # A reservation that was moved has the same id, and a new start.
            same = cluster.events.filter(from_scheduler=True, name=event.name)
            same.filter(start__lt=event.end, end__gt=event.start).exclude(
                start=event.start
            ).delete()
    # An older listing never reopens an event that has ended.
    CapacityEvent.objects.bulk_create(
        [event for event in events.values() if not event.end], ignore_conflicts=True
    )
    CapacityEvent.objects.bulk_create(
        [event for event in events.values() if event.end],
        update_conflicts=True,
        unique_fields=["cluster", "kind", "name", "start"],
        update_fields=["end", "node_list", *EVENT_COLUMNS.values()],
    )
