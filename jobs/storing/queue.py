"""Stores the queue, which is replaced whole so that a reader never sees half of it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from itertools import product
from operator import itemgetter
from typing import Any

import orjson
from django.db import transaction

from jobs.models import Cluster, PendingJob, Queue
from jobs.sources.slurm.queue import QueueSnapshot, WaitingJob
from jobs.sources.slurm.sinfo import Load
from jobs.sources.slurm.sprio import TERMS, Priorities, PriorityLine
from jobs.storing import sql
from jobs.storing.forgotten import ForgottenPeople

_COLUMNS = [field.attname for field in PendingJob._meta.fields if not field.primary_key]
_in_column_order = itemgetter(*_COLUMNS)
_POINTS_COLUMNS = {term: f"{term}_points" for term in TERMS}
_NO_POINTS = dict.fromkeys([*_POINTS_COLUMNS.values(), "tres_points"]) | {"detail_json": ""}
_NOT_ELIGIBLE_REASONS = ("JobHeld", "JobHold", "Dependency", "BeginTime", "JobArrayTaskLimit")


@dataclass(slots=True)
class _Entry:
    """A waiting job in one of the queues and QOS that it asked for."""

    job: WaitingJob
    queue: str
    qos: str
    priority: int | None
    is_eligible: bool
    points: PriorityLine | None = None
    factors: PriorityLine | None = None
    position: int | None = None
    is_best_in_queue: bool = False
    is_best: bool = False


def store_queue(cluster: Cluster, snapshot: QueueSnapshot, now: int) -> None:
    entries = sorted(_entries(snapshot), key=_turn)
    _give_places(entries)
    forgotten = ForgottenPeople(cluster)
    for entry in entries:
        entry.job = forgotten.erased_from_waiting(entry.job)
    rows = [_in_column_order(_values(cluster, entry)) for entry in entries]
    with transaction.atomic():
        Cluster.objects.filter(pk=cluster.pk).update(
            queue_read_at=now, priority_weights=_weights(snapshot.priorities)
        )
        cluster.pending_jobs.all().delete()
        sql.insert(PendingJob, _COLUMNS, rows)
        _store_loads(cluster, snapshot.loads)


def _entries(snapshot: QueueSnapshot) -> Iterator[_Entry]:
    if snapshot.priorities is None:
        for job in snapshot.jobs:
            yield from _unscored_entries(job, is_eligible=_seems_eligible(job))
        return
    points_by_job = defaultdict(list)
    for line in snapshot.priorities.points:
        points_by_job[line.job_id].append(line)
    factors = {(line.job_id, line.queue, line.qos): line for line in snapshot.priorities.factors}
    for job in snapshot.jobs:
        lines = points_by_job.get(job.raw_id) or points_by_job.get(job.job_id, [])
        if not lines:
            # sprio lists every job that is eligible.
            yield from _unscored_entries(job, is_eligible=False)
        for line in lines:
            yield _Entry(
                job=job,
                queue=line.queue,
                qos=line.qos or job.qos_names[0],
                priority=int(line.priority),
                is_eligible=True,
                points=line,
                factors=factors.get((line.job_id, line.queue, line.qos)),
            )


def _unscored_entries(job: WaitingJob, is_eligible: bool) -> Iterator[_Entry]:
    for queue, qos in product(job.queues, job.qos_names):
        yield _Entry(job=job, queue=queue, qos=qos, priority=job.priority, is_eligible=is_eligible)


def _seems_eligible(job: WaitingJob) -> bool:
    is_held = job.priority == 0
    return not is_held and not job.reason.startswith(_NOT_ELIGIBLE_REASONS)


def _turn(entry: _Entry) -> tuple[int, int, str]:
    """Slurm takes jobs of equal priority in the order in which they came."""
    return -(entry.priority or 0), entry.job.submit or 0, entry.job.raw_id.zfill(20)


def _give_places(entries: list[_Entry]) -> None:
    """Number each queue's eligible jobs. One that asked for several QOS takes up one place."""
    jobs_ahead: Counter[str] = Counter()
    queues_seen: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        seen_in = queues_seen[entry.job.job_id]
        entry.is_best = not seen_in
        entry.is_best_in_queue = entry.queue not in seen_in
        seen_in.add(entry.queue)
        if entry.is_eligible:
            entry.position = jobs_ahead[entry.queue] + 1
            if entry.is_best_in_queue:
                jobs_ahead[entry.queue] += 1


def _values(cluster: Cluster, entry: _Entry) -> dict[str, Any]:
    job = entry.job
    return {
        "cluster_id": cluster.pk,
        "job_id": job.job_id,
        "base_id": job.job_id.partition("_")[0].partition("+")[0],
        "raw_id": job.raw_id,
        "name": job.name,
        "user": job.user,
        "account": job.account,
        "queue": entry.queue,
        "qos": entry.qos,
        "reason": job.reason,
        "dependency": job.dependency,
        "submit": job.submit,
        "eligible": job.eligible,
        "start_estimate": job.start_estimate,
        "time_limit_seconds": job.time_limit_seconds,
        "cores": job.cores,
        "nodes": job.nodes,
        "gpus": job.gpus,
        "memory_bytes": job.memory_bytes,
        "priority": entry.priority,
        "position": entry.position,
        "is_best_in_queue": entry.is_best_in_queue,
        "is_best": entry.is_best,
        **_point_values(entry.points, entry.factors),
    }


def _point_values(points: PriorityLine | None, factors: PriorityLine | None) -> dict[str, Any]:
    if points is None:
        return _NO_POINTS
    detail = {
        "tres_points": points.tres,
        "factors": factors.terms if factors else None,
        "tres_factors": factors.tres if factors else None,
    }
    return {
        **{column: int(points.terms.get(term, 0)) for term, column in _POINTS_COLUMNS.items()},
        "tres_points": int(sum(points.tres.values())),
        "detail_json": orjson.dumps(detail).decode(),
    }


def _weights(priorities: Priorities | None) -> dict[str, Any] | None:
    if priorities is None or priorities.weights is None:
        return None
    # sprio prints no weight for the nice value, which is simply subtracted.
    return {**priorities.weights.terms, "nice": -1, "tres": priorities.weights.tres}


def _store_loads(cluster: Cluster, loads: dict[str, Load]) -> None:
    Queue.objects.bulk_create(
        [Queue(cluster=cluster, name=name, **asdict(load)) for name, load in loads.items()],
        update_conflicts=True,
        unique_fields=["cluster", "name"],
        update_fields=[field.name for field in fields(Load)],
    )
