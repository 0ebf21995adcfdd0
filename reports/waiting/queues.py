"""How busy each queue is, and where a person stands in the fairshare tree."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from django.db.models import Count, QuerySet

from jobs.models import Cluster, PendingJob, Share, User
from jobs.models.gate import ROOT
from jobs.sources import present
from jobs.sources.queue_names import submitted_queue
from reports.waiting.limits import Limits
from reports.waiting.reasons import explain, family_of
from reports.waiting.waits import Waits, waits_by_queue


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


def queue_is_stale(cluster: Cluster) -> bool:
    poll = cluster.polls.filter(source="queue").first() if cluster.polls_slurm else None
    return bool(poll and (poll.failures or not poll.is_on or poll.has_stalled(present.now())))


def queue_rows(cluster: Cluster) -> list[QueueRow]:
    """These are totals with no names, so they pass no gate. A waiting array counts as one job."""
    reasons: dict[str, Counter[str]] = defaultdict(Counter)
    counts = (
        cluster.pending_jobs.filter(is_best_in_queue=True)
        .values_list("queue", "reason")
        .annotate(jobs=Count("*"))
    )
    for name, reason, jobs in counts:
        reasons[name][family_of(reason)] += jobs
    waits = waits_by_queue(cluster)
    queues = {submitted_queue(queue.name): queue for queue in cluster.queues.filter(is_open=True)}
    return [
        QueueRow(
            cluster.name,
            name,
            queue.max_seconds,
            *(
                queue.cores_total,
                queue.cores_busy,
                queue.cores_free,
                queue.gpus_total,
                queue.gpus_busy,
                queue.gpus_free,
            ),
            reasons[name].total() if cluster.queue_read_at else None,
            dict(reasons[name].most_common()),
            waits.get(name),
        )
        for name, queue in queues.items()
        if cluster.queue_read_at or waits.get(name)
    ]


@dataclass(frozen=True)
class WaitingList:
    jobs: list[PendingJob]
    total: int
    never_starting: list[PendingJob]

    @classmethod
    def of(cls, entries: QuerySet[PendingJob], limit: int) -> "WaitingList":
        best = entries.filter(is_best=True)
        jobs = list(best.select_related("cluster").order_by("pk")[:limit])
        limits = {cluster: Limits(cluster, jobs) for cluster in {job.cluster for job in jobs}}
        return cls(
            jobs,
            best.count(),
            [job for job in jobs if explain(job, limits[job.cluster]).never_starts],
        )


@dataclass(frozen=True)
class Standing:
    """One association's fairshare, and each level of the tree above it that the viewer may see, from the top."""

    own: Share
    levels: list[Share]

    @property
    def heaviest(self) -> Share | None:
        """The highest level that has used more than its share, which under Fair Tree is what counts most."""
        return next(
            (
                level
                for level in self.levels
                if (level.usage_of_parent or 0) > (level.share_of_parent or 1)
            ),
            None,
        )


def standings(viewer: User, cluster: Cluster) -> list[Standing]:
    mine = list(Share.objects.owned_by(viewer).filter(cluster=cluster).order_by("account", "queue"))
    if not mine:
        return []
    tree = viewer.access.tree(cluster.pk)
    above = {name for share in mine for name in tree.lineage(share.account)} - {ROOT}
    shown = [
        name
        for name in above
        if cluster.shows_totals_to_members or viewer.access.sees_totals_of(cluster.pk, name)
    ]
    accounts = {share.account: share for share in cluster.shares.filter(user="", account__in=shown)}
    return [
        Standing(
            share,
            [
                *(
                    accounts[name]
                    for name in reversed(tree.lineage(share.account))
                    if name in accounts
                ),
                share,
            ],
        )
        for share in mine
    ]
