"""The forecasts that the periodic work has prepared, as pages and commands read them."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Q

from jobs import present
from jobs.models import Cluster, PendingJob
from jobs.models.plain_queries import row_where, rows_where
from jobs.sources.queue_names import submitted_queue
from reports.display.formatting import duration
from reports.models.forecasts import ForecastReview, JobForecast, QueueOutlook
from reports.waiting import recent
from reports.waiting.recent import CORES_FACTOR, TIME_LIMIT_FACTOR, Waits

MINUTE = 60
HOUR = 3600
DAY = 86400
# An older outlook means that the periodic work has stopped.
MAX_AGE_SECONDS = HOUR
# A shorter time limit is worth naming if it halves the wait, and saves this much.
MIN_GAIN_SECONDS = 30 * MINUTE


@dataclass(frozen=True)
class Forecast:
    """A wait that is still to come. These keys are public."""

    median_seconds: int
    ninetieth_percentile_seconds: int

    @property
    def likely(self) -> str:
        if self.median_seconds < MINUTE:
            return "within a minute"
        return f"in about {_roughly(self.median_seconds, round)}"

    @property
    def bound(self) -> str:
        return _roughly(max(self.ninetieth_percentile_seconds, MINUTE), math.ceil)

    @property
    def sentence(self) -> str:
        return f"Likely {self.likely}; nine times in ten within {self.bound}."


def _roughly(seconds: int, to_whole: Callable[[float], int]) -> str:
    """A forecast is seldom within a factor of two, so it is given in one round unit."""
    if seconds >= 2 * DAY:
        return f"{to_whole(seconds / DAY):,} d"
    if seconds >= HOUR:
        return f"{to_whole(seconds / HOUR)} h"
    step = 5 * MINUTE if seconds >= 10 * MINUTE else MINUTE
    return duration(to_whole(seconds / step) * step)


@dataclass(frozen=True)
class Accuracy:
    """How the forecasts did for the jobs that arrived in a period."""

    since: int
    before: int
    jobs: int
    share_within_factor_of_two: float
    share_within_bound: float


@dataclass(frozen=True)
class CommonSize:
    """A size of job that is common in a queue, and the wait of one that is submitted now."""

    queue: str
    cores: int
    gpus: int
    time_limit_seconds: int
    median_seconds: int
    ninetieth_percentile_seconds: int

    @property
    def forecast(self) -> Forecast:
        return Forecast(self.median_seconds, self.ninetieth_percentile_seconds)


@dataclass(frozen=True)
class LikelyWait:
    forecast: Forecast
    # A size with a shorter time limit, where that would clearly start sooner.
    shorter: CommonSize | None


def job_key(job_id: str) -> str:
    """The id of a range changes as its tasks start, so it goes by its array's number."""
    return job_id.partition("_[")[0]


class Outlook:
    """One cluster's prepared forecasts. While none are fresh, it has no forecast to give."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster

    @cached_property
    def _stored(self) -> QueueOutlook | None:
        is_fresh = Q(prepared_at__gte=present.now() - MAX_AGE_SECONDS)
        return row_where(QueueOutlook, Q(cluster=self.cluster) & is_fresh)

    @property
    def prepared_at(self) -> int | None:
        return self._stored.prepared_at if self._stored else None

    @property
    def is_rough(self) -> bool:
        return self._stored is not None and self._stored.is_rough

    @cached_property
    def accuracy(self) -> Accuracy | None:
        review = row_where(ForecastReview, Q(cluster=self.cluster))
        if self._stored is None or review is None or review.accuracy is None:
            return None
        return Accuracy(**review.accuracy)

    @cached_property
    def waits_by_queue(self) -> dict[str, Waits]:
        if self._stored is None:
            return recent.waits_by_queue(self.cluster)
        return {queue: Waits(**waits) for queue, waits in self._stored.waits_by_queue.items()}

    def forecasts_of(self, entries: Collection[PendingJob]) -> dict[int, Forecast]:
        """Return the forecasts that there are, by the primary key of the entry."""
        if self._stored is None:
            return {}
        job_keys = {job_key(entry.job_id) for entry in entries}
        stored = rows_where(JobForecast, Q(cluster=self.cluster, job_key__in=job_keys))
        by_key = {}
        for row in stored:
            forecast = Forecast(row.median_seconds, row.ninetieth_percentile_seconds)
            by_key[row.job_key, row.queue, row.qos] = forecast
        keys = {entry.pk: (job_key(entry.job_id), entry.queue, entry.qos) for entry in entries}
        return {pk: by_key[key] for pk, key in keys.items() if key in by_key}

    def likely_wait(self, queue: str, *, cores: int, gpus: int, seconds: int) -> LikelyWait | None:
        """Return the wait of a job that is submitted now, if jobs like it are common."""
        alike = [
            size
            for size in self._common_sizes
            if size.queue == submitted_queue(queue)
            and bool(size.gpus) == bool(gpus)
            and _factor(size.gpus, gpus) <= CORES_FACTOR
            and _factor(size.cores, cores) <= CORES_FACTOR
        ]
        similar = [
            size for size in alike if _factor(size.time_limit_seconds, seconds) <= TIME_LIMIT_FACTOR
        ]
        if not similar:
            return None
        nearest = min(
            similar,
            key=lambda size: _factor(size.cores, cores) * _factor(size.time_limit_seconds, seconds),
        )
        sooner = [
            size
            for size in alike
            if size.time_limit_seconds < seconds and _clearly_starts_sooner(size, nearest)
        ]
        shorter = max(sooner, key=lambda size: size.time_limit_seconds, default=None)
        return LikelyWait(nearest.forecast, shorter)

    @cached_property
    def _common_sizes(self) -> list[CommonSize]:
        if self._stored is None:
            return []
        return [CommonSize(**size) for size in self._stored.common_sizes]


def _factor(one: int, other: int) -> float:
    return max(one, other, 1) / max(min(one, other), 1)


def _clearly_starts_sooner(size: CommonSize, requested: CommonSize) -> bool:
    is_no_smaller = size.cores >= requested.cores and size.gpus >= requested.gpus
    gain_seconds = requested.median_seconds - size.median_seconds
    return (
        is_no_smaller
        and size.time_limit_seconds < requested.time_limit_seconds
        and gain_seconds >= max(MIN_GAIN_SECONDS, requested.median_seconds / 2)
        and size.ninetieth_percentile_seconds <= requested.ninetieth_percentile_seconds
    )
