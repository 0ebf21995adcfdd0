"""The work that waited for a cluster, beside what it was given. It has no names, and no gate.

A wait counts from when a job became eligible, so holds and dependencies are left out.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

from django.db.models import Q, QuerySet, Sum

from jobs.figures.efficiency import ratio
from jobs.models import Cluster, DailyQueueUsage, DailyRuns
from jobs.storing.ending_sums import WAIT_BAND_SECONDS
from reports.coverage.readiness import require_whole_sums
from reports.coverage.recorded import Coverage
from reports.periods import Period
from reports.spans import DaysOfPeriod, in_whole_days
from reports.usage.steps import Steps
from reports.usage.totals import Totals

_FIRST_BAND_OVER_AN_HOUR = WAIT_BAND_SECONDS.index(3600) + 1
_USAGE_COLUMNS = (
    "runs",
    "core_seconds",
    "planned_core_seconds",
    "gpu_seconds",
    "planned_gpu_seconds",
    "gpu_seconds_measured",
    "gpu_seconds_used",
)


@dataclass
class DemandRow:
    """The whole period, or a month, a queue or a GPU model in it. These columns are public."""

    cluster: str
    kind: str
    name: str
    runs: int
    mean_wait_seconds: float | None
    share_waiting_over_an_hour: float | None
    core_hours: float
    core_hours_waited: float
    gpu_hours: float
    gpu_hours_waited: float
    gpu_efficiency: float | None


class Demand:
    """Waits are summed by day, so a period with a time of day is widened to whole days."""

    def __init__(self, cluster: Cluster, period: Period) -> None:
        require_whole_sums(cluster)
        self.cluster = cluster
        self.period = in_whole_days(period, cluster)
        self.coverage = Coverage(cluster)
        self.steps = Steps(self.coverage, self.period)

    @cached_property
    def total(self) -> DemandRow:
        return self._row("total", self.cluster.name, Totals.of(self._by_day.values()))

    @cached_property
    def months(self) -> list[DemandRow]:
        return [self._row("month", f"{day:%Y-%m}", sums) for day, sums in self._by_month.items()]

    @cached_property
    def queues(self) -> list[DemandRow]:
        return [self._row("queue", name, sums) for name, sums in self._sums_by("queue").items()]

    @cached_property
    def gpu_models(self) -> list[DemandRow]:
        by_model = self._sums_by("gpu_type")
        return [self._row("gpu_model", name, sums) for name, sums in by_model.items() if name]

    @property
    def has_gpus(self) -> bool:
        return bool(self.total.gpu_hours or self.total.gpu_hours_waited)

    def rows(self) -> list[DemandRow]:
        return [self.total, *self.months, *self.queues, *self.gpu_models]

    def mean_at_each_step(self, column: str) -> list[float | None]:
        """Turn resource-seconds into the mean number of cores or GPUs."""
        by_step = self._by_day if self.steps.unit == "day" else self._by_month
        return self.steps.line(
            lambda step: ratio(by_step.get(step.first_day, Totals())[column], step.known.seconds)
        )

    @cached_property
    def _by_day(self) -> dict[date, Totals]:
        return self._sums_by("day")

    @cached_property
    def _by_month(self) -> dict[date, Totals]:
        by_month: dict[date, Totals] = defaultdict(Totals)
        for day, sums in self._by_day.items():
            by_month[day.replace(day=1)].add(sums)
        return dict(by_month)

    def _sums_by(self, key: str) -> dict[Any, Totals]:
        found: dict[Any, Totals] = defaultdict(Totals)
        usage = self._in_period(DailyQueueUsage.objects.all()).values_list(key)
        for value, *amounts in usage.annotate(*[Sum(column) for column in _USAGE_COLUMNS]):
            found[value].add(dict(zip(_USAGE_COLUMNS, amounts, strict=True)))
        started = self._in_period(DailyRuns.objects.filter(wait_band__gte=0)).values(key)
        for waits in started.annotate(
            started_runs=Sum("runs"),
            waited_seconds=Sum("wait_seconds"),
            long_waits=Sum("runs", filter=Q(wait_band__gte=_FIRST_BAND_OVER_AN_HOUR), default=0),
        ):
            found[waits.pop(key)].add(waits)
        return {value: found[value] for value in sorted(found)}

    def _in_period(self, stored: QuerySet[Any]) -> QuerySet[Any]:
        days = DaysOfPeriod(self.period, self.cluster)
        return stored.filter(cluster=self.cluster, day__gte=days.first, day__lt=days.after_last)

    def _row(self, kind: str, name: str, sums: Totals) -> DemandRow:
        started_runs = sums.get("started_runs")
        return DemandRow(
            cluster=self.cluster.name,
            kind=kind,
            name=name,
            runs=sums.runs,
            mean_wait_seconds=ratio(sums.get("waited_seconds"), started_runs),
            share_waiting_over_an_hour=ratio(sums.get("long_waits"), started_runs),
            core_hours=sums.core_hours,
            core_hours_waited=sums["planned_core_seconds"] / 3600,
            gpu_hours=sums.gpu_hours,
            gpu_hours_waited=sums["planned_gpu_seconds"] / 3600,
            gpu_efficiency=sums.gpu_efficiency,
        )
