"""One person's overview: what is running, what just ended, what to fix, and how efficiency is trending."""

from collections import defaultdict
from datetime import date, timedelta
from functools import cached_property
from typing import Any

from django.db.models import QuerySet

from jobs.models import Job, PendingJob, User
from jobs.models.gate import OwnedQuerySet
from reports.advice.ranking import Ranking, rank
from reports.periods import DEFAULT_PRESET, Period, today
from reports.usage.sums import Totals, days_with_usage, sums
from reports.waiting.queues import WaitingList

SHOWN, TREND_WEEKS = 5, 12


class Overview:
    def __init__(self, viewer: User, person: User) -> None:
        self._viewer, self._person, self._clusters = viewer, person, viewer.access.clusters
        self._today = today(self._clusters.values())
        self.period = Period.named(DEFAULT_PRESET, self._today)

    def _theirs(self, rows: OwnedQuerySet[Any]) -> OwnedQuerySet[Any]:
        return rows.visible_to(self._viewer).owned_by(self._person)

    @property
    def _recent(self) -> QuerySet[Job]:
        return self._theirs(Job.objects.all()).in_period(self.period, self._clusters.values())

    @cached_property
    def running(self) -> list[Job]:
        return list(self._recent.unfinished().select_related("cluster").order_by("-start")[:SHOWN])

    @cached_property
    def running_count(self) -> int:
        return len(self.running) if len(self.running) < SHOWN else self._recent.unfinished().count()

    @cached_property
    def ended(self) -> list[Job]:
        ended = self._theirs(Job.objects.all()).ended()
        return list(ended.select_related("cluster").order_by("-until")[:SHOWN])

    @cached_property
    def waiting(self) -> WaitingList:
        return WaitingList.of(self._theirs(PendingJob.objects.all()), SHOWN)

    @cached_property
    def savings(self) -> Ranking:
        return rank(self._viewer, self._clusters.values(), self.period, person=self._person)

    @cached_property
    def _by_day(self) -> dict[tuple[int, date], Totals]:
        span = Period.of_days(
            self._today - timedelta(weeks=TREND_WEEKS, days=-1), self._today + timedelta(days=1)
        )
        return {
            (pk, day): used
            for pk in self._person.access.logins
            for (day,), used in sums(self._clusters[pk], span, self._theirs, ("day",)).items()
        }

    def _between(self, first_days_ago: int, last_days_ago: int) -> dict[tuple[int, date], Totals]:
        return {
            key: used
            for key, used in self._by_day.items()
            if last_days_ago <= (self._today - key[1]).days <= first_days_ago
        }

    @cached_property
    def totals(self) -> Totals:
        return Totals.of(self._between(29, 0).values())

    @cached_property
    def previous(self) -> Totals | None:
        """There is none to compare with until the records go back that far."""
        spans = [
            days_with_usage(self._clusters[pk]) for pk in {pk for pk, _ in self._between(59, 0)}
        ]
        is_covered = all(span and span[0] <= self._today - timedelta(days=59) for span in spans)
        return (Totals.of(self._between(59, 30).values()) or None) if is_covered else None

    @property
    def currency(self) -> str:
        """Money is shown only where every cluster that was used has the same currency."""
        currencies = {self._clusters[pk].currency for pk, _ in self._between(29, 0)}
        return currencies.pop() if len(currencies) == 1 else ""

    @property
    def weeks(self) -> dict[date, Totals]:
        """By the last day of each seven."""
        weeks: dict[date, Totals] = defaultdict(Totals)
        for (_, day), used in self._by_day.items():
            weeks[self._today - timedelta(weeks=(self._today - day).days // 7)].add(used)
        return dict(sorted(weeks.items()))
