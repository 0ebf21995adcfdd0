"""Which times the portal has jobs for. Outside them nothing is idle or zero: it is not known."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

from django.db.models import QuerySet

from jobs import present
from jobs.models import Cluster, DailyQueueUsage, Job
from jobs.models.compiled_once import compiled_once
from reports.coverage.freshness import Freshness
from reports.periods import ONE_DAY, Period, day_label, day_of, start_of
from reports.spans import Span

# A week with no job waiting or running is more likely a file that was never loaded than a lull.
MAX_QUIET_DAYS = 6
# When this many runs end on the first day that any does, the days before it were not recorded.
BUSY_DAY_RUNS = 10
MAX_SPANS_NAMED = 4


class Coverage:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster

    @cached_property
    def _freshness(self) -> Freshness:
        return Freshness(self.cluster)

    @cached_property
    def spans(self) -> list[Span]:
        """In order, and with a gap between each two."""
        spans = self._recorded_spans()
        polled_at = self._freshness.polled_at
        if polled_at:
            # A poll that finds no jobs shows that there were none.
            latest_record = spans[-1].since if spans else polled_at
            spans.append(Span(self._freshness.polled_since or latest_record, polled_at))
        last_read = max(polled_at or 0, self.cluster.loaded_at or 0) or present.now()
        return _merged(span.overlap(Span(0, last_read)) for span in spans)

    def _recorded_spans(self) -> list[Span]:
        days = _days_with_usage(self.cluster)
        if not days:
            return []
        first_full_day = self._first_full_day(days[0])
        groups_of_days = _split_at_gaps(day for day in days if day >= first_full_day)
        return [
            Span.of_days(group[0], group[-1] + ONE_DAY, self.cluster) for group in groups_of_days
        ]

    def _first_full_day(self, first_used_day: date) -> date:
        """A dump holds the long jobs that began before it, but not the short ones beside them."""
        earliest = _first_runs_to_end(self.cluster, since=start_of(first_used_day, self.cluster))
        ending_days = {day_of(run.until, self.cluster) for run in earliest}
        if len(earliest) < BUSY_DAY_RUNS or len(ending_days) > 1:
            return first_used_day
        return day_of(max(run.submit for run in earliest), self.cluster)

    @cached_property
    def confirmed_until(self) -> int:
        """The time of the last poll, or of the last record in the files that were loaded."""
        if not self.spans:
            return 0
        end = self.spans[-1].before
        if self._freshness.polled_at:
            return end
        return max(_last_end(self.cluster, at_latest=end), default=end)

    def inside(self, span: Span) -> list[Span]:
        """Return the covered parts of a span."""
        overlaps = (span.overlap(covered) for covered in self.spans)
        return [overlap for overlap in overlaps if overlap.seconds]

    def of_period(self, period: Period) -> list[Span]:
        return self.inside(Span.of(period, self.cluster))

    def has_all_of(self, span: Span) -> bool:
        return self.inside(span) == [span]

    def is_partial(self, period: Period) -> bool:
        """Say whether any of the period before today is missing.

        An open end reaches only as far as the records do.
        """
        if not self.spans:
            return False
        whole = Span.of(period, self.cluster)
        since = whole.since if period.start else self.spans[0].since
        before = whole.before if period.end else self.spans[-1].before
        start_of_today = start_of(day_of(present.now(), self.cluster), self.cluster)
        past = Span(since, min(before, start_of_today))
        return past.seconds > 0 and not self.has_all_of(past)

    def dates_in(self, period: Period) -> list[str]:
        """Return each covered span of the period in words."""
        labels = []
        for span in self.of_period(period):
            first = day_label(span.first_day(self.cluster))
            last = day_label(span.last_day(self.cluster))
            labels.append(first if first == last else f"{first} to {last}")
        return labels


@dataclass(frozen=True)
class PartlyCovered:
    cluster: Cluster
    dates: list[str]

    @property
    def sentence(self) -> str:
        if not self.dates:
            return f"No jobs of {self.cluster} are recorded for this period."
        dates = ", ".join(self.dates[:MAX_SPANS_NAMED])
        if len(self.dates) > MAX_SPANS_NAMED:
            dates += " and some later days"
        return f"The jobs of {self.cluster} are recorded only for {dates}."


def partly_covered(coverages: Iterable[Coverage], period: Period) -> list[PartlyCovered]:
    return [
        PartlyCovered(coverage.cluster, coverage.dates_in(period))
        for coverage in coverages
        if coverage.is_partial(period)
    ]


def _split_at_gaps(days: Iterable[date]) -> list[list[date]]:
    groups_of_days: list[list[date]] = []
    for day in days:
        if groups_of_days and (day - groups_of_days[-1][-1]).days <= MAX_QUIET_DAYS + 1:
            groups_of_days[-1].append(day)
        else:
            groups_of_days.append([day])
    return groups_of_days


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(span for span in spans if span.seconds):
        if merged and span.since <= merged[-1].before:
            merged[-1] = Span(merged[-1].since, max(merged[-1].before, span.before))
        else:
            merged.append(span)
    return merged


def last_day_with_usage(clusters: Iterable[Cluster]) -> date | None:
    # One query for each, since the index then gives the answer without a scan.
    return max((day for cluster in clusters for day in _last_day(cluster)), default=None)


@compiled_once
def _last_day(cluster: Cluster) -> QuerySet[Any, date]:
    recorded: QuerySet[Any] = DailyQueueUsage.objects.filter(cluster=cluster)
    return recorded.order_by("-day").values_list("day", flat=True)[:1]


@compiled_once
def _days_with_usage(cluster: Cluster) -> QuerySet[Any, date]:
    recorded: QuerySet[Any] = DailyQueueUsage.objects.filter(cluster=cluster)
    return recorded.order_by("day").values_list("day", flat=True).distinct()


@compiled_once
def _first_runs_to_end(cluster: Cluster, since: int) -> QuerySet[Any, Any]:
    runs = Job.objects.filter(cluster=cluster, until__gte=since)
    return runs.order_by("until").values_list("until", "submit", named=True)[:BUSY_DAY_RUNS]


@compiled_once
def _last_end(cluster: Cluster, at_latest: int) -> QuerySet[Any, int]:
    runs = Job.objects.filter(cluster=cluster, until__lte=at_latest)
    return runs.order_by("-until").values_list("until", flat=True)[:1]
