"""A span of time in epoch seconds."""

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

    def is_whole_days(self, cluster: Cluster) -> bool:
        edges = (self.since, self.before)
        return all(start_of(day_of(edge, cluster), cluster) == edge for edge in edges)
