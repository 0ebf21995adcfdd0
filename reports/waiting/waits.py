"""How long jobs really waited lately, counted from when they became eligible to run."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

from django.db.models import F, QuerySet
from django.db.models.functions import Coalesce, Greatest

from jobs.models import Cluster, Job, PendingJob
from jobs.sources import present
from jobs.sources.queue_names import submitted_queue

RECENT_DAYS = 14
MIN_RUNS, MAX_RUNS = 10, 10_000


@dataclass(frozen=True)
class Waits:
    runs: int
    median_seconds: int
    ninetieth_percentile_seconds: int


def _summary(waits: list[int]) -> Waits | None:
    if len(waits) < MIN_RUNS:
        return None
    waits.sort()
    return Waits(len(waits), *(waits[math.ceil(share * len(waits)) - 1] for share in (0.5, 0.9)))


def _recent(cluster: Cluster) -> QuerySet[Job]:
    """These are totals with no names, so they pass no gate."""
    since = present.now() - RECENT_DAYS * 86400
    return cluster.jobs.filter(until__gte=since, start__gte=F("submit")).order_by("-until")


_WAIT = Greatest(F("start") - Coalesce("eligible", "submit"), 0)


def waits_by_queue(cluster: Cluster) -> dict[str, Waits | None]:
    latest = list(_recent(cluster).values_list("queue", _WAIT)[:MAX_RUNS])
    if len(latest) == MAX_RUNS:
        # One large array would otherwise leave no room for the other queues.
        busy = [
            queue
            for queue, runs in Counter(queue for queue, _ in latest).items()
            if runs >= MAX_RUNS / 100
        ]
        latest = [pair for pair in latest if pair[0] in busy]
        latest += _recent(cluster).exclude(queue__in=busy).values_list("queue", _WAIT)[:MAX_RUNS]
    by_queue = defaultdict(list)
    for queue, seconds in latest:
        by_queue[submitted_queue(queue)].append(seconds)
    return {queue: _summary(waits) for queue, waits in by_queue.items()}


def similar_waits(job: PendingJob) -> Waits | None:
    """Similar is the same queue, with or without GPUs, and within a factor of two in cores and four in time."""
    similar = _recent(job.cluster).filter(queue=job.queue)
    if job.gpus is not None:
        similar = similar.filter(gpus__gt=0) if job.gpus else similar.filter(gpus=0)
    if job.cores:
        similar = similar.filter(cores__range=(job.cores / 2, job.cores * 2))
    if job.time_limit_seconds:
        similar = similar.filter(
            time_limit_seconds__range=(job.time_limit_seconds / 4, job.time_limit_seconds * 4)
        )
    return _summary([seconds for (seconds,) in similar.values_list(_WAIT)[:MAX_RUNS]])
