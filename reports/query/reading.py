"""Reads the sums of one question, from rollups or from the runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from operator import neg
from typing import Any

from dateutil.relativedelta import relativedelta
from django.db.models import F, Max, Q, QuerySet, TextField, Value
from django.db.models.functions import Cast, Left

from jobs.models import Cluster, Job
from jobs.models.compiled_once import compiled_once
from jobs.models.rollups import Rollup, dimensions_summed_with
from jobs.sums.amounts import Amount
from jobs.sums.compiled import stored_sum_of
from jobs.sums.dimensions import Dimension
from jobs.sums.summing import Names, RunSums
from jobs.sums.time_steps import TimeStep
from reports.periods import day_of, today
from reports.spans import Span

# The step's first day, if a step was asked for, and each dimension's value; and then the sums.
Part = tuple[Names, Sequence[int]]
PartDays = dict[tuple[tuple[Amount, ...], Span], RunSums]

_HALF_DAY_SECONDS = 12 * 3600
_HALF_MONTH_DAYS = 15
# As 2026-03. On SQLite, Django's own TruncMonth would call Python for every row.
_MONTH_OF_ROW = Left(Cast("day", TextField()), 7)


@dataclass(frozen=True)
class _Days:
    """A range of days in one rollup."""

    rollup: type[Rollup]
    first: date
    after_last: date
    is_subtracted: bool = False

    @property
    def condition(self) -> Q:
        return Q(day__gte=self.first, day__lt=self.after_last)


@dataclass(frozen=True)
class Reading:
    cluster: Cluster
    step: TimeStep | None
    dimensions: Sequence[Dimension]
    amounts: Sequence[Amount]
    # Picks the question's rows out of a rollup or out of the runs.
    where: Q
    # Parts of days that were read under the same `where`, as a page asks several questions.
    part_days: PartDays

    def from_runs(self, span: Span) -> Iterator[Part]:
        edges = [span.since, span.before]
        if self.step:
            # A period with an open end reaches centuries past the last run.
            latest = Job.objects.aggregate(latest=Max("until", default=0))["latest"]
            last_start = min(latest + 1, span.before)
            edges[1:1] = self.step.starts_between(span.since, last_start, self.cluster.zone)
        run_sums = RunSums(self.dimensions, self.amounts, edges)
        run_sums.add(Job.objects.filter(self.where))
        return self._parts_of(run_sums)

    def from_rollups(self, rollups: Sequence[type[Rollup]], span: Span) -> Iterator[Part]:
        """Read whole days up to the nearest midnights, and make up the difference from the runs.

        From 05:00 on Monday is all of Monday, less its first five hours. `rollups` is a daily one,
        or a monthly one and then a daily one.
        """
        first = day_of(span.since + _HALF_DAY_SECONDS, self.cluster)
        after_last = day_of(span.before + _HALF_DAY_SECONDS, self.cluster)
        if first >= after_last:
            yield from self.from_runs(span)
            return

        yield from self._from_whole_days(rollups, first, after_last)
        days = Span.of_days(first, after_last, self.cluster)
        for missing in (Span(span.since, days.since), Span(days.before, span.before)):
            yield from self._from_part_day(rollups[-1], missing, sign=1)
        for extra in (Span(days.since, span.since), Span(span.before, days.before)):
            yield from self._from_part_day(rollups[-1], extra, sign=-1)

    def _from_part_day(self, rollup: type[Rollup], span: Span, sign: int) -> Iterator[Part]:
        """Sum the runs for all that the rollup and its like could be asked, and keep that."""
        if not span.seconds:
            return
        key = (rollup.amounts, span)
        if key not in self.part_days:
            edges = [span.since, span.before]
            self.part_days[key] = RunSums(dimensions_summed_with(rollup), rollup.amounts, edges)
            self.part_days[key].add(Job.objects.filter(self.where))
        places = [rollup.amounts.index(amount) for amount in self.amounts]
        for names, sums in self._parts_of(self.part_days[key]):
            yield names, [sign * sums[place] for place in places]

    def _parts_of(self, run_sums: RunSums) -> Iterator[Part]:
        for step_start, names, sums in run_sums.by_step(self.dimensions):
            if self.step:
                names = (_first_day_at(self.step, step_start, self.cluster.zone), *names)
            yield names, sums

    def _from_whole_days(
        self, rollups: Sequence[type[Rollup]], first: date, after_last: date
    ) -> Iterator[Part]:
        ranges = [_Days(rollups[-1], first, after_last)]
        if len(rollups) > 1:
            ranges = _months_and_edges(ranges[0], rollups[0], today([self.cluster]))
        parts = [(days.rollup, self.where & days.condition, days.is_subtracted) for days in ranges]

        count = len(self.dimensions)
        for is_subtracted, time, *cells in _sums(parts, self.step, self.dimensions, self.amounts):
            names = tuple(cells[:count])
            sums = cells[count:]
            if self.step:
                names = (_first_day(self.step, time), *names)
            if is_subtracted:
                sums = list(map(neg, sums))
            yield names, sums


@compiled_once
def _sums(
    parts: list[tuple[type[Rollup], Q, bool]],
    step: TimeStep | None,
    dimensions: Sequence[Dimension],
    amounts: Sequence[Amount],
) -> QuerySet[Any, Any]:
    """In one statement, what is added and what is taken away are read at the same moment."""
    names = [dimension.name for dimension in dimensions]
    queries: list[QuerySet[Any, Any]] = []
    for rollup, condition, is_subtracted in parts:
        sums = {f"sum_{each.column}": stored_sum_of(each, rollup) for each in amounts}
        groups = rollup.objects.filter(condition).values(*names, time=_time_of_row(step))
        summed = groups.annotate(**sums, is_subtracted=Value(is_subtracted))
        queries.append(summed.values_list("is_subtracted", "time", *names, *sums))
    first, *others = queries
    return first.union(*others, all=True)


def _time_of_row(step: TimeStep | None) -> Any:
    if step is None:
        # It is the same in every row, and gives a total without dimensions its one group.
        return F("cluster")
    if step.is_whole_months:
        return _MONTH_OF_ROW
    return F("day")


_first_day_at = lru_cache(maxsize=4096)(TimeStep.first_day_at)


@lru_cache(maxsize=4096)
def _first_day(step: TimeStep, time: date | str) -> date:
    if isinstance(time, str):
        time = date.fromisoformat(f"{time}-01")
    return step.first_day(time)


def _months_and_edges(days: _Days, monthly: type[Rollup], today: date) -> list[_Days]:
    """Read whole months where they save rows.

    3 October to 29 November is October and November, less 1 and 2 October and 30 November.
    """
    daily, first, after_last = days.rollup, days.first, days.after_last
    first_month = _nearest_first_of_month(first, today)
    after_last_month = _nearest_first_of_month(after_last, today)
    if first_month >= after_last_month or (after_last - first).days <= _HALF_MONTH_DAYS:
        return [days]

    ranges = [_Days(monthly, first_month, after_last_month)]
    if first < first_month:
        ranges.append(_Days(daily, first, first_month))
    if first > first_month:
        ranges.append(_Days(daily, first_month, first, is_subtracted=True))
    if after_last > after_last_month:
        ranges.append(_Days(daily, after_last_month, after_last))
    if after_last < after_last_month:
        ranges.append(_Days(daily, after_last, after_last_month, is_subtracted=True))
    return ranges


def _nearest_first_of_month(day: date, today: date) -> date:
    # Days after today have no rows, so taking them away costs nothing.
    if day.day > _HALF_MONTH_DAYS or day > today:
        return day + relativedelta(months=1, day=1)
    return day.replace(day=1)
