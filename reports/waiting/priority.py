"""A waiting job: why it waits, what its priority is made of, and where it stands."""

import json
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from django.db.models import Avg, Q, QuerySet

from jobs.models import Cluster, PendingJob, User
from jobs.sources.parsing.array_ranges import task_ranges
from jobs.sources.slurm.sprio import TERMS
from reports.periods import local
from reports.waiting import reasons
from reports.waiting.limits import Limits
from reports.waiting.queues import queue_is_stale
from reports.waiting.waits import Waits, similar_waits

_LABELS = {
    "age": ("Age", "higher the longer it waits"),
    "assoc": ("Association", "set by the admins for this account"),
    "fairshare": ("Fairshare", "higher when you and your group have used less lately"),
    "job_size": ("Job size", "set by its share of the cluster's nodes and cores"),
    "partition": ("Queue", "set by the admins for each queue"),
    "qos": ("QOS", "set by the service level that it asked for"),
    "site": ("Site", "added by this site's own rules"),
    "nice": ("Nice", "given up by its owner, with --nice"),
    "tres": ("Resources", "set by its share of what the queue has"),
}
_TRES_LABELS = {"cpu": "Cores", "mem": "Memory", "gres/gpu": "GPUs"}


@dataclass
class PriorityRow:
    """A waiting job in one queue and QOS, as the API and the command give it. These keys are public."""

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


@dataclass(frozen=True)
class Term:
    label: str
    meaning: str
    points: int
    factor: float | None = None
    weight: float | None = None


@dataclass(frozen=True)
class Gap:
    """The term in which the jobs ahead lead by most, on average."""

    label: str
    meaning: str
    points: float


def _covers(job_id: str, task: str) -> bool:
    """Tell whether a waiting range such as 35_[2-19%2] holds a task."""
    ranges = task_ranges(job_id.partition("_[")[2].rstrip("]"))
    return len(task) < 10 and any(int(task) in tasks for tasks in ranges if tasks)


def entries_named(viewer: User, clusters: list[Cluster], job_id: str) -> list[PendingJob]:
    """Return a waiting job's entries, best first. An array or a heterogeneous job also answers to its bare number."""
    base, _, task = job_id.replace("+", "_").partition("_")
    visible = (
        PendingJob.objects.visible_to(viewer).filter(cluster__in=clusters).select_related("cluster")
    )
    family = list(visible.filter(base_id=base).order_by("pk"))
    exact = [entry for entry in family if entry.job_id == job_id]
    # A range's id changes as its tasks start, so a link to the old one leads to the new.
    return exact or [
        entry for entry in family if not task.isdecimal() or _covers(entry.job_id, task)
    ]


class Waiting:
    """One entry: a job in one queue and QOS."""

    def __init__(self, job: PendingJob) -> None:
        self.job = job

    @cached_property
    def reason(self) -> reasons.Reason:
        return reasons.explain(self.job, Limits(self.job.cluster, [self.job]))

    @cached_property
    def factors(self) -> dict[str, Any] | None:
        if not self.job.detail_json:
            return None
        tres_points = json.loads(self.job.detail_json)["tres_points"]
        tres = {name: int(points) for name, points in tres_points.items()}
        return {term: getattr(self.job, f"{term}_points") for term in TERMS} | {"tres": tres}

    @cached_property
    def normalized(self) -> dict[str, Any] | None:
        """Site and nice have no factor from 0 to 1, so their own values stand in, with weights of 1 and -1."""
        detail = json.loads(self.job.detail_json or "{}")
        terms = detail.get("factors")
        tres = detail.get("tres_factors")
        return (
            {**terms, "site": self.job.site_points, "nice": self.job.nice_points, "tres": tres}
            if terms
            else None
        )

    @property
    def is_set_by_hand(self) -> bool:
        points = self.factors
        return bool(points and (self.job.priority or 0) > 1 and not any(points.values()))

    @cached_property
    def terms(self) -> list[Term]:
        """Return lines that add up to Slurm's own total, leaving out the terms that this cluster does not use."""
        if self.factors is None:
            return []
        weights, shares = self.job.cluster.priority_weights or {}, self.normalized or {}
        terms = []
        for name in ("age", "assoc", "fairshare", "job_size", "partition", "qos"):
            if self.factors[name] or (weights.get(name) and not self.is_set_by_hand):
                terms.append(
                    Term(*_LABELS[name], self.factors[name], shares.get(name), weights.get(name))
                )
        for name, points in self.factors["tres"].items():
            weight = weights.get("tres", {}).get(name)
            # sprio gives these factors to two decimals, too few to multiply out.
            terms.append(
                Term(
                    _TRES_LABELS.get(name, name),
                    _LABELS["tres"][1],
                    points,
                    points / weight if weight else None,
                    weight,
                )
            )
        terms += [
            Term(*_LABELS[name], sign * self.factors[name])
            for name, sign in (("site", 1), ("nice", -1))
            if self.factors[name]
        ]
        rest = (self.job.priority or 0) - sum(term.points for term in terms)
        if self.is_set_by_hand:
            terms.append(Term("Set by hand", "an administrator chose this priority", rest))
        elif rest > 0 and self.job.priority == 1:
            terms.append(Term("Floor", "a priority is never below 1", rest))
        elif rest:
            terms.append(Term("Rounding", "Slurm adds the terms before it rounds them", rest))
        return terms

    @cached_property
    def eligible_count(self) -> int:
        return self._rivals.count()

    @property
    def _rivals(self) -> QuerySet[PendingJob]:
        """Only their number and their means leave this class, so they pass no gate."""
        job = self.job
        return PendingJob.objects.filter(
            cluster=job.cluster_id, queue=job.queue, is_best_in_queue=True, position__isnull=False
        )

    @cached_property
    def gap(self) -> Gap | None:
        if self.factors is None or (self.job.position or 1) == 1:
            return None
        names = (*TERMS, "tres")
        # A priority set by hand has no terms, and would drag every mean towards zero.
        has_terms = ~Q(**{f"{name}_points": 0 for name in names})
        ahead = self._rivals.filter(has_terms, position__lt=self.job.position).exclude(
            job_id=self.job.job_id
        )
        means = ahead.aggregate(**{name: Avg(f"{name}_points") for name in names})
        leads = {
            name: (mean - getattr(self.job, f"{name}_points")) * (-1 if name == "nice" else 1)
            for name, mean in means.items()
            if mean is not None
        }
        name = max(leads, key=leads.__getitem__, default="")
        return Gap(*_LABELS[name], leads[name]) if name and leads[name] >= 1 else None

    @cached_property
    def similar_waits(self) -> Waits | None:
        return similar_waits(self.job)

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
            position=job.position,
            priority=job.priority,
            start_estimate=local(job.start_estimate, job.cluster),
            factors=self.factors,
            weights=job.cluster.priority_weights,
            normalized=self.normalized,
            read_at=local(job.cluster.queue_read_at, job.cluster),
            is_stale=queue_is_stale(job.cluster),
        )
