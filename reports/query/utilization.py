"""The share of a cluster's capacity that jobs held, over the time that has job records."""

from collections.abc import Mapping
from datetime import date

from jobs.models import Cluster
from jobs.sums.amounts import Amount
from jobs.sums.measures import CORE_HOURS, GPU_HOURS, Measure, Unit
from jobs.sums.summing import Names
from jobs.sums.time_steps import DAY, TimeStep
from reports.coverage.recorded import Coverage
from reports.periods import Period
from reports.query.capacity import Capacity
from reports.query.sums import Sums
from reports.query.totals import TRES, Totals
from reports.spans import Span


def _utilization(name: str, title: str) -> Measure:
    """Its sums come from `shares_of_capacity`, and leave out time whose capacity is not known."""
    held = Amount(f"{name}_held", of_run=None)
    return Measure(name, title, Unit.SHARE, held, per=Amount(f"{name}_capacity", of_run=None))


# With Slurm's name for each one's resource.
UTILIZATIONS = {
    _utilization("utilization", "Utilisation of cores"): "cpu",
    _utilization("gpu_utilization", "Utilisation of GPUs"): "gres/gpu",
}


class RecordedCapacity:
    """One resource's capacity in resource-seconds, beside what jobs held of it on each day."""

    def __init__(
        self, capacity: Capacity, coverage: Coverage, by_day: Mapping[date, Totals], tres: str
    ) -> None:
        self._reported = capacity.reported(tres)
        self._coverage = coverage
        self._held_by_day = {day: used[TRES[tres].column] for day, used in by_day.items()}

    def held(self, span: Span) -> int:
        cluster = self._coverage.cluster
        first = span.first_day(cluster)
        last = span.last_day(cluster)
        return sum(held for day, held in self._held_by_day.items() if first <= day <= last)

    def known(self, span: Span) -> int | None:
        reported = self._reported.seconds_in(span)
        if not (reported and self._coverage.inside(span)):
            return None
        return reported - self.not_recorded(span)

    def not_recorded(self, span: Span) -> int:
        """A few long runs can reach into the time without records, and their part is known."""
        covered = self._coverage.inside(span)
        reported_inside = sum(map(self._reported.seconds_in, covered))
        reported_outside = self._reported.seconds_in(span) - reported_inside
        held_outside = self.held(span) - sum(map(self.held, covered))
        return max(reported_outside - held_outside, 0)


def shares_of_capacity(
    cluster: Cluster, period: Period, step: TimeStep | None
) -> dict[Names, Totals]:
    """Return the sums that the UTILIZATIONS are made of, for each step or for the whole period."""
    by_day = Sums(cluster, period).by(DAY, [CORE_HOURS, GPU_HOURS])
    capacity = Capacity(cluster, period)
    coverage = Coverage(cluster)
    spans = _spans_of_steps(coverage, period, step)
    found: dict[Names, Totals] = {}
    for measure, tres in UTILIZATIONS.items():
        held, had = measure.amounts
        recorded = RecordedCapacity(capacity, coverage, by_day, tres)
        for names, span in spans.items():
            if known := recorded.known(span):
                sums = {held.column: recorded.held(span), had.column: known}
                found.setdefault(names, Totals()).add(sums)
    return found


def _spans_of_steps(coverage: Coverage, period: Period, step: TimeStep | None) -> dict[Names, Span]:
    cluster = coverage.cluster
    whole = Span.of(period, cluster)
    if step is None:
        return {(): whole}
    days = [day for covered in coverage.inside(whole) for day in covered.days(cluster)]
    return {
        (first_day,): Span.of_days(first_day, first_day + step.length, cluster).overlap(whole)
        for first_day in set(map(step.first_day, days))
    }
