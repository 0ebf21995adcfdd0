"""The work that waited for a cluster, beside what it was given. It has no names, and no gate.

A wait counts from when a job became eligible, so holds and dependencies are left out.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

from jobs.figures.efficiency import ratio
from jobs.models import Cluster
from jobs.sums.dimensions import GPU_TYPE, QUEUE, WAIT_BAND
from jobs.sums.measures import MEAN_WAIT
from jobs.sums.time_steps import DAY, MONTH
from reports.coverage.recorded import Coverage
from reports.periods import Period
from reports.query.sums import Key, Sums
from reports.query.totals import Totals, in_steps
from reports.usage.steps import Steps

_LONG_WAIT_SECONDS = 3600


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
    def __init__(self, cluster: Cluster, period: Period) -> None:
        self.cluster = cluster
        self.period = period
        self._sums = Sums(cluster, period)
        self.coverage = Coverage(cluster)
        self.steps = Steps(self.coverage, period)

    @cached_property
    def total(self) -> DemandRow:
        return self._row("total", self.cluster.name, Totals.of(self._by_day.values()))

    @cached_property
    def months(self) -> list[DemandRow]:
        return [self._row("month", f"{day:%Y-%m}", sums) for day, sums in self._by_month.items()]

    @cached_property
    def queues(self) -> list[DemandRow]:
        return [self._row("queue", name, sums) for name, sums in self._sums_by(QUEUE).items()]

    @cached_property
    def gpu_models(self) -> list[DemandRow]:
        by_model = self._sums_by(GPU_TYPE)
        return [self._row("gpu_model", name, sums) for name, sums in by_model.items() if name]

    @property
    def has_gpus(self) -> bool:
        return bool(self.total.gpu_hours or self.total.gpu_hours_waited)

    @property
    def explore_measures(self) -> list[str]:
        measures = ["core_hours_waited", "core_hours", "runs", "mean_wait_seconds"]
        if self.has_gpus:
            measures += ["gpu_hours_waited", "gpu_hours", "gpu_efficiency"]
        return measures

    def rows(self) -> list[DemandRow]:
        return [self.total, *self.months, *self.queues, *self.gpu_models]

    def mean_at_each_step(self, column: str) -> list[float | None]:
        """Turn resource-seconds into the mean number of cores or GPUs."""
        by_step = self._by_day if self.steps.step is DAY else self._by_month
        return self.steps.line(
            lambda step: ratio(by_step.get(step.first_day, Totals())[column], step.known.seconds)
        )

    @cached_property
    def _by_day(self) -> dict[date, Totals]:
        return self._sums_by(DAY)

    @cached_property
    def _by_month(self) -> dict[date, Totals]:
        return in_steps(self._by_day, MONTH)

    def _sums_by(self, key: Key) -> dict[Any, Totals]:
        found = defaultdict(Totals, self._sums.by(key))
        for (value, band), waits in self._sums.by_each((key, WAIT_BAND), [MEAN_WAIT]).items():
            found[value].add(waits)
            if band >= _LONG_WAIT_SECONDS:
                found[value].add({"long_waits": waits["runs_with_wait"]})
        return {value: found[value] for value in sorted(found)}

    def _row(self, kind: str, name: str, sums: Totals) -> DemandRow:
        return DemandRow(
            cluster=self.cluster.name,
            kind=kind,
            name=name,
            runs=sums.runs,
            mean_wait_seconds=sums.mean_wait_seconds,
            share_waiting_over_an_hour=ratio(sums.get("long_waits", 0), sums["runs_with_wait"]),
            core_hours=sums.core_hours,
            core_hours_waited=sums.core_hours_waited,
            gpu_hours=sums.gpu_hours,
            gpu_hours_waited=sums.gpu_hours_waited,
            gpu_efficiency=sums.gpu_efficiency,
        )
