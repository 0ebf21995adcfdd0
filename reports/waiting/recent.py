"""How long jobs really waited lately, counted from when they became eligible to run.

These are totals with no names, so they pass no gate.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

from django.db.models import F, QuerySet
from django.db.models.functions import Coalesce, Greatest

from jobs import present
from jobs.models import Cluster, Job, PendingJob
from jobs.sources.queue_names import submitted_queue

RECENT_SECONDS = 14 * 86400
MIN_RUNS = 10
MAX_RUNS = 10_000
# A queue with this many of the latest runs needs no older ones.
ENOUGH_RUNS = 100
# Similar jobs are within these factors of each other.
CORES_FACTOR = 2
TIME_LIMIT_FACTOR = 4

ELIGIBLE_AT = Greatest(Coalesce("eligible", "submit"), "submit")
_WAIT_SECONDS = Greatest(F("start") - ELIGIBLE_AT, 0)


@dataclass(frozen=True)
class Waits:
    runs: int
    median_seconds: int
    ninetieth_percentile_seconds: int


def waits_by_queue(cluster: Cluster) -> dict[str, Waits]:
    recent = _recent_runs(cluster).values_list("queue", _WAIT_SECONDS)
    latest = list(recent[:MAX_RUNS])
    if len(latest) == MAX_RUNS:
        # One large array would otherwise leave no room for the other queues.
        runs_in = Counter(queue for queue, _ in latest)
        busy = {queue for queue, runs in runs_in.items() if runs >= ENOUGH_RUNS}
        latest = [(queue, seconds) for queue, seconds in latest if queue in busy]
        latest += recent.exclude(queue__in=busy)[:MAX_RUNS]
    by_queue = defaultdict(list)
    for queue, seconds in latest:
        by_queue[submitted_queue(queue)].append(seconds)
    return {queue: _summary(waits) for queue, waits in by_queue.items() if len(waits) >= MIN_RUNS}


def similar_waits(job: PendingJob) -> Waits | None:
    similar = _recent_runs(job.cluster).filter(queue=job.queue)
    if job.gpus:
        similar = similar.filter(gpus__gt=0)
    elif job.gpus == 0:
        similar = similar.filter(gpus=0)
    if job.cores:
        similar = similar.filter(cores__range=_around(job.cores, CORES_FACTOR))
    if job.time_limit_seconds:
        limits = _around(job.time_limit_seconds, TIME_LIMIT_FACTOR)
        similar = similar.filter(time_limit_seconds__range=limits)
    waits = list(similar.values_list(_WAIT_SECONDS, flat=True)[:MAX_RUNS])
    return _summary(waits) if len(waits) >= MIN_RUNS else None


def _around(amount: int, factor: int) -> tuple[float, float]:
    return amount / factor, amount * factor


def _recent_runs(cluster: Cluster) -> QuerySet[Job]:
    since = present.now() - RECENT_SECONDS
    return cluster.jobs.filter(until__gte=since, start__gte=F("submit")).order_by("-until")


def _summary(waits: list[int]) -> Waits:
    waits = sorted(waits)
    return Waits(
        runs=len(waits),
        median_seconds=waits[math.ceil(0.5 * len(waits)) - 1],
        ninetieth_percentile_seconds=waits[math.ceil(0.9 * len(waits)) - 1],
    )
