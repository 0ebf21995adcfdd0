"""A cluster's use. Everything here is a total with no names, so it passes no gate."""

from collections import Counter, defaultdict
from datetime import date
from functools import cached_property
from typing import Any

from django.db.models import Sum

from jobs.models import Cluster, DailyRuns
from reports.advice.ranking import saved_on
from reports.coverage.currency import shared_currency
from reports.coverage.recorded import Coverage
from reports.periods import Period
from reports.spans import DaysOfPeriod, in_whole_days
from reports.usage.outcomes import what_counts_as_failed
from reports.usage.steps import Steps
from reports.usage.sums import PeriodSums
from reports.usage.totals import Totals, TotalsRow
from reports.usage.utilization import Utilization


class ClusterUse:
    def __init__(self, cluster: Cluster, period: Period) -> None:
        self.cluster = cluster
        self.period = period
        self.coverage = Coverage(cluster)
        self.sums = PeriodSums(cluster, period)
        self.steps = Steps(self.coverage, period)
        self.utilization = Utilization(self.sums, self.coverage)
        self.ended_runs = EndedRuns(cluster, period)
        self.by_step: dict[date, Totals] = self.sums.by(self.steps.unit)
        self.totals = Totals.of(self.by_step.values())

    @cached_property
    def share_of_cores_held(self) -> float | None:
        return self.utilization.held_share("cpu")

    @cached_property
    def share_of_gpus_held(self) -> float | None:
        return self.utilization.held_share("gres/gpu")

    @cached_property
    def saved_service_units(self) -> float | None:
        return saved_on(self.cluster, self.period)

    @cached_property
    def currency(self) -> str:
        return shared_currency([self.cluster], self.period)

    def capacity_at_each_step(self, tres: str) -> list[float | None]:
        reported = self.utilization.capacity.reported(tres)
        return self.steps.line(lambda step: reported.seconds_in(step.known) or None)

    def rows(self) -> list[TotalsRow]:
        return [
            TotalsRow.of(
                self.cluster, self.steps.unit, day.isoformat(), self.by_step[day], self.currency
            )
            for day in sorted(self.by_step)
        ]


class EndedRuns:
    """The runs that ended on the days that a period touches, by their wait, size and outcome."""

    def __init__(self, cluster: Cluster, period: Period) -> None:
        self.cluster = cluster
        self.period = in_whole_days(period, cluster)
        self.what_counts_as_failed = what_counts_as_failed(cluster)

    @cached_property
    def _counts(self) -> list[Any]:
        days = DaysOfPeriod(self.period, self.cluster)
        stored = DailyRuns.objects.filter(
            cluster=self.cluster, day__gte=days.first, day__lt=days.after_last
        )
        counts = stored.values("queue", "wait_band", "size_band", "outcome").annotate(
            run_count=Sum("runs"), held_core_seconds=Sum("core_seconds")
        )
        return list(counts.order_by("queue"))

    @property
    def by_queue_and_wait_band(self) -> dict[str, Counter[int]]:
        runs: dict[str, Counter[int]] = defaultdict(Counter)
        for count in self._counts:
            if count["wait_band"] >= 0:
                runs[count["queue"]][count["wait_band"]] += count["run_count"]
        return runs

    @property
    def by_size_band(self) -> Counter[int]:
        return self._sum_by_size_band("run_count")

    @property
    def core_seconds_by_size_band(self) -> Counter[int]:
        return self._sum_by_size_band("held_core_seconds")

    def _sum_by_size_band(self, column: str) -> Counter[int]:
        sums: Counter[int] = Counter()
        for count in self._counts:
            if count["size_band"] >= 0:
                sums[count["size_band"]] += count[column]
        return sums

    @property
    def by_outcome(self) -> Counter[str]:
        runs: Counter[str] = Counter()
        for count in self._counts:
            runs[count["outcome"]] += count["run_count"]
        return runs
