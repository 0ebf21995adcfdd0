"""Gives each run its share of its nodes' meters, in whatever order the runs were stored.

This follows a whole load and not each batch, because a long run lies beside many batches.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from statistics import fmean
from typing import NamedTuple

from django.db.models import Q, QuerySet

from jobs.figures.node_shares import Stay, shares_of_node
from jobs.models import Cluster, Job
from jobs.sources.records import Run
from jobs.storing import table
from jobs.storing.node_changes import metered_runs, nodes_in

# Twice as many would take a load past 250 MB.
_RUNS_AT_ONCE = 50_000
# Databases limit the values in one query.
_MOST_NODES_NAMED = 2000
_SHARE_DIGITS = 9
# A smaller batch is likely to lack its runs' neighbours, and is quick to write again.
_LARGE_BATCH_RUNS = 1000


class _Placed(NamedTuple):
    pk: int
    start: int
    until: int
    node_list: str
    cores: int | None
    accounted_joules: int | None
    node_share: float | None


def with_first_shares(runs: Sequence[Run]) -> list[Run]:
    """Share the meters within a large batch of new runs, so that most are written only once.

    `share_meters` then corrects those that have neighbours outside the batch.
    """
    shared = list(runs)
    if len(runs) < _LARGE_BATCH_RUNS or not any(run.accounted_joules for run in runs):
        return shared
    placed = (
        _Placed(place, run.start, run.until, run.node_list, run.cores, run.accounted_joules, None)
        for place, run in enumerate(runs)
        if run.start and run.until > run.start and nodes_in(run.node_list)
    )
    for place, share in _shares_among(placed).items():
        shared[place] = table.copy_of(runs[place])
        shared[place].node_share = share
    return shared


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

    while True:
        runs = _earliest_to_end(metered_runs(cluster), nodes, since, before)
        if not runs:
            break
        shares = _changed_shares(cluster, runs)
        pks = list(shares)
        for first in range(0, len(pks), table.BATCH_RUNS):
            with table.locked(cluster) as current:
                # Whoever has stored runs since these were read does all of the work again.
                if newer_changes.exists() or not changes_in_hand.exists():
                    return
                _store(current, pks[first : first + table.BATCH_RUNS], shares)
        since = runs[-1].until
    changes_in_hand.delete()


def _earliest_to_end(
    runs: QuerySet[Job], nodes: set[str], since: int, before: int
) -> list[_Placed]:
    """Return as many as are worked on at once, and then the rest that end in the same second."""
    found = _overlapping(runs.order_by("until"), nodes, since, before)
    earliest = list(islice(found, _RUNS_AT_ONCE))
    for run in found:
        if run.until > earliest[-1].until:
            break
        earliest.append(run)
    return earliest


def _overlapping(
    runs: QuerySet[Job], nodes: set[str], since: int, before: int
) -> Iterator[_Placed]:
    runs = runs.filter(until__gt=since, start__lt=before)
    if len(nodes) <= _MOST_NODES_NAMED:
        runs = runs.filter(Q(node_list__in=nodes) | ~Q(nodes=1))
    for row in runs.values_list(*_Placed._fields).iterator():
        run = _Placed._make(row)
        if run.until > run.start and not nodes.isdisjoint(nodes_in(run.node_list)):
            yield run


def _changed_shares(cluster: Cluster, runs: Sequence[_Placed]) -> dict[int, float]:
    nodes = {node for run in runs for node in nodes_in(run.node_list)}
    since = min(run.start for run in runs)
    shares = _shares_among(_overlapping(cluster.jobs.order_by(), nodes, since, runs[-1].until))
    # A run may have been removed between the two readings.
    still_there = (run for run in runs if run.pk in shares)
    return {run.pk: shares[run.pk] for run in still_there if shares[run.pk] != run.node_share}


def _shares_among(runs: Iterable[_Placed]) -> dict[int, float]:
    stays_by_node = defaultdict(list)
    for run in runs:
        nodes = nodes_in(run.node_list)
        cores = (run.cores or 1) / len(nodes)
        joules = run.accounted_joules and run.accounted_joules / len(nodes)
        stay = Stay(run.start, run.until, run.pk, cores, joules)
        for node in nodes:
            stays_by_node[node].append(stay)

    on_each_node = defaultdict(list)
    for stays in stays_by_node.values():
        for pk, share in shares_of_node(stays).items():
            on_each_node[pk].append(share)
    return {pk: round(fmean(shares), _SHARE_DIGITS) for pk, shares in on_each_node.items()}


def _store(cluster: Cluster, pks: Sequence[int], shares: dict[int, float]) -> None:
    batch = table.Batch(cluster)
    for stored in table.stored_with_pks(pks):
        run = table.copy_of(stored.run)
        run.node_share = shares[stored.pk]
        batch.update(stored, run)
    batch.write()
