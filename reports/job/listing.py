"""The entries of the job list, a page at a time, and its totals. These are worked out afresh."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Q, QuerySet, Sum

from jobs.models import Cluster, Job
from jobs.models.compiled_once import Limit, compiled_once
from jobs.models.job_filters import HAS_FAILED
from reports.job.filters import Selection
from reports.job.folds import FAMILIES, IS_NO_TASK, Fold
from reports.job.ordering import EVERY_SORT, Place, Sort
from reports.job.rows import ROW_COLUMNS, JobRow, row_of

PAGE_SIZE = 50
# A page sorts, folds and adds up this many runs afresh. More are prepared.
MANY_RUNS = 10_000
_ROWS_FETCHED_AT_ONCE = 2000


@dataclass(frozen=True)
class ListEntry:
    """A row of the list: the run with the primary key `place.tie`, or the fold it stands for."""

    place: Place
    fold: Fold | None = None


@compiled_once
def _places(runs: Q, sort: Sort, after: Place | None, limit: Limit) -> QuerySet[Any, Any]:
    # It is faster to sort narrow rows, and afterwards fetch the few that are shown.
    return sort.runs(Job.objects.filter(runs), after).values_list("key", "tie")[: limit.rows]


def run_entries(runs: Q, sort: Sort, after: Place | None, count: int) -> list[ListEntry]:
    return [ListEntry(Place(key, tie)) for key, tie in _places(runs, sort, after, Limit(count))]


def folded_entries(runs: Q, sort: Sort, after: Place | None, count: int) -> list[ListEntry]:
    places = _places_of_plain_runs(runs, sort, after, count)
    near = None
    if sort.is_by_time and len(places) == count:
        near = _between(sort, after, last=places[-1])
    names_by_family = {family: family.names(runs, sort, after, count, near) for family in FAMILIES}
    for names in names_by_family.values():
        places += names.keys()
    places = sorted(places, key=sort.rank)[:count]

    folds: dict[int, Fold] = {}
    for family, names in names_by_family.items():
        folds |= family.folds(runs, {names[place] for place in places if place in names})
    return [_entry(place, folds.get(place.tie)) for place in places]


def first_entries_in_every_order(runs: Q, count: int) -> dict[Sort, list[ListEntry]]:
    """Return what `folded_entries` would for each order, but sum the folds up only once."""
    folds: dict[int, Fold] = {}
    for family in FAMILIES:
        folds |= family.all_folds(runs)
    first_entries = {}
    for sort in EVERY_SORT:
        places = _places_of_plain_runs(runs, sort, after=None, count=count)
        places += [Place(fold.key(sort), tie) for tie, fold in folds.items()]
        places = sorted(places, key=sort.rank)[:count]
        first_entries[sort] = [_entry(place, folds.get(place.tie)) for place in places]
    return first_entries


def _places_of_plain_runs(runs: Q, sort: Sort, after: Place | None, count: int) -> list[Place]:
    return [entry.place for entry in run_entries(runs & IS_NO_TASK, sort, after, count)]


def _entry(place: Place, fold: Fold | None) -> ListEntry:
    """A lone task is shown as itself."""
    if fold and fold.runs > 1:
        return ListEntry(place, fold)
    return ListEntry(place)


def _between(sort: Sort, after: Place | None, last: Place) -> Q:
    """Return the times that a page spans. Only a fold with a run in them can be on the page."""
    if after and after.key:
        return Q(until__range=sorted([after.key, last.key or 0]))
    if sort.descending:
        return Q(until__gte=last.key)
    return Q(until__lte=last.key)


@dataclass(frozen=True)
class ListTotals:
    runs: int
    failed: int
    charge_micro_su: int | None
    unused_micro_su: int | None

    def __add__(self, other: "ListTotals") -> "ListTotals":
        return ListTotals(
            runs=self.runs + other.runs,
            failed=self.failed + other.failed,
            charge_micro_su=_sum_of_known(self.charge_micro_su, other.charge_micro_su),
            unused_micro_su=_sum_of_known(self.unused_micro_su, other.unused_micro_su),
        )


def _sum_of_known(*amounts: int | None) -> int | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if known else None


def totals_of(runs: QuerySet[Job]) -> ListTotals:
    sums = runs.aggregate(
        runs=Count("*"),
        failed=Count("pk", filter=HAS_FAILED),
        charge=Sum("charge_micro_su"),
        unused=Sum("unused_micro_su"),
    )
    return ListTotals(
        runs=sums["runs"],
        failed=sums["failed"],
        charge_micro_su=sums["charge"],
        unused_micro_su=sums["unused"],
    )


@dataclass(frozen=True)
class RowPage:
    rows: list[JobRow]
    next_cursor: str | None


def page_of_rows(selection: Selection, sort: Sort, after: Place | None, size: int) -> RowPage:
    ordered = sort.runs(selection.runs, after)
    found = list(ordered.values_list("key", "tie", *ROW_COLUMNS, named=True)[: size + 1])
    rows = list(_rows(found[:size], selection.clusters))
    if len(found) <= size:
        return RowPage(rows, next_cursor=None)
    last = found[size - 1]
    return RowPage(rows, Place(last.key, last.tie).cursor)


def all_rows(selection: Selection, sort: Sort) -> Iterator[JobRow]:
    found = sort.runs(selection.runs).values_list(*ROW_COLUMNS, named=True)
    return _rows(found.iterator(_ROWS_FETCHED_AT_ONCE), selection.clusters)


def _rows(found: Iterable[Any], clusters: list[Cluster]) -> Iterator[JobRow]:
    by_pk = {cluster.pk: cluster for cluster in clusters}
    for job in found:
        yield row_of(job, by_pk[job.cluster_id])
