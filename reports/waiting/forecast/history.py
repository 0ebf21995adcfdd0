"""Reads a cluster's runs and waiting jobs into a timeline. Nothing here names anyone."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from django.db.models import F, Min, Q, QuerySet

from jobs.models import Cluster
from jobs.sources.parsing.array_ranges import task_ranges
from jobs.sources.queue_names import submitted_queue
from jobs.sources.records import UNFINISHED
from jobs.units import MIB
from reports.waiting.forecast.timeline import (
    LOOKBACK_RUNS,
    LOOKBACK_SECONDS,
    NEVER,
    Origin,
    Timeline,
)
from reports.waiting.places import Places
from reports.waiting.recent import ELIGIBLE_AT

# No limit, or an absurd one, counts as this. It also keeps sums of core-seconds within 64 bits.
LONGEST_LIMIT_SECONDS = 90 * 86400
ROWS_PER_READ = 5000


class TimelineRow(NamedTuple):
    """One row of a Timeline, which explains the fields."""

    pk: int
    origin: Origin
    eligible: int
    start: int
    left_queue: int
    end: int
    tasks: int
    cores: int
    gpus: int
    memory_mib: int
    limit_seconds: int
    user: int
    queue: int
    qos: int


_RECORD = np.dtype([(name, np.int64) for name in TimelineRow._fields])
_REQUEST = ("gpus", "time_limit_seconds", "user", "queue", "qos")


def _timeline_of(rows: Iterable[TimelineRow]) -> Timeline:
    records = np.fromiter(rows, dtype=_RECORD)
    return Timeline(**{name: records[name] for name in TimelineRow._fields})


def queued_runs(cluster: Cluster) -> QuerySet[Any]:
    """Leave out the runs that were cancelled while held, and the later parts of a resized job."""
    was_cancelled_in_queue = Q(start=None, eligible__isnull=False, eligible__lte=F("until"))
    runs = cluster.jobs.filter(Q(start__gte=F("submit")) | was_cancelled_in_queue)
    return runs.annotate(eligible_at=ELIGIBLE_AT)


@dataclass
class QueueHistory:
    cluster: Cluster
    _since: int = NEVER
    _timeline: Timeline | None = None

    @cached_property
    def first_submit(self) -> int:
        return self.cluster.jobs.aggregate(first=Min("submit"))["first"] or NEVER

    def reach_back(self, moment: int, seconds: int, ended_runs: int) -> int:
        """Go back from a moment by some time, but past no more than so many runs."""
        since = moment - seconds
        ended = queued_runs(self.cluster).exclude(state__in=UNFINISHED)
        ends = ended.filter(until__gte=since, until__lt=moment).values_list("until", flat=True)
        return int(ends.order_by("-until")[ended_runs - 1 :].first() or since)

    def timeline(self, since: int) -> Timeline:
        """Return a timeline that can answer any question from a moment on."""
        since = self.reach_back(since, LOOKBACK_SECONDS, LOOKBACK_RUNS)
        if self._timeline is None or since < self._since:
            self._timeline = self._runs(since).joined_by(self._waiting)
            self._since = since
        return self._timeline

    def _runs(self, since: int) -> Timeline:
        runs = queued_runs(self.cluster).filter(until__gte=since)
        columns = ("pk", "eligible_at", "start", "until", "state", "cores", "cores_requested")
        found = runs.values_list(*columns, "memory_requested_bytes", *_REQUEST, named=True)
        # Within one second, jobs came in the order of their ids.
        ordered = found.order_by("submit", "job_id", "rerun_start")
        return _timeline_of(map(_row_of_run, ordered.iterator(ROWS_PER_READ)))

    @cached_property
    def entries(self) -> list[Any]:
        """The waiting jobs that compete for a place, each once for every queue and QOS."""
        hopeless_pks = Places(self.cluster).hopeless_pks
        ranked = self.cluster.pending_jobs.filter(position__isnull=False).order_by("pk")
        columns = ("pk", "job_id", "submit", "eligible", "is_best_in_queue", "cores")
        found = ranked.values_list(*columns, "memory_bytes", *_REQUEST, named=True)
        return [entry for entry in found if entry.pk not in hopeless_pks]

    @cached_property
    def _waiting(self) -> Timeline:
        read_at = self.cluster.queue_read_at or 0
        return _timeline_of(_row_of_entry(entry, read_at) for entry in self.entries)


def _row_of_run(run: Any) -> TimelineRow:
    start = run.start or NEVER
    return TimelineRow(
        pk=run.pk,
        origin=Origin.RUN,
        eligible=min(run.eligible_at, start),
        start=start,
        left_queue=run.start or run.until,
        end=NEVER if run.state in UNFINISHED else run.until,
        tasks=1,
        cores=run.cores_requested or run.cores or 1,
        gpus=run.gpus or 0,
        memory_mib=(run.memory_requested_bytes or 0) // MIB,
        limit_seconds=_limit_seconds(run.time_limit_seconds),
        user=name_number(run.user),
        queue=queue_number(run.queue),
        qos=name_number(run.qos),
    )


def _row_of_entry(entry: Any, read_at: int) -> TimelineRow:
    eligible = max(entry.eligible or 0, entry.submit or read_at)
    return TimelineRow(
        pk=entry.pk,
        origin=Origin.QUEUE,
        eligible=min(eligible, read_at),
        start=NEVER,
        left_queue=NEVER,
        end=NEVER,
        tasks=_task_count(entry.job_id) if entry.is_best_in_queue else 0,
        cores=entry.cores or 1,
        gpus=entry.gpus or 0,
        memory_mib=(entry.memory_bytes or 0) // MIB,
        limit_seconds=_limit_seconds(entry.time_limit_seconds),
        user=name_number(entry.user),
        queue=queue_number(entry.queue),
        qos=name_number(entry.qos),
    )


def _limit_seconds(time_limit_seconds: int | None) -> int:
    return min(time_limit_seconds or LONGEST_LIMIT_SECONDS, LONGEST_LIMIT_SECONDS)


def _task_count(job_id: str) -> int:
    _, is_range, tasks = job_id.partition("_[")
    if not is_range:
        return 1
    return sum(len(part) for part in task_ranges(tasks.rstrip("]")) if part) or 1


@lru_cache(maxsize=2**14)
def name_number(name: str) -> int:
    """A checksum gives a name the same number whenever trees are fitted and whenever used."""
    return zlib.crc32(name.encode())


def queue_number(queue: str) -> int:
    return name_number(submitted_queue(queue))
