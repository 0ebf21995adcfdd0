"""Lists the recent runs that have each name, size, queue and so on, day by day.

A search for something rare would otherwise read every run in its period. The periodic work keeps
the catalogue, so it costs a load nothing. It holds everyone's runs and only names candidates, which
must still pass the gate and the filter.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import F, Q, QuerySet

from jobs.models import Cluster, Job
from reports.models.prepared import CatalogueEntry, Preparation
from reports.periods import DEFAULT_PRESET, Period, today
from reports.prepared import preparations
from reports.prepared.renewal import Renewal, earliest_missed_end

# A value that more runs than this have is not rare, and a list soon finds a page of them.
MOST_CANDIDATES = 5000
NAME_COLUMNS = ("name", "workload", "comment")
_TEXT_COLUMNS = (
    *("queue", "qos", "wckey", "gpu_type", "program"),
    *("state", "outcome", "cause_of_death", "node_list"),
)
_NUMBER_COLUMNS = (
    *("nodes", "cores", "gpus", "memory_requested_bytes", "time_limit_seconds"),
    *("exit_code", "exit_signal"),
)
# Each of these has few values in a day, unlike a measured figure.
_COLUMNS = (*_TEXT_COLUMNS, *_NUMBER_COLUMNS)
# A condition knows these columns by the same names.
VARIABLES = frozenset(_COLUMNS) - {"node_list"}

_CATALOGUE = "catalogue of runs"
_NAMES = "names"
_DAY_SECONDS = 86400
# A pipeline names each task differently, so names share an entry until it has this many runs.
_FEWEST_RUNS_OF_NAMES = 16
# SQLite limits the depth of a condition.
_MOST_PARTS_SOUGHT = 10
_ENTRIES_AT_ONCE = 500

Entries = QuerySet[CatalogueEntry]
# It keeps those entries that hold every run which passes some filter.
Clue = Callable[[Entries], Entries]


def entries_of(column: str, entries: Entries) -> Entries:
    """Return one column's entries, which then take any filter on that column of runs."""
    value = F("number") if column in _NUMBER_COLUMNS else F("text")
    return entries.filter(column=column).annotate(**{column: value})


def meeting(column: str, condition: Q) -> Clue:
    return lambda entries: entries_of(column, entries).filter(condition)


def named_like(pattern: str) -> Clue:
    """A * stands for any text."""
    parts = [Q(text__contains=part) for part in pattern.upper().split("*")[:_MOST_PARTS_SOUGHT]]
    return lambda entries: entries.filter(*parts, column=_NAMES)


@dataclass(frozen=True)
class Candidates:
    """Every run that the clue leads to is among `pks`, or ends at `changed_since` or later."""

    pks: set[int]
    changed_since: int | None


def candidates(clusters: list[Cluster], period: Period, clues: list[Clue]) -> Candidates | None:
    """Follow the first clue that leads to few runs. Return None if the catalogue cannot help."""
    catalogues = []
    in_period = Q(pk__in=[])
    for cluster in clusters:
        since, _ = period.bounds(cluster.zone)
        catalogue = _usable(cluster)
        if catalogue is None or since < catalogue.since:
            return None
        catalogues.append(catalogue)
        in_period |= Q(preparation=catalogue, day__gte=since // _DAY_SECONDS)

    for clue in clues:
        pks = _few_runs_in(clue(CatalogueEntry.objects.filter(in_period)))
        if pks is None:
            continue
        found = Candidates(pks, changed_since=earliest_missed_end(catalogues))
        # One that went stale meanwhile may have lost its entries, or the revisions that it missed.
        if catalogues == [_usable(cluster) for cluster in clusters]:
            return found
    return None


def _few_runs_in(entries: Entries) -> set[int] | None:
    pks: set[int] = set()
    for run_pks in entries.values_list("run_pks", flat=True).iterator(_ENTRIES_AT_ONCE):
        if run_pks is None:
            return None
        pks.update(run_pks)
        if len(pks) > MOST_CANDIDATES:
            return None
    return pks


def _recent_period(cluster: Cluster) -> Period:
    return Period.named(DEFAULT_PRESET, today([cluster]))


def _usable(cluster: Cluster) -> Preparation | None:
    return preparations.usable(_CATALOGUE, cluster, _recent_period(cluster))


def prepare_catalogue(cluster: Cluster) -> None:
    """The first round of a day lists every run. Later ones take only the days that have changed."""
    # A rebuild leaves no revision for the runs that it has yet to reach.
    if cluster.rollups_are_stale:
        return
    renewal = Renewal(cluster)
    catalogue = _usable(cluster)
    if catalogue is None:
        catalogue = preparations.begin(_CATALOGUE, cluster, _recent_period(cluster))
        _list_days(cluster, catalogue, since=catalogue.since)
        preparations.complete(catalogue)
        return
    changed_since = earliest_missed_end([catalogue])
    if changed_since is not None:
        _list_days(cluster, catalogue, since=max(changed_since, catalogue.since))
    renewal.finish([catalogue])


def _list_days(cluster: Cluster, catalogue: Preparation, since: int) -> None:
    """A run is listed under the day of its end, in UTC."""
    day = since // _DAY_SECONDS
    ends = cluster.jobs.order_by("until").values_list("until", flat=True)
    while (next_end := ends.filter(until__gte=day * _DAY_SECONDS).first()) is not None:
        day = next_end // _DAY_SECONDS
        runs = cluster.jobs.filter(until__gte=next_end, until__lt=(day + 1) * _DAY_SECONDS)
        entries = list(_entries(runs, catalogue, day))
        with transaction.atomic():
            CatalogueEntry.objects.filter(preparation=catalogue, day=day).delete()
            CatalogueEntry.objects.bulk_create(entries, _ENTRIES_AT_ONCE)
        day += 1


def _entries(runs: QuerySet[Job], catalogue: Preparation, day: int) -> Iterator[CatalogueEntry]:
    columns = (*NAME_COLUMNS, *_COLUMNS)
    pks_by_value: dict[str, dict[Any, list[int]]] = {name: defaultdict(list) for name in columns}
    for pk, *values in runs.values_list("pk", *columns).iterator():
        for pks_of_column, value in zip(pks_by_value.values(), values, strict=True):
            pks_of_column[value].append(pk)

    entry = partial(CatalogueEntry, preparation=catalogue, day=day)
    for column in _TEXT_COLUMNS:
        for text, pks in pks_by_value[column].items():
            yield entry(column=column, text=text, run_pks=_if_few(pks))
    for column in _NUMBER_COLUMNS:
        for number, pks in pks_by_value[column].items():
            yield entry(column=column, number=number, run_pks=_if_few(pks))
    for column in NAME_COLUMNS:
        for names, pks in _names_in_bunches(pks_by_value[column]):
            # The databases differ in the letters whose case they ignore, and this covers both.
            yield entry(column=_NAMES, text="\n".join(names).upper(), run_pks=_if_few(pks))


def _names_in_bunches(pks_by_name: dict[str, list[int]]) -> Iterator[tuple[list[str], list[int]]]:
    """Neighbours in the alphabet tend to be found together. A common name is kept by itself."""
    names: list[str] = []
    pks: list[int] = []
    for name, its_pks in sorted(pks_by_name.items()):
        if len(its_pks) >= _FEWEST_RUNS_OF_NAMES:
            yield [name], its_pks
            continue
        names.append(name)
        pks += its_pks
        if len(pks) >= _FEWEST_RUNS_OF_NAMES:
            yield names, pks
            names, pks = [], []
    if names:
        yield names, pks


def _if_few(pks: list[int]) -> list[int] | None:
    if len(pks) > MOST_CANDIDATES:
        return None
    return pks
