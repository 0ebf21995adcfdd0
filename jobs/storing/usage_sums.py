"""Keeps the sums of usage: by day, by month, and by day for each queue."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from jobs.models import Cluster, DailyQueueUsage, DailyUsage, MonthlyUsage
from jobs.sources.records import Run
from jobs.storing import rollups
from jobs.storing.rollups import PROPORTIONAL_SECONDS, QUARTER_HOUR, SUMS, Amounts
from jobs.storing.tally import Change, Day, Tally, added_up, day_at, day_numbered

UNNAMED_GPU = "gpu"


# Account, user, wckey, queue, QOS and GPU model: all that the three tables sum by, apart from time.
# It is a plain tuple because one is made for every run.
_Names = tuple[str, str, str, str, str, str]


def gpu_type_of(run: Run) -> str:
    """Return "" for a run without GPUs, and "gpu" where their model is not named."""
    if not run.gpus:
        return ""
    return run.gpu_type or UNNAMED_GPU


def sum_usage(cluster: Cluster, changes: Iterable[Change]) -> None:
    usage = _Usage(cluster)
    for change in changes:
        usage.add(change)
    usage.write()


class _Usage:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._zone = cluster.zone
        self._parts: dict[tuple[Day, _Names], list[Sequence[int]]] = defaultdict(list)
        # For very long runs: by how much the amounts per quarter of an hour change, on which day.
        self._rate_changes: dict[_Names, dict[int, list[Sequence[int]]]] = {}

    def add(self, change: Change) -> None:
        run, figures, sign = change
        names = (run.account, run.user, run.wckey, run.queue, run.qos, gpu_type_of(run))
        whole = rollups.whole_amounts(run, figures)
        first_moment = min(run.eligible or run.until, run.start or run.until)
        first_day = day_at(first_moment, self._zone)
        if run.until < first_day.before:
            self._add_to_day(first_day, names, whole, sign)
            return

        last_day = day_at(run.until, self._zone)
        steady = self._steady_days(run)
        days: Iterable[int] = range(first_day.number, last_day.number + 1)
        if steady:
            self._add_steady_days(steady, names, _quarter_hour_rates(run, whole), sign)
            days = [
                *range(first_day.number, steady.start),
                *range(steady.stop, last_day.number + 1),
            ]
        for number in days:
            day = day_numbered(number, self._zone)
            part = rollups.part_between(run, whole, day.since, day.before)
            self._add_to_day(day, names, part, sign)

    def write(self) -> None:
        for names, changes_by_day in self._rate_changes.items():
            self._turn_rates_into_days(names, changes_by_day)

        person = ("account", "user", "wckey")
        days = Tally(self._cluster, DailyUsage, ("day", *person, "queue", "qos"), SUMS)
        months = Tally(self._cluster, MonthlyUsage, ("day", *person), SUMS)
        queues = Tally(self._cluster, DailyQueueUsage, ("day", "queue", "gpu_type"), SUMS)
        for (day, (account, user, wckey, queue, qos, gpu_type)), parts in self._parts.items():
            amounts = added_up(parts)
            days.add((day.date, account, user, wckey, queue, qos), amounts)
            months.add((day.month, account, user, wckey), amounts)
            queues.add((day.date, queue, gpu_type), amounts)
        days.write()
        months.write()
        queues.write()

    def _add_to_day(self, day: Day, names: _Names, amounts: Sequence[int], sign: int) -> None:
        if sign < 0:
            amounts = [-amount for amount in amounts]
        self._parts[day, names].append(amounts)

    def _steady_days(self, run: Run) -> range:
        """Return the numbers of the whole days in which a very long run adds at a fixed rate."""
        steady_until = run.until - PROPORTIONAL_SECONDS
        if run.start is None or steady_until <= run.start:
            return range(0)
        first = day_at(run.start, self._zone).number + 1
        return range(first, day_at(steady_until, self._zone).number)

    def _add_steady_days(self, days: range, names: _Names, rates: Amounts, sign: int) -> None:
        changes_by_day = self._rate_changes.setdefault(names, defaultdict(list))
        changes_by_day[days.start].append([sign * rate for rate in rates])
        changes_by_day[days.stop].append([-sign * rate for rate in rates])

    def _turn_rates_into_days(
        self, names: _Names, changes_by_day: dict[int, list[Sequence[int]]]
    ) -> None:
        """A run that has only grown longer cancels out here, so its past costs nothing."""
        rates: Sequence[int] = Amounts()
        for first, stop in pairwise(sorted(changes_by_day)):
            rates = added_up([rates, *changes_by_day[first]])
            if not any(rates):
                continue
            for number in range(first, stop):
                day = day_numbered(number, self._zone)
                quarter_hours = (day.before - day.since) // QUARTER_HOUR
                self._add_to_day(day, names, [rate * quarter_hours for rate in rates], 1)


def _quarter_hour_rates(run: Run, whole: Amounts) -> Amounts:
    span_seconds = run.until - (run.start or run.until)
    rates = Amounts._make(rollups.quarter_hour_rate(total, span_seconds) for total in whole)
    return rates._replace(
        planned_core_seconds=0, planned_gpu_seconds=0, planned_run_seconds=0, runs=0
    )
