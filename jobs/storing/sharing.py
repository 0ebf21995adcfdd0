"""Gives each run its share of its nodes' meters, in whatever order the runs were stored."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from itertools import starmap

from django.db.models import Max, Min, Q, QuerySet

from jobs.figures.node_shares import Meters, Placed, nodes_in
from jobs.models import Cluster, Job
from jobs.storing import table
from jobs.storing.node_changes import metered_runs

# The database sorts this many and their neighbours in memory.
_RUNS_AT_ONCE = 300_000
# Databases limit the values in one query.
_MOST_NODES_NAMED = 2000
_PLACED_COLUMNS = [column.name for column in fields(Placed)]


def share_meters(cluster: Cluster) -> None:
    """Work through the changes that `note_node_changes` left."""
    changes = list(cluster.node_changes.order_by("pk"))
    if not changes:
        return
    since = min(change.since for change in changes)
    before = max(change.before for change in changes)
    nodes = {node for change in changes for node in change.nodes}
    newer_changes = cluster.node_changes.filter(pk__gt=changes[-1].pk)
    changes_in_hand = cluster.node_changes.filter(pk__lte=changes[-1].pk)

    while until := _end_of_part(cluster, since, before):
        shares = _changed_shares(cluster, nodes, since, until, before)
        for pks in table.in_parts(sorted(shares)):
            with table.locked(cluster) as current:
                # Whoever has stored runs since these were read does all of the work again.
                if newer_changes.exists() or not changes_in_hand.exists():
                    return
                _store(current, pks, shares)
        since = until
    changes_in_hand.delete()


def _end_of_part(cluster: Cluster, since: int, before: int) -> int | None:
    """Return when the last ends, of as many runs as are worked on at once."""
    runs = metered_runs(cluster).filter(until__gt=since, start__lt=before)
    earliest = runs.order_by("until").values("until")[:_RUNS_AT_ONCE]
    until: int | None = earliest.aggregate(last=Max("until"))["last"]
    return until


def _changed_shares(
    cluster: Cluster, nodes: set[str], since: int, until: int, before: int
) -> dict[int, float]:
    """Look at the runs on these nodes that start before `before`, and end in this part of time."""
    in_part = metered_runs(cluster).filter(until__gt=since, until__lte=until, start__lt=before)
    by_node_list = _perhaps_on(nodes, in_part).values_list("node_list").order_by()
    first_starts = {
        node_list: start
        for node_list, start in by_node_list.annotate(Min("start"))
        if not nodes.isdisjoint(nodes_in(node_list))
    }
    if not first_starts:
        return {}

    their_nodes = {node for node_list in first_starts for node in nodes_in(node_list)}
    meanwhile = cluster.jobs.filter(until__gt=min(first_starts.values()), start__lt=until)
    changed = {}
    for run, share in Meters().shares(_in_order_of_start(their_nodes, meanwhile), until):
        if share == run.node_share or run.node_list not in first_starts:
            continue
        # Any other run may have neighbours that were not read.
        if run.until > since and first_starts[run.node_list] <= run.start < before:
            changed[run.pk] = share
    return changed


def _in_order_of_start(nodes: set[str], runs: QuerySet[Job]) -> Iterator[Placed]:
    rows = _perhaps_on(nodes, runs).order_by("start").values_list(*_PLACED_COLUMNS)
    for run in starmap(Placed, rows.iterator()):
        if run.until > run.start and not nodes.isdisjoint(nodes_in(run.node_list)):
            yield run


def _perhaps_on(nodes: set[str], runs: QuerySet[Job]) -> QuerySet[Job]:
    if len(nodes) > _MOST_NODES_NAMED:
        return runs
    return runs.filter(Q(node_list__in=nodes) | ~Q(nodes=1))


def _store(cluster: Cluster, pks: Sequence[int], shares: dict[int, float]) -> None:
    batch = table.Batch(cluster)
    for stored in table.stored_with_pks(pks):
        run = table.copy_of(stored.run)
        run.node_share = shares[stored.pk]
        batch.update(stored, run)
    batch.write()
