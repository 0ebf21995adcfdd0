"""A period beside the one before it, like for like."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta

from jobs.figures.efficiency import ratio
from jobs.models import Cluster
from reports.coverage.recorded import Coverage
from reports.periods import ONE_DAY, Period
from reports.query.sums import Sums
from reports.query.totals import Totals
from reports.spans import Span


@dataclass(frozen=True)
class Earlier:
    """The time to compare a period with, on one cluster."""

    period: Period
    # Below 1 while the later period's last day is not over.
    weight: float
    is_fair: bool


def earlier_than(period: Period, coverage: Coverage) -> Earlier | None:
    """Where a period's records stop early, stop the period before at the same point."""
    cluster = coverage.cluster
    previous = period.previous()
    covered = coverage.of_period(period)
    if not (previous and covered):
        return None
    whole = Span.of(period, cluster)
    so_far = Span(whole.since, covered[-1].before)
    weight = 1.0
    if so_far != whole:
        whole_previous = Span.of(previous, cluster)
        first_day = whole_previous.first_day(cluster)
        same_point = first_day + timedelta(days=len(so_far.days(cluster)))
        its_end = whole_previous.last_day(cluster) + ONE_DAY
        previous = Period.of_days(first_day, min(same_point, its_end))
        weight = so_far.seconds / Span.of(previous, cluster).seconds
    is_fair = coverage.has_all_of(so_far) and coverage.has_all_of(Span.of(previous, cluster))
    return Earlier(previous, weight, is_fair)


@dataclass(frozen=True)
class Comparison:
    """Amounts change by a fraction of what they were, and efficiencies by their difference."""

    now: Totals
    before: Totals
    period_before: Period

    @property
    def core_hours(self) -> float | None:
        return _growth(self.now.core_hours, self.before.core_hours)

    @property
    def gpu_hours(self) -> float | None:
        return _growth(self.now.gpu_hours, self.before.gpu_hours)

    @property
    def cpu_efficiency(self) -> float | None:
        return _difference(self.now.cpu_efficiency, self.before.cpu_efficiency)

    @property
    def memory_efficiency(self) -> float | None:
        return _difference(self.now.memory_efficiency, self.before.memory_efficiency)

    @property
    def gpu_efficiency(self) -> float | None:
        return _difference(self.now.gpu_efficiency, self.before.gpu_efficiency)


def compare(
    now: Totals,
    period: Period,
    coverages: Iterable[Coverage],
    sums_of: Callable[[Cluster, Period], Sums] = Sums,
) -> Comparison | None:
    """Return nothing unless both periods are made of days, and are known on every cluster."""
    before = Totals()
    period_before = None
    for coverage in coverages:
        if not Span.of(period, coverage.cluster).is_whole_days(coverage.cluster):
            return None
        earlier = earlier_than(period, coverage)
        if earlier is None or not earlier.is_fair:
            return None
        used = sums_of(coverage.cluster, earlier.period).total()
        before.add({column: round(amount * earlier.weight) for column, amount in used.items()})
        period_before = earlier.period
    if not (before and period_before):
        return None
    return Comparison(now, before, period_before)


def _growth(now: float, before: float) -> float | None:
    return ratio(now - before, before)


def _difference(now: float | None, before: float | None) -> float | None:
    if now is None or before is None:
        return None
    return now - before
