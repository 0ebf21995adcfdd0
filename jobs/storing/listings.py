"""Stores what sacctmgr lists: the account tree, and capacity."""

from collections.abc import Sequence
from datetime import UTC, datetime

from django.db import transaction

from jobs.models import Account, Association, CapacityEvent, Cluster
from jobs.models.accounts import ROOT
from jobs.sources.records import AssociationLine, EventLine

# Slurm's name for each resource, and the column that holds it.
EVENT_COLUMNS = {"cpu": "cores", "gres/gpu": "gpus", "mem": "memory_mib", "node": "nodes", "billing": "billing"}


def store_tree(cluster: Cluster, lines: Sequence[AssociationLine]) -> None:
    """Accounts are never removed: their past usage still counts towards their parents."""
    parents = {line.account: line.parent for line in lines if not line.user}
    accounts = [Account(cluster=cluster, name=name, parent=parent) for name, parent in parents.items()]
    Account.objects.bulk_create(
        accounts, update_conflicts=True, unique_fields=["cluster", "name"], update_fields=["parent"]
    )


@transaction.atomic
def store_associations(cluster: Cluster, lines: Sequence[AssociationLine]) -> None:
    """A listing replaces the one before, so that a deleted association grants nothing. One with no root is partial."""
    store_tree(cluster, lines)
    accounts = {line.account for line in lines}
    (cluster.associations.all() if ROOT in accounts else cluster.associations.filter(account__in=accounts)).delete()
    Association.objects.bulk_create(
        (
            Association(cluster=cluster, account=line.account, user=line.user, queue=line.queue, limits=line.limits)
            for line in lines
            if not line.deleted
        ),
        ignore_conflicts=True,
    )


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
            same.filter(start__lt=event.end, end__gt=event.start).exclude(start=event.start).delete()
    # An older listing never reopens an event that has ended.
    CapacityEvent.objects.bulk_create([event for event in events.values() if not event.end], ignore_conflicts=True)
    CapacityEvent.objects.bulk_create(
        [event for event in events.values() if event.end],
        update_conflicts=True,
        unique_fields=["cluster", "kind", "name", "start"],
        update_fields=["end", "node_list", *EVENT_COLUMNS.values()],
    )
