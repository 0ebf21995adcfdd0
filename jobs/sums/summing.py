"""Sums runs by dimensions and by steps of time. It fills the rollups, and answers without them."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from django.db.models import BigIntegerField, Case, F, Func, Min, Model, Q, QuerySet, Value, When
from django.db.models.expressions import RawSQL

from jobs.sums.amounts import Amount, Timing, WholeNumber
from jobs.sums.compiled import sum_of, value_of
from jobs.sums.dimensions import Dimension
from jobs.sums.spreading import (
    PROPORTIONAL_SECONDS,
    QUARTER_HOUR,
    accrued_by,
    quarter_hour_rate,
    spread,
)

# One value for each dimension.
Names = tuple[Any, ...]


class StepStart(Func):
    """The first second of the step that holds a moment. After the last step, that step's end."""

    output_field = BigIntegerField()

    def __init__(self, column: str, edges: Sequence[int]) -> None:
        # Steps of equal length share a case, so a year of days needs five and not 365.
        cases = []
        previous_length = None
        for since, before in pairwise(edges):
            length = before - since
            if length != previous_length:
                start = f"%(expressions)s - (%(expressions)s - {since:d}) %%%% {length:d}"
                cases.append(f"WHEN %(expressions)s >= {since:d} THEN {start}")
            previous_length = length
        cases.append(f"WHEN %(expressions)s >= {edges[-1]:d} THEN {edges[-1]:d}")
        super().__init__(column, template=f"CASE {' '.join(reversed(cases))} END")


class RunSums:
    """The sums of some runs in each of the steps of time that lie between `edges`.

    All edges but the first and the last are midnights. The database adds up the runs that lie
    within one step, and hands over the others one by one, to be spread.
    """

    def __init__(
        self, dimensions: Sequence[Dimension], amounts: Sequence[Amount], edges: Sequence[int]
    ) -> None:
        self._dimensions = dimensions
        self.amounts = amounts
        self._edges = edges
        # Where the amounts of each timing are, among all the amounts.
        self._places: dict[Timing, list[int]] = defaultdict(list)
        for place, amount in enumerate(amounts):
            self._places[amount.timing].append(place)
        self._sums: dict[tuple[int, Names], list[int]] = defaultdict(self._zeros)
        # For very long runs: by how much the amounts per quarter of an hour change, at which step.
        self._rate_changes: dict[Names, dict[int, list[int]]] = {}

    def add(self, runs: QuerySet[Any], sign: int = 1) -> None:
        """With a `sign` of -1, take the runs away."""
        count = len(self._dimensions)
        first_time = count + 1 + len(self.amounts)
        places = range(len(self.amounts))
        for row in self._grouped(runs).iterator():
            names = row[:count]
            step_start = row[count]
            totals = row[count + 1 : first_time]
            if step_start < 0:
                self._add_split_run(names, totals, sign, *row[first_time:])
            elif sign > 0 and (step_start, names) not in self._sums:
                self._sums[step_start, names] = list(totals)
            else:
                _add_to(self._sums[step_start, names], places, totals, sign)

    def by_step(self, dimensions: Sequence[Dimension]) -> Iterator[tuple[int, Names, list[int]]]:
        """Yield a step's first second, the names in some of the dimensions, and sums for them.

        With fewer than all dimensions, the same step and names can come again.
        """
        while self._rate_changes:
            self._turn_rates_into_sums(*self._rate_changes.popitem())
        places = [self._dimensions.index(dimension) for dimension in dimensions]
        for (step_start, names), sums in self._sums.items():
            yield step_start, tuple([names[place] for place in places]), sums

    def _grouped(self, runs: QuerySet[Any]) -> QuerySet[Any]:
        """A run that must be spread has a group of its own, with minus its id for a step."""
        since = self._edges[0]
        before = self._edges[-1]
        step_start: Any = Value(since)
        if len(self._edges) > 2:
            step_start = StepStart("until", self._edges)
        began_in_time = Q(until__lt=before)
        is_split = Q(until__gte=before)
        for column in self._places.keys() - {Timing.AT_THE_END}:
            began_in_time |= Q((f"{column}__lt", before))
            is_split |= Q((f"{column}__lt", step_start))

        in_period = runs.filter(began_in_time, until__gte=since).order_by()
        times = [WholeNumber(Min(column)) for column in self._times_needed()]
        if not times:
            return self._summed(in_period, step_start, times)
        if len(self._edges) > 2:
            step_or_run = Case(
                When(is_split, then=-F("pk")), default=step_start, output_field=BigIntegerField()
            )
            return self._summed(in_period, WholeNumber(step_or_run), times)
        # Without steps there are few groups, which PostgreSQL sees only if the ids are kept apart.
        whole = self._summed(in_period.exclude(is_split), step_start, [Value(0)] * len(times))
        split = self._summed(in_period.filter(is_split), -F("pk"), times)
        return whole.union(split, all=True)

    def _summed(self, runs: QuerySet[Any], step_start: Any, times: list[Any]) -> QuerySet[Any]:
        table: Any = runs.model
        keys = {f"by_{each.name}": value_of(each, table) for each in self._dimensions}
        # This comes last, as SQLite sorts much quicker by a first key that seldom ties.
        keys["step_start"] = step_start
        figures = {f"sum_{amount.column}": sum_of(amount, table) for amount in self.amounts}
        figures |= {f"time_{place}": time for place, time in enumerate(times)}
        groups: QuerySet[Any, Any] = runs.values(**keys).annotate(**figures)
        return groups.values_list(*keys, *figures)

    def _times_needed(self) -> list[str]:
        if Timing.OVER_THE_WAIT in self._places:
            return ["until", "start", "eligible"]
        if Timing.OVER_THE_RUN in self._places:
            return ["until", "start"]
        return []

    def _add_split_run(
        self,
        names: Names,
        totals: Sequence[int],
        sign: int,
        until: int,
        start: int,
        eligible: int = 0,
    ) -> None:
        """A time that the run lacks is 0, and so are its amounts of that timing."""
        for timing, all_places in self._places.items():
            places = [place for place in all_places if totals[place]]
            if not places:
                continue
            timed = [totals[place] for place in places]
            if timing is Timing.OVER_THE_RUN:
                self._spread(names, places, timed, sign, start, until)
            elif timing is Timing.OVER_THE_WAIT:
                self._spread(names, places, timed, sign, eligible, start or until)
            else:
                self._spread(names, places, timed, sign, until, until)

    def _spread(
        self,
        names: Names,
        places: Sequence[int],
        totals: Sequence[int],
        sign: int,
        start: int,
        until: int,
    ) -> None:
        edges = self._edges
        step = bisect_right(edges, start, lo=1) - 1
        stop = bisect_right(edges, until, hi=len(edges) - 1)
        if until - start > PROPORTIONAL_SECONDS:
            # In these steps it adds at a fixed rate.
            steady_stop = bisect_right(edges, until - PROPORTIONAL_SECONDS, hi=stop) - 1
            if step + 1 < steady_stop:
                rates = [quarter_hour_rate(total, until - start) for total in totals]
                changes = self._rate_changes.setdefault(names, defaultdict(self._zeros))
                _add_to(changes[step + 1], places, rates, sign)
                _add_to(changes[steady_stop], places, rates, -sign)
                part = spread(totals, start, until, edges[step], edges[step + 1])
                _add_to(self._sums[edges[step], names], places, part, sign)
                step = steady_stop

        so_far = accrued_by(totals, start, until, edges[step])
        for since, before in pairwise(edges[step : stop + 1]):
            earlier = so_far
            so_far = accrued_by(totals, start, until, before)
            sums = self._sums[since, names]
            for place, by_the_end, already in zip(places, so_far, earlier, strict=True):
                sums[place] += sign * (by_the_end - already)

    def _turn_rates_into_sums(self, names: Names, changes: dict[int, list[int]]) -> None:
        """A run that has only grown longer cancels out here, so its past costs nothing."""
        places = range(len(self.amounts))
        rates = self._zeros()
        for first, stop in pairwise(sorted(changes)):
            _add_to(rates, places, changes[first], 1)
            if not any(rates):
                continue
            for since, before in pairwise(self._edges[first : stop + 1]):
                _add_to(self._sums[since, names], places, rates, (before - since) // QUARTER_HOUR)

    def _zeros(self) -> list[int]:
        return [0] * len(self.amounts)


def amounts_moved_by(
    columns: Collection[str],
    runs: type[Model],
    dimensions: Sequence[Dimension],
    amounts: Sequence[Amount],
) -> Sequence[Amount]:
    """Return the amounts whose sums can change when runs change in these columns alone."""

    def reads_one(expression: RawSQL) -> bool:
        return any(f'"{column}"' in expression.sql for column in columns)

    if any(timing.value in columns for timing in Timing):
        return amounts
    if any(reads_one(value_of(dimension, runs)) for dimension in dimensions):
        return amounts
    return [amount for amount in amounts if reads_one(sum_of(amount, runs))]


def _add_to(sums: list[int], places: Iterable[int], amounts: Iterable[int], times: int) -> None:
    for place, amount in zip(places, amounts, strict=True):
        sums[place] += amount * times
