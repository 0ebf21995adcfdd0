"""Keeps the daily and monthly sums.

When a run is stored, what it used to add is taken away and what it now adds is put in, in the same transaction.
The sums are integers, so they always equal a rebuild from scratch, and a crash cannot leave them behind.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from functools import cache
from operator import add
from zoneinfo import ZoneInfo

from django.db import models

from jobs.figures.efficiency import Figures
from jobs.models import Cluster, DailyRuns, DailyUsage, MonthlyUsage
from jobs.sources.parsing.values import MIB
from jobs.sources.records import Run
from jobs.storing import sql

MONTHLY_KEYS = ("account", "user", "wckey")
DAILY_KEYS = (*MONTHLY_KEYS, "queue", "qos")
SUMS = tuple(
    field.name for field in DailyUsage._meta.fields if type(field) is models.BigIntegerField
)
# The upper edge of each band but the last. A run with no known wait is in band -1.
WAIT_BAND_SECONDS = (60, 600, 3600, 6 * 3600, 86400)
SIZE_BAND_CORES = (1, 4, 16, 64, 256, 1024)

_NOTHING = (0,) * (len(SUMS) - 2)
_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()


def _while_running(run: Run, figures: Figures) -> tuple[int, ...]:
    """Return all of SUMS but the last two, for the whole run."""
    if run.start is None:
        return _NOTHING
    elapsed = run.elapsed_seconds or 0
    # As in sreport, time spent suspended comes off cores alone.
    held = elapsed + (run.suspended_seconds or 0)
    cores, gpus = (run.cores or 0) * elapsed, (run.gpus or 0) * held
    memory = (run.memory_granted_bytes or run.memory_requested_bytes or 0) // MIB * held
    cpu_share = None if figures.cpu_doubt else figures.cpu_efficiency
    memory_share = None if figures.memory_doubt else figures.memory_efficiency
    gpu_share, charge, unused = (
        figures.gpu_efficiency,
        figures.charge_micro_su or 0,
        figures.unused_micro_su,
    )
    return (
        cores,
        gpus,
        memory,
        (run.nodes or 0) * held,
        (run.billing or 0) * held,
        0 if cpu_share is None else cores,
        round(cores * min(cpu_share, 1)) if cpu_share else 0,
        0 if memory_share is None else memory,
        round(memory * min(memory_share, 1)) if memory_share else 0,
        0 if gpu_share is None else gpus,
        round(gpus * min(gpu_share, 1)) if gpu_share else 0,
        charge,
        0 if unused is None else charge,
        unused or 0,
        figures.cost_micros or 0,
    )


def sums_between(run: Run, figures: Figures, since: int, before: int) -> tuple[int, ...]:
    """Return the run's part of SUMS in a period. Its parts in adjoining periods add up to the whole, exactly."""
    return _part(run, _while_running(run, figures), since, before)


def _part(run: Run, whole: tuple[int, ...], since: int, before: int) -> tuple[int, ...]:
    until = run.until
    start = run.start or until
    waited = min(start, before) - max(run.eligible, since) if run.eligible else 0
    planned = (run.cores_requested or 0) * waited if waited > 0 else 0
    ended = 1 if run.outcome and since <= until < before else 0
    if since <= start < before and until <= before:
        return (*whole, planned, ended)
    first, last, span = max(since, start) - start, min(before, until) - start, until - start
    if last <= first:
        return (*_NOTHING, planned, ended)
    return (*[total * last // span - total * first // span for total in whole], planned, ended)


def month_after(day: date) -> date:
    return (day.replace(day=1) + timedelta(days=32)).replace(day=1)


@cache
def _midnight(zone: ZoneInfo, day: int) -> int:
    return int(datetime.combine(date.fromordinal(day), time(), zone).timestamp())


@cache
def _iso_day_and_month(day: int) -> tuple[str, str]:
    text = date.fromordinal(day).isoformat()
    return text, f"{text[:8]}01"


class Tally:
    """Changes to one cluster's sums, gathered in memory and then written once."""

    def __init__(self, cluster: Cluster, since: int = 0, before: int = 2**62) -> None:
        self._cluster_id, self._zone, self._since, self._before = (
            cluster.pk,
            cluster.zone,
            since,
            before,
        )
        self._usage: dict[tuple[int, str, str, str, str, str], Sequence[int]] = {}
        self._runs: dict[tuple[int, str, int, int, str], tuple[int, int]] = {}
        self._has_removals = False

    def add(self, run: Run, figures: Figures, sign: int = 1) -> None:
        zone, usage, whole = self._zone, self._usage, _while_running(run, figures)
        first = max(min(run.eligible or run.until, run.start or run.until), self._since)
        day = first // 86400 + _EPOCH_ORDINAL + 1
        while (since := _midnight(zone, day)) > first:
            day -= 1
        while since <= run.until and since < self._before:
            before = _midnight(zone, day + 1)
            sums: Sequence[int] = _part(run, whole, since, before)
            if sums[-1]:
                self._count(run, day, sign, whole[0])
            if sign < 0:
                sums, self._has_removals = [-amount for amount in sums], True
            key = (day, run.account, run.user, run.wckey, run.queue, run.qos)
            usage[key] = list(map(add, usage[key], sums)) if key in usage else sums
            day, since = day + 1, before

    def _count(self, run: Run, day: int, sign: int, core_seconds: int) -> None:
        waited = run.start - max(run.eligible or 0, run.submit) if run.start else -1
        wait_band = bisect_right(WAIT_BAND_SECONDS, waited) if waited >= 0 else -1
        size_band = bisect_left(SIZE_BAND_CORES, run.cores) if run.cores else -1
        key = (day, run.queue, wait_band, size_band, run.outcome)
        runs, seconds = self._runs.get(key, (0, 0))
        self._runs[key] = runs + sign, seconds + sign * core_seconds

    def write(self) -> None:
        days: dict[tuple[object, ...], Sequence[int]] = {}
        months: dict[tuple[object, ...], Sequence[int]] = {}
        for key, sums in self._usage.items():
            day, month = _iso_day_and_month(key[0])
            days[day, *key[1:]] = sums
            month_key = (month, *key[1:4])
            months[month_key] = (
                list(map(add, months[month_key], sums)) if month_key in months else sums
            )
        runs = (
            ((_iso_day_and_month(key[0])[0], *key[1:]), sums) for key, sums in self._runs.items()
        )
        self._write(DailyUsage, DAILY_KEYS, SUMS, days.items())
        self._write(MonthlyUsage, MONTHLY_KEYS, SUMS, months.items())
        self._write(
            DailyRuns,
            ("queue", "wait_band", "size_band", "outcome"),
            ("runs", "core_seconds"),
            runs,
        )

    def _write(
        self,
        model: type[DailyUsage | MonthlyUsage | DailyRuns],
        keys: Sequence[str],
        sums: Sequence[str],
        changes: Iterable[tuple[tuple[object, ...], Sequence[int]]],
    ) -> None:
        rows: list[sql.Row] = [
            (self._cluster_id, *key, *amounts) for key, amounts in changes if any(amounts)
        ]
        if not rows:
            return
        sql.add_up(model, ("cluster_id", "day", *keys), sums, rows)
        if self._has_removals:
            days = {row[1] for row in rows}
            model.objects.filter(
                cluster=self._cluster_id, day__in=days, **dict.fromkeys(sums, 0)
            ).delete()
