"""A cluster's use. Everything here is a total with no names, so it passes no gate."""

from collections import Counter, defaultdict
from functools import cached_property

from jobs.models import Cluster, User
from jobs.sums.dimensions import CORES_BAND, INTERRUPTION, OUTCOME, QUEUE, UNKNOWN_BAND, WAIT_BAND
from jobs.sums.measures import CORE_HOURS, GPU_HOURS, RUNS
from reports.advice.ranking import saved_on
from reports.coverage.currency import shared_currency
from reports.coverage.recorded import Coverage
from reports.periods import Period
from reports.query.sums import Sums
from reports.query.totals import TotalsRow, in_steps
from reports.usage.interruptions import Interruptions
from reports.usage.outcomes import what_counts_as_failed
from reports.usage.steps import Steps
from reports.usage.utilization import Utilization


class ClusterUse:
    def __init__(self, cluster: Cluster, period: Period, viewer: User | None = None) -> None:
        """The viewer is for those who go on to ask `sums` for names."""
        self.cluster = cluster
        self.period = period
        self.coverage = Coverage(cluster)
        self.sums = Sums(cluster, period, viewer)
        self.steps = Steps(self.coverage, period)
        self.utilization = Utilization(self.sums, self.coverage)
        self.runs = RunsByKind(self.sums)
        self.by_step = in_steps(self.utilization.by_day, self.steps.step)
        self.totals = self.utilization.totals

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


class RunsByKind:
    """A period's runs by their wait, size and outcome. A band that is not known is left out."""

    def __init__(self, sums: Sums) -> None:
        self.what_counts_as_failed = what_counts_as_failed(sums.cluster)
        self.by_queue_and_wait_band: dict[str, Counter[int]] = defaultdict(Counter)
        self.by_size_band: Counter[int] = Counter()
        self.core_seconds_by_size_band: Counter[int] = Counter()
        self.by_outcome: Counter[str] = Counter()

        self.interruptions = Interruptions()

        keys = (QUEUE, WAIT_BAND, CORES_BAND, OUTCOME, INTERRUPTION)
        groups = sums.by_each(keys, [RUNS, CORE_HOURS, GPU_HOURS])
        for (queue, wait_band, size_band, outcome, interruption), used in sorted(groups.items()):
            self.interruptions.add(interruption, used.runs, used["gpu_seconds"])
            if size_band != UNKNOWN_BAND:
                self.by_size_band[size_band] += used.runs
                self.core_seconds_by_size_band[size_band] += used["core_seconds"]
            if not used.runs:
                continue
            self.by_outcome[outcome] += used.runs
            if wait_band != UNKNOWN_BAND:
                self.by_queue_and_wait_band[queue][wait_band] += used.runs
