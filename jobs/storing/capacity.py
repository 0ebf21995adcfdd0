"""Stores what the cluster had, and what part of it was down."""

import math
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
_RESERVATION = "reservation "


@transaction.atomic
def store_events(cluster: Cluster, lines: Sequence[EventLine]) -> None:
    # Where an event is listed twice, the line that ends last is kept.
    by_end = sorted(lines, key=lambda line: line.end or math.inf)
    distinct = {(line.kind, line.name, line.start): line for line in by_end}
    events = [_event(cluster, line) for line in distinct.values()]
    ended = [event for event in events if event.end]
    still_open = [event for event in events if not event.end]
    for event in ended:
        if event.name.startswith(_RESERVATION):
            _forget_where_it_was(event)
    # An older listing never reopens an event that has ended.
    CapacityEvent.objects.bulk_create(still_open, ignore_conflicts=True)
    CapacityEvent.objects.bulk_create(
        ended,
        update_conflicts=True,
        unique_fields=["cluster", "kind", "name", "start"],
        update_fields=["end", "node_list", *EVENT_COLUMNS.values()],
    )


def forget_reservations(cluster: Cluster, since: int) -> None:
    """Make room for a new listing: a reservation can be moved or deleted before it begins."""
    reservations = cluster.events.filter(from_scheduler=True, name__startswith=_RESERVATION)
    reservations.filter(start__gte=datetime.fromtimestamp(since, UTC)).delete()


def _forget_where_it_was(reservation: CapacityEvent) -> None:
    """A reservation that was moved has the same id, and a new start."""
    same = reservation.cluster.events.filter(from_scheduler=True, name=reservation.name)
    overlapping = same.filter(start__lt=reservation.end, end__gt=reservation.start)
    overlapping.exclude(start=reservation.start).delete()


def _event(cluster: Cluster, line: EventLine) -> CapacityEvent:
    amounts = {column: line.tres.get(name, 0) for name, column in EVENT_COLUMNS.items()}
    return CapacityEvent(
        cluster=cluster,
        kind=line.kind.value,
        name=line.name,
        start=datetime.fromtimestamp(line.start, UTC),
        end=datetime.fromtimestamp(line.end, UTC) if line.end else None,
        node_list=line.node_list,
        reason=line.reason,
        from_scheduler=True,
        **amounts,
    )
