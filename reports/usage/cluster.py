"""A cluster's use. Everything here is a total with no names, except the idle rankings, which pass the gate."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from django.db.models import Sum

from jobs.models import Cluster, DailyRuns, User
from jobs.sources.records import EventKind
from reports.periods import Period
from reports.usage.capacity import Capacity, UtilizationRow, utilization
from reports.usage.group import TotalsRow
from reports.usage.sums import Totals, step_period, steps_of, sums, ungated

RANKED = 8
_IDLE_COLUMNS = (
    "core_seconds_measured",
    "core_seconds_used",
    "gpu_seconds_measured",
    "gpu_seconds_used",
)


@dataclass(frozen=True)
class Ranking:
    heading: str
    unit: str
    # A name, its idle seconds and its efficiency.
    lines: list[tuple[str, int, float | None]]


class ClusterUse:
    def __init__(self, viewer: User, cluster: Cluster, period: Period) -> None:
        self.cluster, self.period, self._viewer = cluster, period, viewer
        self.step, self.days = steps_of(cluster, period)
        self.by_step: dict[date, Totals] = {
            day: used for (day,), used in sums(cluster, period, ungated, (self.step,)).items()
        }
        self.totals = Totals.of(self.by_step.values())

    @cached_property
    def utilization(self) -> dict[str, UtilizationRow]:
        rows = utilization(self.cluster, self.period, ["cpu", "gres/gpu"], self.totals)
        return {"cores": rows[0], "gpus": rows[1]}

    @cached_property
    def capacity_by_step(self) -> list[Counter[str]]:
        capacity = Capacity(self.cluster, self.period)
        return [
            capacity.seconds(
                EventKind.CAPACITY, *step_period(self.step, day, self.period, self.cluster)
            )
            for day in self.days
        ]

    @cached_property
    def _runs(self) -> list[tuple[str, int, int, str, int, int]]:
        days = DailyRuns.objects.filter(
            cluster=self.cluster,
            day__range=(self.period.start or date.min, self.period.last_day or date.max),
        )
        return list(
            days.values_list("queue", "wait_band", "size_band", "outcome").annotate(
                Sum("runs"), Sum("core_seconds")
            )
        )

    @property
    def waits(self) -> dict[str, Counter[int]]:
        """Runs in each band of waiting time, by queue."""
        found: dict[str, Counter[int]] = defaultdict(Counter)
        for queue, band, _, _, runs, _ in sorted(self._runs):
            if band >= 0:
                found[queue][band] += runs
        return found

    @property
    def sizes(self) -> tuple[Counter[int], Counter[int]]:
        """Runs, and their core-seconds, in each band of size."""
        runs: Counter[int] = Counter()
        seconds: Counter[int] = Counter()
        for _, _, band, _, run_count, core_seconds in self._runs:
            if band >= 0:
                runs[band] += run_count
                seconds[band] += core_seconds
        return runs, seconds

    @property
    def outcomes(self) -> Counter[str]:
        runs: Counter[str] = Counter()
        for _, _, _, outcome, run_count, _ in self._runs:
            runs[outcome] += run_count
        return runs

    def most_idle(self) -> list[Ranking]:
        rankings = []
        for heading, key in (("Accounts", "account"), ("People", "user")):
            named = sums(
                self.cluster,
                self.period,
                lambda rows: rows.visible_to(self._viewer),
                (key,),
                _IDLE_COLUMNS,
            )
            cores = [
                (name, used.idle_core_seconds, used.cpu_efficiency)
                for (name,), used in named.items()
            ]
            gpus = [
                (name, used.idle_gpu_seconds, used.gpu_efficiency)
                for (name,), used in named.items()
            ]
            for unit, lines in (("core-hours", cores), ("GPU-hours", gpus)):
                if idle := sorted(
                    (line for line in lines if line[0] and line[1]), key=lambda line: -line[1]
                ):
                    rankings.append(Ranking(heading, unit, idle[:RANKED]))
        return rankings

    def rows(self) -> list[TotalsRow]:
        return [
            TotalsRow.of(self.cluster, self.step, day.isoformat(), used)
            for day, used in sorted(self.by_step.items())
        ]
