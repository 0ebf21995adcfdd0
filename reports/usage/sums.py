"""Sums for any period: whole months and days from the rollups, and part-days from the runs themselves."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta
from itertools import chain
from operator import add
from typing import Any

from django.db.models import Max, Min, Sum, Value

from jobs.figures.efficiency import ratio
from jobs.models import Cluster, DailyUsage, Job, MonthlyUsage
from jobs.models.gate import OwnedQuerySet
from jobs.models.rates import first_second
from jobs.storing.rollups import SUMS, month_after, sums_between
from reports.periods import Period, today

# Slurm's name for each resource, with its column and its unit on a page.
TRES = {
    "cpu": ("core_seconds", "Core-hours"),
    "gres/gpu": ("gpu_seconds", "GPU-hours"),
    "mem": ("memory_mib_seconds", "GiB-hours"),
    "node": ("node_seconds", "Node-hours"),
    "billing": ("billing_seconds", "Billing-hours"),
}
MAX_DAILY_POINTS = 190
_DAY = timedelta(days=1)

Narrow = Callable[[OwnedQuerySet[Any]], OwnedQuerySet[Any]]
_Span = tuple[type[DailyUsage | MonthlyUsage], date, date]
_Part = tuple[tuple[Any, ...], Sequence[int]]


def ungated(rows: OwnedQuerySet[Any]) -> OwnedQuerySet[Any]:
    """For totals that carry no names."""
    return rows


def in_hours(seconds: float, tres: str) -> float:
    return seconds / 3600 / (1024 if tres == "mem" else 1)


class Totals(dict[str, int]):
    """Rollup columns added up. An efficiency is weighted by resource-time, over the part that was measured."""

    @classmethod
    def of(cls, parts: Iterable["Totals"]) -> "Totals":
        total = cls()
        for part in parts:
            total.add(part)
        return total

    def add(self, other: "Totals") -> None:
        for column, amount in other.items():
            self[column] = self.get(column, 0) + amount

    def _efficiency(self, column: str) -> float | None:
        return ratio(self[f"{column}_used"], self[f"{column}_measured"])

    # A template tries totals["x"] before totals.x, so a name that is not a column must not read as 0.
    def __missing__(self, key: str) -> int:
        if key not in SUMS:
            raise KeyError(key)
        return 0

    @property
    def cpu_efficiency(self) -> float | None:
        return self._efficiency("core_seconds")

    @property
    def memory_efficiency(self) -> float | None:
        return self._efficiency("memory_mib_seconds")

    @property
    def gpu_efficiency(self) -> float | None:
        return self._efficiency("gpu_seconds")

    @property
    def cpu_measured_share(self) -> float | None:
        return ratio(self["core_seconds_measured"], self["core_seconds"])

    @property
    def memory_measured_share(self) -> float | None:
        return ratio(self["memory_mib_seconds_measured"], self["memory_mib_seconds"])

    @property
    def gpu_measured_share(self) -> float | None:
        return ratio(self["gpu_seconds_measured"], self["gpu_seconds"])

    @property
    def idle_core_seconds(self) -> int:
        return self["core_seconds_measured"] - self["core_seconds_used"]

    @property
    def idle_gpu_seconds(self) -> int:
        return self["gpu_seconds_measured"] - self["gpu_seconds_used"]

    @property
    def service_units(self) -> float:
        return self["charge_micro_su"] / 1e6

    @property
    def unused_service_units(self) -> float | None:
        return self["unused_micro_su"] / 1e6 if self["charge_micro_su_measured"] else None

    @property
    def cost(self) -> float | None:
        return self["cost_micros"] / 1e6 or None


def sums(
    cluster: Cluster,
    period: Period,
    narrow: Narrow,
    by: Sequence[str] = (),
    columns: Sequence[str] = SUMS,
) -> dict[tuple[Any, ...], Totals]:
    """Add up `columns` for each value of `by`, which may start with "day" or "month"."""
    since, before = period.bounds(cluster.zone)
    first, after_last = (
        datetime.fromtimestamp(edge, cluster.zone).date() for edge in (since, before)
    )
    first += _DAY * (first_second(first, cluster) < since)
    step = by[0] if by and by[0] in ("day", "month") else ""
    keys = ["day", *by[1:]] if step else list(by)

    edges = [(since, first_second(first, cluster)), (first_second(after_last, cluster), before)]
    part_days = edges if first <= after_last else [(since, before)]
    parts = [
        _from_runs(cluster, start, end, narrow, keys, columns)
        for start, end in part_days
        if start < end
    ]
    if first < after_last:
        spans = (
            [(DailyUsage, first, after_last)]
            if step == "day"
            else _spans(first, after_last, today([cluster]))
        )
        parts.append(_from_rollups(cluster, spans, narrow, keys, columns))

    found: dict[tuple[Any, ...], Sequence[int]] = {}
    for key, amounts in chain.from_iterable(parts):
        key = (key[0].replace(day=1), *key[1:]) if step == "month" else key
        found[key] = list(map(add, found[key], amounts)) if key in found else amounts
    return {
        key: Totals(zip(columns, amounts, strict=True))
        for key, amounts in found.items()
        if any(amounts)
    }


def _spans(first: date, after_last: date, today: date) -> list[_Span]:
    """Take months from the nearest first of a month, and correct with days. A span that runs backwards counts minus."""
    start, end = (
        month_after(day) if day.day > 15 or day > today else day.replace(day=1)
        for day in (first, after_last)
    )
    if start >= end or after_last - first <= 15 * _DAY:
        return [(DailyUsage, first, after_last)]
    return [(DailyUsage, first, start), (MonthlyUsage, start, end), (DailyUsage, end, after_last)]


def _from_rollups(
    cluster: Cluster,
    spans: Sequence[_Span],
    narrow: Narrow,
    keys: Sequence[str],
    columns: Sequence[str],
) -> Iterator[_Part]:
    """This is one statement, so that what is added and what is taken away are read at one moment."""
    queries = []
    for model, start, end in spans:
        rows = narrow(model.objects.all()).filter(
            cluster=cluster, day__gte=min(start, end), day__lt=max(start, end)
        )
        summed = {f"sum_{column}": Sum(column) for column in columns}
        grouped = rows.values(*keys or ["cluster"]).annotate(is_added=Value(start < end), **summed)
        queries += [grouped.values_list(*keys, *summed, "is_added")] * (start != end)
    for row in queries[0].union(*queries[1:], all=True) if queries[1:] else queries[0]:
        amounts = row[len(keys) : -1]
        yield row[: len(keys)], amounts if row[-1] else [-amount for amount in amounts]


def _from_runs(
    cluster: Cluster,
    since: int,
    before: int,
    narrow: Narrow,
    keys: Sequence[str],
    columns: Sequence[str],
) -> Iterator[_Part]:
    """For a part of one day."""
    day, places = (
        datetime.fromtimestamp(since, cluster.zone).date(),
        [SUMS.index(column) for column in columns],
    )
    for run in narrow(Job.objects.overlapping(since, before)).filter(cluster=cluster):
        amounts = sums_between(run, since, before)
        yield (
            tuple(day if key == "day" else getattr(run, key) for key in keys),
            [amounts[place] for place in places],
        )


def total(
    cluster: Cluster, period: Period, narrow: Narrow, columns: Sequence[str] = SUMS
) -> Totals:
    return Totals.of(sums(cluster, period, narrow, columns=columns).values())


def days_with_usage(cluster: Cluster) -> tuple[date, date] | None:
    days = DailyUsage.objects.filter(cluster=cluster)
    # Two queries, as SQLite answers each from the index but would scan it for both at once.
    first, last = days.aggregate(day=Min("day"))["day"], days.aggregate(day=Max("day"))["day"]
    return (first, last) if first else None


def steps_of(cluster: Cluster, period: Period) -> tuple[str, list[date]]:
    """Return "day" or "month", whichever suits a chart of the period, and the first day of each step."""
    span = days_with_usage(cluster)
    if span is None:
        return "day", []
    first, last = (
        max(period.start.date(), span[0]) if period.start else span[0],
        min(period.last_day or span[1], span[1]),
    )
    days = [first + offset * _DAY for offset in range((last - first).days + 1)]
    return (
        ("day", days)
        if len(days) <= MAX_DAILY_POINTS
        else ("month", sorted({day.replace(day=1) for day in days}))
    )


def step_period(step: str, first: date, within: Period, cluster: Cluster) -> tuple[int, int]:
    since, before = within.bounds(cluster.zone)
    end = first + _DAY if step == "day" else month_after(first)
    return max(since, first_second(first, cluster)), min(before, first_second(end, cluster))
