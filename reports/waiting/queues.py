"""How busy each queue is, and lists of waiting jobs."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from django.db.models import Count, QuerySet

from jobs.models import Cluster, PendingJob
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
    queues = {submitted_queue(queue.name): queue for queue in cluster.queues.filter(is_open=True)}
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


def _reasons_by_queue(cluster: Cluster) -> dict[str, Counter[str]]:
    """A waiting range of an array counts as one job."""
    entries = cluster.pending_jobs.filter(is_best_in_queue=True)
    reasons: dict[str, Counter[str]] = defaultdict(Counter)
    for queue, code, jobs in entries.values_list("queue", "reason").annotate(jobs=Count("*")):
        reasons[queue][family_of(code)] += jobs
    return reasons


@dataclass(frozen=True)
class WaitingList:
    shown: list[Waiting]
    total: int

    @classmethod
    def of(cls, entries: QuerySet[PendingJob], limit: int) -> "WaitingList":
        best = entries.filter(is_best=True)
        total = best.count()
        if not total:
            return cls([], 0)
        first = best.select_related("cluster").order_by("pk")[:limit]
        return cls(Waiting.each_of(first), total)

    @property
    def is_cut_short(self) -> bool:
        return self.total > len(self.shown)
