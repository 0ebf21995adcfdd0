"""Sums for any period: whole days and months from the stored sums, and the rest from the runs."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import chain
from operator import add, neg
from typing import Any, NamedTuple

from dateutil.relativedelta import relativedelta
from django.db.models import QuerySet, Sum, Value

from jobs.models import Cluster, DailyQueueUsage, DailyUsage, Job, MonthlyUsage, User
from jobs.models.gate import OwnedQuerySet
from jobs.storing.rollups import SUMMED_JOB_COLUMNS, SUMS, sums_between
from reports.coverage.readiness import require_whole_sums
from reports.periods import Period, today
from reports.spans import NearestDays, Span
from reports.usage.totals import Totals

# Picks rows out of any table that has users and accounts.
Narrow = Callable[[OwnedQuerySet[Any]], OwnedQuerySet[Any]]
# The values of the keys that were asked for, and the amounts in the columns that were asked for.
_Part = tuple[tuple[Any, ...], Sequence[int]]

_STEPS = ("day", "month")
_HALF_MONTH_DAYS = 15


def ungated(rows: OwnedQuerySet[Any]) -> OwnedQuerySet[Any]:
    """For totals that carry no names."""
    return rows


def visible_to(viewer: User) -> Narrow:
    return lambda rows: rows.visible_to(viewer)


@dataclass(frozen=True)
class _Read:
    """A range of days in one table of sums."""

    table: type[DailyUsage | MonthlyUsage | DailyQueueUsage]
    first: date
    after_last: date
    is_subtracted: bool = False


class PeriodSums:
    """The sums of some of a cluster's runs in a period. Keep one to ask it several questions."""

    def __init__(self, cluster: Cluster, period: Period, narrow: Narrow = ungated) -> None:
        require_whole_sums(cluster)
        self.cluster = cluster
        self.period = period
        self._narrow = narrow
        self._days = NearestDays(period, cluster)

    def total(self, columns: Sequence[str] = SUMS) -> Totals:
        return Totals.of(self.by_each((), columns).values())

    def by(self, key: str, columns: Sequence[str] = SUMS) -> dict[Any, Totals]:
        return {value: totals for (value,), totals in self.by_each((key,), columns).items()}

    def by_each(
        self,
        keys: Sequence[str],
        columns: Sequence[str] = SUMS,
        users: Collection[str] | None = None,
    ) -> dict[tuple[Any, ...], Totals]:
        """Add up `columns` for each combination of "account", "user" and "wckey" in `keys`.

        The first key may instead be "day" or "month". With `users`, only they are counted.
        """
        is_by_month = "month" in keys
        stored_keys = ["day" if key == "month" else key for key in keys]
        parts = chain(
            self._from_stored_sums(self._reads(keys, users), stored_keys, columns, users),
            self._from_part_days(stored_keys, columns, users),
        )
        found: dict[tuple[Any, ...], Sequence[int]] = {}
        for values, amounts in parts:
            if is_by_month:
                day, *names = values
                values = (day.replace(day=1), *names)
            if values in found:
                amounts = list(map(add, found[values], amounts))
            found[values] = amounts
        return {
            values: Totals(zip(columns, amounts, strict=True))
            for values, amounts in found.items()
            if any(amounts)
        }

    def _reads(self, keys: Sequence[str], users: Collection[str] | None) -> list[_Read]:
        """Choose the smallest tables that can answer."""
        first = self._days.first
        after_last = self._days.after_last
        if first >= after_last:
            return []
        needs_names = self._narrow is not ungated or users is not None or set(keys) - set(_STEPS)
        if not needs_names:
            return [_Read(DailyQueueUsage, first, after_last)]
        if "day" in keys:
            return [_Read(DailyUsage, first, after_last)]
        return _months_and_edges(first, after_last, today([self.cluster]))

    def _from_stored_sums(
        self,
        reads: Sequence[_Read],
        keys: Sequence[str],
        columns: Sequence[str],
        users: Collection[str] | None,
    ) -> Iterator[_Part]:
        if not reads:
            return
        query, *others = [self._query(read, keys, columns, users) for read in reads]
        if others:
            # In one statement, what is added and what is taken away are read at the same moment.
            query = query.union(*others, all=True)
        for *cells, is_subtracted in query:
            amounts = cells[len(keys) :]
            if is_subtracted:
                amounts = list(map(neg, amounts))
            yield tuple(cells[: len(keys)]), amounts

    def _query(
        self,
        read: _Read,
        keys: Sequence[str],
        columns: Sequence[str],
        users: Collection[str] | None,
    ) -> QuerySet[Any]:
        stored: Any = read.table.objects.all()
        rows = self._narrow(stored).filter(
            cluster=self.cluster, day__gte=read.first, day__lt=read.after_last
        )
        if users is not None:
            rows = rows.filter(user__in=users)
        summed = {f"sum_{column}": Sum(column) for column in columns}
        grouped: QuerySet[Any, Any] = rows.values(*keys or ["cluster"]).annotate(
            **summed, is_subtracted=Value(read.is_subtracted)
        )
        return grouped.values_list(*keys, *summed, "is_subtracted")

    def _from_part_days(
        self, keys: Sequence[str], columns: Sequence[str], users: Collection[str] | None
    ) -> Iterator[_Part]:
        places = [SUMS.index(column) for column in columns]
        for owner, amounts in self._part_day_sums.items():
            if users is None or owner.user in users:
                values = tuple(getattr(owner, key) for key in keys)
                yield values, [amounts[place] for place in places]

    @cached_property
    def _part_day_sums(self) -> dict["_DayAndOwner", list[int]]:
        """Reading runs is the slow part, so it is done once, for every column and key."""
        amounts_of_runs: dict[_DayAndOwner, list[Iterable[int]]] = defaultdict(list)
        for span in self._days.added:
            for owner, amounts in self._runs_between(span):
                amounts_of_runs[owner].append(amounts)
        for span in self._days.subtracted:
            for owner, amounts in self._runs_between(span):
                amounts_of_runs[owner].append(map(neg, amounts))
        return {
            owner: [sum(column) for column in zip(*amounts, strict=True)]
            for owner, amounts in amounts_of_runs.items()
        }

    def _runs_between(self, span: Span) -> Iterator[tuple["_DayAndOwner", Sequence[int]]]:
        day = span.first_day(self.cluster)
        runs = self._narrow(Job.objects.overlapping(span.since, span.before))
        rows = runs.filter(cluster=self.cluster).values_list(*SUMMED_JOB_COLUMNS, named=True)
        for run in rows.iterator():
            owner = _DayAndOwner(day, run.account, run.user, run.wckey)
            yield owner, sums_between(run, span.since, span.before)


class _DayAndOwner(NamedTuple):
    day: date
    account: str
    user: str
    wckey: str


def _months_and_edges(first: date, after_last: date, today: date) -> list[_Read]:
    """Read whole months where they save rows.

    3 October to 29 November is October and November, less 1 and 2 October and 30 November.
    """
    first_month = _nearest_first_of_month(first, today)
    after_last_month = _nearest_first_of_month(after_last, today)
    if first_month >= after_last_month or (after_last - first).days <= _HALF_MONTH_DAYS:
        return [_Read(DailyUsage, first, after_last)]

    reads = [_Read(MonthlyUsage, first_month, after_last_month)]
    if first < first_month:
        reads.append(_Read(DailyUsage, first, first_month))
    if first > first_month:
        reads.append(_Read(DailyUsage, first_month, first, is_subtracted=True))
    if after_last > after_last_month:
        reads.append(_Read(DailyUsage, after_last_month, after_last))
    if after_last < after_last_month:
        reads.append(_Read(DailyUsage, after_last, after_last_month, is_subtracted=True))
    return reads


def _nearest_first_of_month(day: date, today: date) -> date:
    # Days after today have no rows, so taking them away costs nothing.
    if day.day > _HALF_MONTH_DAYS or day > today:
        return day + relativedelta(months=1, day=1)
    return day.replace(day=1)
