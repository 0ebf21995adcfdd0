"""What a waiting job's priority is made of."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import orjson
from django.db.models import Avg, Q, QuerySet

from jobs.models import PendingJob
from jobs.sources.slurm.sprio import TERMS

_LABELS = {
    "age": "Age",
    "assoc": "Association",
    "fairshare": "Fairshare",
    "job_size": "Job size",
    "partition": "Queue",
    "qos": "QOS",
    "site": "Site",
    "nice": "Nice",
    "tres": "Resources",
}
_MEANINGS = {
    "age": "higher the longer it waits",
    "assoc": "set by the admins for this account",
    "fairshare": "higher when you and your group have used less lately",
    "job_size": "set by its share of the cluster's nodes and cores",
    "partition": "set by the admins for each queue",
    "qos": "set by the service level that it asked for",
    "site": "added by this site's own rules",
    "nice": "given up by its owner, with --nice",
    "tres": "set by its share of what the queue has",
}
_TRES_LABELS = {"cpu": "Cores", "mem": "Memory", "gres/gpu": "GPUs"}
_WEIGHTED_TERMS = ("age", "assoc", "fairshare", "job_size", "partition", "qos")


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


class Breakdown:
    """One entry's priority. Everything is None or empty for a job that sprio omits."""

    def __init__(self, job: PendingJob) -> None:
        self._job = job
        self._detail = orjson.loads(job.detail_json) if job.detail_json else {}

    @cached_property
    def points(self) -> dict[str, Any] | None:
        if not self._detail:
            return None
        tres = {name: int(points) for name, points in self._detail["tres_points"].items()}
        return {term: self._points_of(term) for term in TERMS} | {"tres": tres}

    @property
    def factors(self) -> dict[str, Any] | None:
        """Site and nice have no factor from 0 to 1, so their points stand in."""
        if not self._detail.get("factors"):
            return None
        return {
            **self._detail["factors"],
            "site": self._job.site_points,
            "nice": self._job.nice_points,
            "tres": self._detail["tres_factors"],
        }

    @cached_property
    def terms(self) -> list[Term]:
        """Return lines that add up to Slurm's total, without those that the cluster leaves out."""
        if self.points is None:
            return []
        priority = self._job.priority or 0
        if priority > 1 and not any(self.points.values()):
            return [Term("Set by hand", "an administrator chose this priority", priority)]

        terms = [*self._weighted_terms(), *self._tres_terms(self.points["tres"])]
        if self._job.site_points:
            terms.append(Term(_LABELS["site"], _MEANINGS["site"], self._job.site_points))
        if self._job.nice_points:
            terms.append(Term(_LABELS["nice"], _MEANINGS["nice"], -self._job.nice_points))
        rest = priority - sum(term.points for term in terms)
        if rest > 0 and priority == 1:
            terms.append(Term("Floor", "a priority is never below 1", rest))
        elif rest:
            terms.append(Term("Rounding", "Slurm adds the terms before it rounds them", rest))
        return terms

    def gap_to(self, ahead: QuerySet[PendingJob]) -> Gap | None:
        if self.points is None:
            return None
        # A priority set by hand has no terms, and would drag every mean towards zero.
        scored = ahead.exclude(Q(**{f"{term}_points": 0 for term in _LABELS}))
        means = scored.aggregate(**{term: Avg(f"{term}_points") for term in _LABELS})
        if None in means.values():
            return None
        leads = {term: mean - self._points_of(term) for term, mean in means.items()}
        leads["nice"] = -leads["nice"]
        widest = max(leads, key=lambda term: leads[term])
        if leads[widest] < 1:
            return None
        return Gap(_LABELS[widest], _MEANINGS[widest], leads[widest])

    def _points_of(self, term: str) -> int:
        return getattr(self._job, f"{term}_points") or 0

    def _weighted_terms(self) -> list[Term]:
        weights = self._job.cluster.priority_weights or {}
        factors = self.factors or {}
        return [
            Term(
                label=_LABELS[term],
                meaning=_MEANINGS[term],
                points=self._points_of(term),
                factor=factors.get(term),
                weight=weights.get(term),
            )
            for term in _WEIGHTED_TERMS
            if self._points_of(term) or weights.get(term)
        ]

    def _tres_terms(self, points_by_name: dict[str, int]) -> list[Term]:
        weights = (self._job.cluster.priority_weights or {}).get("tres", {})
        terms = []
        for name, points in points_by_name.items():
            weight = weights.get(name)
            # sprio gives these factors to two decimals, too few to multiply out.
            factor = points / weight if weight else None
            label = _TRES_LABELS.get(name, name)
            terms.append(Term(label, _MEANINGS["tres"], points, factor, weight))
        return terms
