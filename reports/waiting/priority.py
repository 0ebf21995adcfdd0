"""A waiting job: why it waits, where it stands, and when it is likely to start."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Any

from django.db.models import Q, QuerySet

from jobs import present
from jobs.models import Cluster, PendingJob, User
from jobs.models.plain_queries import any_where
from jobs.sources.parsing.array_ranges import task_ranges
from reports.limits.job_limits import ClusterLimits
from reports.periods import local
from reports.waiting.outlook import Forecast, Outlook
from reports.waiting.places import Places
from reports.waiting.reason_texts import FIRST_IN_ITS_QUEUE, Reason
from reports.waiting.reasons import explain
from reports.waiting.recent import Waits, similar_waits
from reports.waiting.terms import Breakdown, Gap

# An array can wait as tens of thousands of entries.
MAX_ENTRIES_SHOWN = 20
ENTRIES_PER_BATCH = 5000
MAX_TASK_DIGITS = 9


@dataclass
class PriorityRow:
    """A waiting job in one queue and QOS, for the API and the command. These keys are public."""

    cluster: str
    job_id: str
    queue: str
    qos: str | None
    reason: str
    explanation: str
    action: str
    never_starts: bool
    position: int | None
    priority: int | None
    start_estimate: datetime | None
    factors: dict[str, Any] | None
    weights: dict[str, Any] | None
    normalized: dict[str, Any] | None
    read_at: datetime | None
    # The queue could not be read since, or its poll is off.
    is_stale: bool
    # The wait that is left.
    forecast: Forecast | None
    # The cluster has little history, so the forecast goes by the latest waits alone.
    forecast_is_rough: bool


def all_entries_named(viewer: User, clusters: list[Cluster], job_id: str) -> QuerySet[PendingJob]:
    """Return a waiting job's entries, best first. A bare number finds every part of a job."""
    base_id, _, task = job_id.replace("+", "_").partition("_")
    is_related = viewer.access.visible & Q(cluster__in=clusters, base_id=base_id)
    # Most jobs that are looked up have started, and this is the quickest way to tell.
    if not any_where(PendingJob, is_related):
        return PendingJob.objects.none()
    visible = PendingJob.objects.filter(is_related)
    family = visible.prefetch_related("cluster").order_by("pk")
    exact = family.filter(job_id=job_id)
    if exact.exists():
        return exact
    if not task.isdecimal():
        # A range's id changes as its tasks start, so a link to the old one leads to the new.
        return family
    ranges = visible.filter(job_id__contains="[").values_list("job_id", flat=True)
    return family.filter(job_id__in={range_id for range_id in ranges if _holds(range_id, task)})


def entries_named(viewer: User, clusters: list[Cluster], job_id: str) -> list[PendingJob]:
    """Return as many of a waiting job's entries as a person would read."""
    return list(all_entries_named(viewer, clusters, job_id)[:MAX_ENTRIES_SHOWN])


def _holds(range_id: str, task: str) -> bool:
    """Tell whether a waiting range such as 35_[2-19%2] holds a task."""
    if len(task) > MAX_TASK_DIGITS:
        return False
    ranges = task_ranges(range_id.partition("_[")[2].rstrip("]"))
    return any(int(task) in tasks for tasks in ranges if tasks)


def queue_is_stale(cluster: Cluster) -> bool:
    poll = cluster.polls_by_source.get("queue") if cluster.polls_slurm else None
    if poll is None:
        return False
    return bool(poll.failures) or not poll.is_on or poll.has_stalled(present.now())


class _Surroundings:
    """What some entries of one cluster share, so that none needs a query of its own."""

    def __init__(self, cluster: Cluster, entries: list[PendingJob]) -> None:
        self._cluster = cluster
        self._entries = entries
        self.limits = ClusterLimits(cluster, {entry.user for entry in entries})
        self.places = Places(cluster)
        self.outlook = Outlook(cluster)

    @cached_property
    def forecasts(self) -> dict[int, Forecast]:
        return self.outlook.forecasts_of(self._entries)

    @cached_property
    def is_stale(self) -> bool:
        return queue_is_stale(self._cluster)


class Waiting:
    """One entry: a job in one queue and QOS."""

    def __init__(self, job: PendingJob, surroundings: _Surroundings) -> None:
        self.job = job
        self._surroundings = surroundings

    @classmethod
    def each_of(cls, entries: Iterable[PendingJob]) -> list["Waiting"]:
        entries = list(entries)
        by_cluster = defaultdict(list)
        for entry in entries:
            by_cluster[entry.cluster].append(entry)
        shared = {cluster: _Surroundings(cluster, its) for cluster, its in by_cluster.items()}
        return [cls(entry, shared[entry.cluster]) for entry in entries]

    @property
    def key(self) -> str:
        """Tells it from the job's other entries, in an address."""
        return f"{self.job.job_id} {self.job.queue} {self.job.qos}"

    @property
    def outlook(self) -> Outlook:
        return self._surroundings.outlook

    @property
    def is_stale(self) -> bool:
        return self._surroundings.is_stale

    @cached_property
    def reason(self) -> Reason:
        reason = explain(self.job, self._surroundings.limits)
        if self.job.reason == "Priority" and self.place == 1:
            return FIRST_IN_ITS_QUEUE
        return reason

    @cached_property
    def place(self) -> int | None:
        return self._surroundings.places.place_of(self.job)

    @property
    def jobs_in_queue(self) -> int:
        """How many jobs compete for a place there, this one among them."""
        return self._surroundings.places.count_in(self.job.queue)

    @property
    def waits_for_its_turn(self) -> bool:
        return self.job.position is not None and self.reason.waits_for_its_turn

    @property
    def forecast(self) -> Forecast | None:
        if not self.waits_for_its_turn:
            return None
        return self._surroundings.forecasts.get(self.job.pk)

    @cached_property
    def similar_waits(self) -> Waits | None:
        """These stand in for the forecast of a job that the periodic work has not yet seen."""
        if self.forecast or not self.waits_for_its_turn:
            return None
        return similar_waits(self.job)

    @cached_property
    def breakdown(self) -> Breakdown:
        return Breakdown(self.job)

    @cached_property
    def gap(self) -> Gap | None:
        if self.place in (None, 1):
            return None
        return self.breakdown.gap_to(self._surroundings.places.ahead_of(self.job))

    def row(self) -> PriorityRow:
        job = self.job
        return PriorityRow(
            cluster=job.cluster.name,
            job_id=job.job_id,
            queue=job.queue,
            qos=job.qos or None,
            reason=job.reason,
            explanation=self.reason.sentence,
            action=self.reason.action,
            never_starts=self.reason.never_starts,
            position=self.place,
            priority=job.priority,
            start_estimate=local(job.start_estimate, job.cluster),
            factors=self.breakdown.points,
            weights=job.cluster.priority_weights,
            normalized=self.breakdown.factors,
            read_at=local(job.cluster.queue_read_at, job.cluster),
            is_stale=self.is_stale,
            forecast=self.forecast,
            forecast_is_rough=self.forecast is not None and self.outlook.is_rough,
        )


def priority_rows(entries: QuerySet[PendingJob]) -> Iterator[PriorityRow]:
    """Yield every row, holding only some thousands of entries at a time."""
    remaining = entries.iterator(ENTRIES_PER_BATCH)
    while batch := list(islice(remaining, ENTRIES_PER_BATCH)):
        for waiting in Waiting.each_of(batch):
            yield waiting.row()
