"""Changes to a table of sums, gathered in memory and then written at once."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, time
from functools import cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from jobs.figures.run_figures import Figures
from jobs.models import Cluster
from jobs.sources.records import Run
from jobs.storing import sql

_FIRST_OF_1970 = date(1970, 1, 1).toordinal()


class Change(NamedTuple):
    """A run that now counts (`sign` is 1), or a version of it that no longer does (-1)."""

    run: Run
    figures: Figures
    sign: int


class Day(NamedTuple):
    """A day in some zone. `number` is the date's ordinal, and `month` the first of its month."""

    number: int
    date: str
    month: str
    since: int
    before: int


@cache
def day_numbered(number: int, zone: ZoneInfo) -> Day:
    day = date.fromordinal(number)
    next_day = date.fromordinal(number + 1)
    return Day(
        number=number,
        date=day.isoformat(),
        month=day.replace(day=1).isoformat(),
        since=int(datetime.combine(day, time(), zone).timestamp()),
        before=int(datetime.combine(next_day, time(), zone).timestamp()),
    )


def day_at(moment: int, zone: ZoneInfo) -> Day:
    """Start from the day in UTC, which is at most one day out."""
    day = day_numbered(_FIRST_OF_1970 + moment // 86400, zone)
    while moment < day.since:
        day = day_numbered(day.number - 1, zone)
    while moment >= day.before:
        day = day_numbered(day.number + 1, zone)
    return day


def added_up(parts: Sequence[Sequence[int]]) -> Sequence[int]:
    if len(parts) == 1:
        return parts[0]
    return list(map(sum, zip(*parts, strict=True)))


class Tally:
    """One cluster's changes to one table. The first of `keys` is the day, or the hour."""

    def __init__(
        self, cluster: Cluster, model: sql.Table, keys: Sequence[str], sums: Sequence[str]
    ) -> None:
        self._cluster = cluster
        self._model = model
        self._keys = keys
        self._sums = sums
        self._parts: dict[tuple[Any, ...], list[Sequence[int]]] = defaultdict(list)

    def add(self, key: tuple[Any, ...], amounts: Sequence[int], sign: int = 1) -> None:
        if sign < 0:
            amounts = [-amount for amount in amounts]
        self._parts[key].append(amounts)

    def write(self) -> None:
        cluster_id = self._cluster.pk
        rows = []
        times_lowered = set()
        for key, parts in self._parts.items():
            amounts = added_up(parts)
            if any(amounts):
                rows.append((cluster_id, *key, *amounts))
            if min(amounts) < 0:
                times_lowered.add(key[0])
        sql.add_up(self._model, ["cluster_id", *self._keys], self._sums, rows)
        if times_lowered:
            self._delete_empty_rows(times_lowered)

    def _delete_empty_rows(self, times: set[Any]) -> None:
        """Leave no row of zeros, as a rebuild would make none."""
        rows = self._model._default_manager.filter(cluster=self._cluster)
        at_those_times = rows.filter(**{f"{self._keys[0]}__in": times})
        at_those_times.filter(**dict.fromkeys(self._sums, 0)).delete()
