"""Explains why one job waits, from Slurm's reason code."""

import re
from dataclasses import replace

from jobs.models import PendingJob, Queue
from reports.display.formatting import duration
from reports.limits.job_limits import ClusterLimits
from reports.waiting.limits import LimitCode, explain_limit
from reports.waiting.reason_texts import (
    FIXED_REASONS,
    NODES_OUT_OF_RANGE,
    TOO_LONG_ELSEWHERE,
    Reason,
)

_RESERVATION_DELETED = re.compile(r"Reservation .* (was )?deleted")


def family_of(code: str) -> str:
    if fixed := _fixed_reason(code):
        return fixed.family
    if limit := LimitCode.read(code):
        return limit.family
    return _unknown_reason(code).family


def may_never_start(code: str) -> bool:
    """Tell whether some jobs with this code can never start. `explain` says which."""
    if fixed := _fixed_reason(code):
        return fixed.never_starts
    return LimitCode.read(code) is not None


def explain(job: PendingJob, limits: ClusterLimits) -> Reason:
    if fixed := _fixed_reason(job.reason):
        return _with_details_of_job(fixed, job, limits)
    if limit := LimitCode.read(job.reason):
        return explain_limit(limit, job, limits)
    return _unknown_reason(job.reason)


def _fixed_reason(code: str) -> Reason | None:
    words = code.replace("_", " ")
    if _RESERVATION_DELETED.match(words):
        return FIXED_REASONS["ReservationDeleted"]
    for start, reason in FIXED_REASONS.items():
        if words.startswith(start):
            return reason
    return None


def _unknown_reason(code: str) -> Reason:
    return Reason(
        "Other",
        f"Slurm gives the reason “{code}”.",
        "If it does not start, ask the admins, and quote that reason.",
    )


def _with_details_of_job(reason: Reason, job: PendingJob, limits: ClusterLimits) -> Reason:
    queue = Queue()
    if job.reason.startswith("Partition"):
        queue = limits.queues.get(job.queue, queue)
    # Slurm also gives these two codes to jobs that fit their queue and may yet start.
    if job.reason == "PartitionTimeLimit" and _is_short_enough(job, queue):
        return TOO_LONG_ELSEWHERE
    if job.reason == "PartitionNodeLimit" and not _has_too_many_nodes(job, queue):
        return NODES_OUT_OF_RANGE

    is_part_of_job = "[" in job.job_id or "+" in job.job_id
    dependency = job.dependency.replace("(unfulfilled)", "")
    values = {
        "id": job.base_id if is_part_of_job else job.job_id,
        "dependency": f" ({dependency})" if dependency else "",
        "time_limit": duration(job.time_limit_seconds),
        "queue_time": f" ({duration(queue.max_seconds)})" if queue.max_seconds else "",
        "queue_nodes": queue.most_nodes,
    }
    return replace(
        reason, sentence=reason.sentence.format_map(values), action=reason.action.format_map(values)
    )


def _is_short_enough(job: PendingJob, queue: Queue) -> bool:
    if not job.time_limit_seconds or not queue.max_seconds:
        return False
    return job.time_limit_seconds <= queue.max_seconds


def _has_too_many_nodes(job: PendingJob, queue: Queue) -> bool:
    if not job.nodes or not queue.most_nodes:
        return False
    return job.nodes > queue.most_nodes
