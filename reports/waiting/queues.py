"""How busy each queue is, and lists of waiting jobs."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Q, QuerySet

from jobs.models import Cluster, PendingJob
from jobs.models.compiled_once import Limit, compiled_once
from jobs.models.plain_queries import all_of
from jobs.sources.queue_names import submitted_queue
from reports.waiting.outlook import Outlook
from reports.waiting.priority import Waiting
from reports.waiting.reasons import family_of
from reports.waiting.recent import Waits


@dataclass
class QueueRow:
    """A queue, as the API gives it. These keys are public."""

    cluster: str
    queue: str
    max_seconds: int | None
    cores_total: int | None
    cores_busy: int | None
    cores_free: int | None
    gpus_total: int | None
    gpus_busy: int | None
    gpus_free: int | None
    waiting: int | None
    waiting_by_reason: dict[str, int]
    recent_waits: Waits | None


def queue_rows(outlook: Outlook) -> list[QueueRow]:
    """These are totals with no names, so they pass no gate."""
    cluster = outlook.cluster
    is_polled = bool(cluster.queue_read_at)
    reasons = _reasons_by_queue(cluster)
    waits = outlook.waits_by_queue
    queues = {
        submitted_queue(queue.name): queue for queue in all_of(cluster.queues) if queue.is_open
    }
    return [
        QueueRow(
            cluster=cluster.name,
            queue=name,
            max_seconds=queue.max_seconds,
            cores_total=queue.cores_total,
            cores_busy=queue.cores_busy,
            cores_free=queue.cores_free,
            gpus_total=queue.gpus_total,
            gpus_busy=queue.gpus_busy,
            gpus_free=queue.gpus_free,
            waiting=reasons[name].total() if is_polled else None,
            waiting_by_reason=dict(reasons[name].most_common()),
            recent_waits=waits.get(name),
        )
        for name, queue in queues.items()
        if is_polled or name in waits
    ]


@compiled_once
def _jobs_by_reason(entries: Q) -> QuerySet[Any, tuple[str, str, int]]:
    return PendingJob.objects.filter(entries).values_list("queue", "reason").annotate(Count("pk"))


@compiled_once
def _jobs_by_cluster(entries: Q) -> QuerySet[Any, tuple[int, int]]:
    return PendingJob.objects.filter(entries).values_list("cluster").annotate(Count("pk"))


@compiled_once
def _first_entries(entries: Q, limit: Limit) -> QuerySet[PendingJob]:
    return PendingJob.objects.filter(entries).select_related("cluster").order_by("pk")[: limit.rows]


def _reasons_by_queue(cluster: Cluster) -> dict[str, Counter[str]]:
    """A waiting range of an array counts as one job."""
    reasons: dict[str, Counter[str]] = defaultdict(Counter)
    for queue, code, jobs in _jobs_by_reason(Q(cluster=cluster, is_best_in_queue=True)):
        reasons[queue][family_of(code)] += jobs
    return reasons


@dataclass(frozen=True)
class WaitingList:
    shown: list[Waiting]
    total: int

    @classmethod
    def of(cls, entries: Q, limit: int) -> "WaitingList":
        best = entries & Q(is_best=True)
        total = sum(jobs for _, jobs in _jobs_by_cluster(best))
        if not total:
            return cls([], 0)
        return cls(Waiting.each_of(_first_entries(best, Limit(limit))), total)

    @property
    def is_cut_short(self) -> bool:
        return self.total > len(self.shown)
