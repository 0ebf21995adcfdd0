"""Each waiting job's place in its queue, counting only the jobs that can start.

Only counts and means leave this module, so its queries pass no gate.
"""

from bisect import bisect_left
from collections import defaultdict
from functools import cached_property
from operator import attrgetter
from typing import Any

from django.db.models import Count, QuerySet

from jobs.models import Cluster, PendingJob
from reports.limits.job_limits import ClusterLimits
from reports.waiting.reasons import explain, may_never_start

# Jobs that agree in these either can all start, or none can.
_DECIDING_COLUMNS = (
    "reason",
    "queue",
    "qos",
    "user",
    "account",
    "cores",
    "nodes",
    "gpus",
    "memory_bytes",
    "time_limit_seconds",
)


_deciding_values = attrgetter(*_DECIDING_COLUMNS)


class Places:
    """Answers for any number of a cluster's waiting jobs in a few queries."""

    def __init__(self, cluster: Cluster) -> None:
        # Slurm ranks every eligible job, even one that can never start.
        self._ranked = cluster.pending_jobs.filter(position__isnull=False)
        self._cluster = cluster

    def place_of(self, entry: PendingJob) -> int | None:
        if entry.position is None or entry.pk in self.hopeless_pks:
            return None
        return entry.position - bisect_left(self._hopeless_positions[entry.queue], entry.position)

    def count_in(self, queue: str) -> int:
        ranked = sum(jobs for (its_queue, _), jobs in self._counts.items() if its_queue == queue)
        return ranked - len(self._hopeless_positions[queue])

    def ahead_of(self, entry: PendingJob) -> QuerySet[PendingJob]:
        """This also leaves out any job whose reason is the same as a hopeless one's."""
        rivals = self._ranked.filter(queue=entry.queue, is_best_in_queue=True)
        hopeless_reasons = {hopeless.reason for hopeless in self._hopeless}
        ahead = rivals.filter(position__lt=entry.position).exclude(job_id=entry.job_id)
        return ahead.exclude(reason__in=hopeless_reasons)

    @cached_property
    def hopeless_pks(self) -> set[int]:
        return {entry.pk for entry in self._hopeless}

    @cached_property
    def _hopeless_positions(self) -> dict[str, list[int]]:
        by_queue = defaultdict(list)
        for entry in self._hopeless:
            if entry.is_best_in_queue:
                by_queue[entry.queue].append(entry.position)
        return by_queue

    @cached_property
    def _counts(self) -> dict[tuple[str, str], int]:
        """How many jobs are ranked, by queue and reason."""
        best = self._ranked.filter(is_best_in_queue=True)
        counts = best.values_list("queue", "reason").annotate(jobs=Count("*"))
        return {(queue, reason): jobs for queue, reason, jobs in counts}

    @cached_property
    def _hopeless(self) -> list[Any]:
        """The ranked jobs that can never start, in order of position."""
        doubtful_reasons = {reason for _, reason in self._counts if may_never_start(reason)}
        doubtful = self._ranked.filter(reason__in=doubtful_reasons)
        examples = [PendingJob(**row) for row in doubtful.values(*_DECIDING_COLUMNS).distinct()]
        limits = ClusterLimits(self._cluster, {example.user for example in examples})
        hopeless = [example for example in examples if explain(example, limits).never_starts]
        hopeless_keys = set(map(_deciding_values, hopeless))
        suspects = doubtful.filter(user__in={example.user for example in hopeless})
        columns = ("pk", "position", "is_best_in_queue", *_DECIDING_COLUMNS)
        rows = suspects.order_by("position").values_list(*columns, named=True)
        return [row for row in rows if _deciding_values(row) in hopeless_keys]
