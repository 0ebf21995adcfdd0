"""Spans of time in epoch seconds, and how a period falls into whole days and parts of days."""

from dataclasses import dataclass
from datetime import date

from jobs.models import Cluster
from reports.periods import ONE_DAY, Period, day_of, start_of


@dataclass(frozen=True, order=True)
class Span:
    """From `since` up to `before`, which is left out. It is empty if `before` is not later."""

    since: int
    before: int

    @classmethod
    def of(cls, period: Period, cluster: Cluster) -> "Span":
        since, before = period.bounds(cluster.zone)
        return cls(since, before)

    @classmethod
    def of_days(cls, first: date, after_last: date, cluster: Cluster) -> "Span":
        return cls(start_of(first, cluster), start_of(after_last, cluster))

    @property
    def seconds(self) -> int:
        return max(self.before - self.since, 0)

    def overlap(self, other: "Span") -> "Span":
        return Span(max(self.since, other.since), min(self.before, other.before))

    def first_day(self, cluster: Cluster) -> date:
        return day_of(self.since, cluster)

    def last_day(self, cluster: Cluster) -> date:
        return day_of(self.before - 1, cluster)

    def days(self, cluster: Cluster) -> list[date]:
        """Return every day that it touches."""
        if not self.seconds:
            return []
        first = self.first_day(cluster)
        count = (self.last_day(cluster) - first).days + 1
        return [first + offset * ONE_DAY for offset in range(count)]


class DaysOfPeriod:
    """Stored sums answer for the whole days, and the runs themselves for the parts left over."""

    def __init__(self, period: Period, cluster: Cluster) -> None:
        whole = Span.of(period, cluster)
        self.first = whole.first_day(cluster)
        if start_of(self.first, cluster) < whole.since:
            self.first += ONE_DAY
        self.after_last = day_of(whole.before, cluster)

        if self.first > self.after_last:
            self.part_days = [whole]
        else:
            opening = Span(whole.since, start_of(self.first, cluster))
            closing = Span(start_of(self.after_last, cluster), whole.before)
            self.part_days = [span for span in (opening, closing) if span.seconds]
