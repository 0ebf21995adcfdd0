"""Keeps every rollup equal to the runs, by the difference that a batch of them makes."""

from collections.abc import Sequence
from operator import add
from typing import NamedTuple

from django.db.models import QuerySet

from jobs.figures.run_figures import Figures
from jobs.models import Cluster, Job
from jobs.models.rollups import ROLLUPS, Rollup, dimensions_summed_with
from jobs.sources.records import Run
from jobs.storing import sql
from jobs.sums.summing import Names, RunSums
from jobs.sums.time_steps import DAY, first_second


class Change(NamedTuple):
    """A run that now counts (`sign` is 1), or a version of it that no longer does (-1)."""

    run: Run
    figures: Figures
    sign: int


class Tally:
    """Take runs away before they are changed, add them afterwards, and then write."""

    def __init__(self, cluster: Cluster, changes: Sequence[Change]) -> None:
        self._cluster = cluster
        midnights = _midnights_around(changes, cluster)
        self._days = {midnight: DAY.first_day_at(midnight, cluster.zone) for midnight in midnights}
        self._sums = {
            rollup.amounts: RunSums(dimensions_summed_with(rollup), rollup.amounts, midnights)
            for rollup in ROLLUPS
        }

    def add(self, runs: QuerySet[Job]) -> None:
        for sums in self._sums.values():
            sums.add(runs)

    def take_away(self, runs: QuerySet[Job]) -> None:
        for sums in self._sums.values():
            sums.add(runs, sign=-1)

    def write(self) -> None:
        for rollup in ROLLUPS:
            self._write(rollup)

    def _write(self, rollup: type[Rollup]) -> None:
        rows = []
        days_lowered = set()
        for (day, *names), sums in self._differences(rollup).items():
            if any(sums):
                rows.append((self._cluster.pk, day, *names, *sums))
            if min(sums) < 0:
                days_lowered.add(day)

        keys = ["cluster_id", "day", *(dimension.name for dimension in rollup.dimensions)]
        columns = [amount.column for amount in rollup.amounts]
        sql.add_up(rollup, keys, columns, rows)
        if days_lowered:
            # A rebuild would make no row of zeros.
            lowered = rollup.objects.filter(cluster=self._cluster, day__in=days_lowered)
            lowered.filter(**dict.fromkeys(columns, 0)).delete()

    def _differences(self, rollup: type[Rollup]) -> dict[Names, list[int]]:
        first_days = {
            midnight: rollup.step.first_day(day).isoformat() for midnight, day in self._days.items()
        }
        differences: dict[Names, list[int]] = {}
        for midnight, names, sums in self._sums[rollup.amounts].by_step(rollup.dimensions):
            key = (first_days[midnight], *names)
            if key in differences:
                differences[key] = list(map(add, differences[key], sums))
            else:
                differences[key] = sums
        return differences


def _midnights_around(changes: Sequence[Change], cluster: Cluster) -> list[int]:
    runs = [change.run for change in changes]
    earliest = min(min(run.eligible or run.until, run.start or run.until) for run in runs)
    latest = max(run.until for run in runs)
    zone = cluster.zone
    since = first_second(DAY.first_day_at(earliest, zone), zone)
    before = first_second(DAY.first_day_at(latest, zone) + DAY.length, zone)
    return [since, *DAY.starts_between(since, before, zone), before]
