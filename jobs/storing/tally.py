"""Keeps every rollup equal to the runs, by the difference that a batch of them makes."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from django.db.models import QuerySet

from jobs.figures.run_figures import Figures
from jobs.models import Cluster, Job
from jobs.models.rollups import ROLLUPS, Rollup, dimensions_summed_with
from jobs.sources.records import Run
from jobs.storing import sql
from jobs.sums.amounts import Amount
from jobs.sums.summing import Names, RunSums, amounts_moved_by
from jobs.sums.time_steps import DAY, first_second


class Change(NamedTuple):
    """A run that now counts (`sign` is 1), or a version of it that no longer does (-1)."""

    run: Run
    figures: Figures
    sign: int


class Tally:
    """Take runs away before they are changed, add them afterwards, and then write."""

    def __init__(
        self, cluster: Cluster, changes: Sequence[Change], columns: Collection[str]
    ) -> None:
        """Only the amounts that depend on `columns` are summed, as the others would cancel out."""
        self._cluster = cluster
        midnights = _midnights_around(changes, cluster)
        self._days = {midnight: DAY.first_day_at(midnight, cluster.zone) for midnight in midnights}
        self._sums: dict[tuple[Amount, ...], RunSums] = {}
        for rollup in ROLLUPS:
            dimensions = dimensions_summed_with(rollup)
            if amounts := amounts_moved_by(columns, Job, dimensions, rollup.amounts):
                self._sums[rollup.amounts] = RunSums(dimensions, amounts, midnights)

    def add(self, runs: QuerySet[Job]) -> None:
        for sums in self._sums.values():
            sums.add(runs)

    def take_away(self, runs: QuerySet[Job]) -> None:
        for sums in self._sums.values():
            sums.add(runs, sign=-1)

    def write(self) -> None:
        for rollup in ROLLUPS:
            if rollup.amounts in self._sums:
                self._write(rollup, self._sums[rollup.amounts])

    def _write(self, rollup: type[Rollup], run_sums: RunSums) -> None:
        unmoved = [amount for amount in rollup.amounts if amount not in run_sums.amounts]
        zeros = [0] * len(unmoved)
        rows = []
        days_lowered = set()
        for day, names, sums in self._differences(rollup, run_sums):
            if any(sums):
                rows.append((self._cluster.pk, day, *names, *sums, *zeros))
            if min(sums) < 0:
                days_lowered.add(day)

        keys = ["cluster_id", "day", *(dimension.name for dimension in rollup.dimensions)]
        columns = [amount.column for amount in (*run_sums.amounts, *unmoved)]
        sql.add_up(rollup, keys, columns, rows)
        if days_lowered:
            # A rebuild would make no row of zeros.
            lowered = rollup.objects.filter(cluster=self._cluster, day__in=days_lowered)
            lowered.filter(**dict.fromkeys(columns, 0)).delete()

    def _differences(
        self, rollup: type[Rollup], run_sums: RunSums
    ) -> Iterator[tuple[str, Names, list[int]]]:
        first_days = {
            midnight: rollup.step.first_day(day).isoformat() for midnight, day in self._days.items()
        }
        parts_by_row = defaultdict(list)
        for midnight, names, sums in run_sums.by_step(rollup.dimensions):
            parts_by_row[first_days[midnight], names].append(sums)
        for (day, names), parts in parts_by_row.items():
            if len(parts) == 1:
                yield day, names, parts[0]
            else:
                yield day, names, list(map(sum, zip(*parts, strict=True)))


def _midnights_around(changes: Sequence[Change], cluster: Cluster) -> list[int]:
    runs = [change.run for change in changes]
    earliest = min(min(run.eligible or run.until, run.start or run.until) for run in runs)
    latest = max(run.until for run in runs)
    zone = cluster.zone
    since = first_second(DAY.first_day_at(earliest, zone), zone)
    before = first_second(DAY.first_day_at(latest, zone) + DAY.length, zone)
    return [since, *DAY.starts_between(since, before, zone), before]
