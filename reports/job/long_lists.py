"""The first pages and the totals of very long lists, prepared in the periodic work.

Sorting, folding and adding up all have to read every run in a list. A list gets long when it is
everyone's, or that of a person with very many tasks, so those are the lists that are prepared.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import Count, Q

from jobs.models import Cluster, Job
from jobs.models.job_filters import is_in_period
from reports.job.filters import Selection
from reports.job.listing import (
    MANY_RUNS,
    PAGE_SIZE,
    ListEntry,
    ListTotals,
    first_entries_in_every_order,
    totals_of,
)
from reports.job.ordering import Sort
from reports.periods import Period
from reports.prepared.answers import Answer, Question

EVERYONE = ""


@dataclass(frozen=True)
class LongList:
    """One cluster's part of a list, in one order."""

    totals: ListTotals
    # None for an order that is quick to work out afresh.
    first_entries: list[ListEntry] | None


_LONG_LISTS = Question("long lists", LongList)


def prepare_long_lists(cluster: Cluster, period: Period) -> int:
    """Return how many lists were long enough to prepare."""
    with _LONG_LISTS.preparing(cluster, period) as draft:
        runs_of_lists = _runs_of_long_lists(cluster, period)
        for login, runs in runs_of_lists.items():
            for sort, long_list in _in_every_order(runs):
                draft.add(long_list, user=login, key=str(sort))
    return len(runs_of_lists)


def _runs_of_long_lists(cluster: Cluster, period: Period) -> dict[str, Q]:
    runs = is_in_period(period, [cluster])
    counts_by_login = dict(Job.objects.filter(runs).values_list("user").annotate(runs=Count("*")))
    runs_of_lists = {
        login: runs & Q(user=login)
        for login, count in counts_by_login.items()
        if login and count > MANY_RUNS
    }
    if sum(counts_by_login.values()) > MANY_RUNS:
        runs_of_lists[EVERYONE] = runs
    return runs_of_lists


def _in_every_order(runs: Q) -> Iterator[tuple[Sort, LongList]]:
    totals = totals_of(Job.objects.filter(runs))
    for sort, entries in first_entries_in_every_order(runs, count=PAGE_SIZE + 1).items():
        # An index gives the order by time, unless it has to pass over very many tasks.
        tasks = sum(entry.fold.runs for entry in entries if entry.fold)
        if sort.is_by_time and tasks <= MANY_RUNS:
            yield sort, LongList(totals, first_entries=None)
        else:
            yield sort, LongList(totals, entries)


def prepared_list(selection: Selection, cluster: Cluster, sort: Sort) -> Answer[LongList] | None:
    """Return what was prepared for the selection's runs on one cluster, if anything was."""
    login = _whose_list(selection, cluster)
    if login is None:
        return None
    viewer = selection.viewer
    return _LONG_LISTS.answer(viewer, cluster, selection.period, user=login, key=str(sort))


def _whose_list(selection: Selection, cluster: Cluster) -> str | None:
    """Return a login or EVERYONE if the viewer would see exactly their runs, and otherwise None."""
    filters = selection.filters
    if filters.keys() - {"user", "mine"}:
        return None
    viewer = selection.viewer
    wanted_login: str = filters.get("user", EVERYONE)
    if viewer.sees_everything and "mine" not in filters:
        return wanted_login
    own_login = viewer.access.logins.get(cluster.pk)
    if wanted_login:
        return own_login if wanted_login == own_login else None
    if "mine" in filters or cluster.pk not in viewer.access.led_accounts:
        return own_login
    return None
