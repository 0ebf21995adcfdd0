"""Works out a better request from runs. It must do no harm, so it stays silent wherever the evidence is not plain."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import BigIntegerField, Max, Q
from django.db.models.functions import Coalesce, Greatest

from jobs.models import Job, Queue
from jobs.sources.parsing.values import GIB, MIB
from jobs.sources.records import State
from reports.job import traits

MEMORY_HEADROOM, TIME_HEADROOM, GROWTH = 1.2, 1.25, 1.5
# How far back the runs of a workload hold its advice up.
RECENT_SECONDS = 30 * 86400
SERIAL_BUSY_CORES = 1.05
# A smaller cut is not worth a person's time, or the risk.
WORTHWHILE_MEMORY_SHARE, WORTHWHILE_TIME_SHARE = 0.85, 0.8


@dataclass(frozen=True)
class Suggestion:
    """What to change; None is "as it was". Cores and GPUs are totals."""

    nodes: int | None = None
    cores: int | None = None
    gpus: int | None = None
    node_memory_bytes: int | None = None
    seconds: int | None = None

    def __bool__(self) -> bool:
        return self != Suggestion()


def round_memory(byte_count: float) -> int:
    steps = (
        (GIB, 100 * MIB),
        (30 * GIB, GIB),
        (100 * GIB, 5 * GIB),
        (1000 * GIB, 10 * GIB),
        (math.inf, 100 * GIB),
    )
    step = next(step for limit, step in steps if byte_count <= limit)
    return min(math.ceil(byte_count / step) * step, GIB if byte_count <= GIB else 2**62)


def round_time(seconds: float) -> int:
    step = next(
        step
        for limit, step in ((3600, 900), (4 * 3600, 1800), (48 * 3600, 3600), (math.inf, 6 * 3600))
        if seconds <= limit
    )
    return math.ceil(seconds / step) * step


def node_limit_bytes(job: Job) -> int | None:
    return job.memory_limit_bytes // (job.nodes or 1) if job.memory_limit_bytes else None


def ran_out_of_memory(job: Job) -> bool:
    return job.state == State.OUT_OF_MEMORY or bool(job.steps_out_of_memory)


def did_nothing(job: Job) -> bool:
    """A run that hung, or never reached its GPUs, says nothing of what the work needs."""
    return bool(job.idle_nodes and job.idle_nodes == job.nodes) or bool(
        job.idle_gpus and job.idle_gpus == job.gpus
    )


def can_shrink_from(job: Job) -> bool:
    is_long_enough = (job.elapsed_seconds or 0) > traits.MIN_JUDGED_SECONDS
    is_batch_work = not traits.is_interactive(job) and not traits.is_controller(job)
    has_worked = not (ran_out_of_memory(job) or did_nothing(job))
    return job.state == State.COMPLETED and is_long_enough and is_batch_work and has_worked


_KILLED_FOR_MEMORY = Q(state=State.OUT_OF_MEMORY) | Q(steps_out_of_memory__gt=0)
# Aggregates that find the most that any of thousands of runs needed, without fetching them.
PEAKS = {
    "peak_bytes": Max("node_peak_bytes"),
    "peak_seconds": Max("elapsed_seconds"),
    "outgrown_bytes": Max(
        Coalesce("memory_allocated_bytes", "memory_requested_bytes")
        / Greatest(Coalesce("nodes", 1), 1),
        filter=_KILLED_FOR_MEMORY,
        output_field=BigIntegerField(),
    ),
}


def most_demanding(peaks: Mapping[str, Any]) -> Job:
    """Return a stand-in run that needed as much as any of those that PEAKS was taken over."""
    memory = max(peaks["peak_bytes"] or 0, peaks["outgrown_bytes"] or 0)
    return Job(start=1, node_peak_bytes=memory, elapsed_seconds=peaks["peak_seconds"])


def suggest(job: Job, recent: Sequence[Job], queue: Queue | None) -> Suggestion:
    """Advise on `job`'s request, never going below what it or any of the same workload's `recent` runs needed."""
    runs = [job, *(run for run in recent if run.start)]
    if not can_shrink_from(job):
        return Suggestion(
            node_memory_bytes=_more_memory(job, runs, queue), seconds=_more_time(job, runs, queue)
        )
    nodes, cores, gpus = _smaller_shape(job, runs, queue)
    memory, limit = _less_memory(job, runs), node_limit_bytes(job)
    if (cores or gpus) and not nodes:
        # The old request may have been per core or per GPU, and would shrink with them unless it is spelled out.
        memory = memory or limit
    if cores and not nodes:
        if memory and queue and queue.max_memory_per_core_bytes:
            cores = max(cores, math.ceil(memory / queue.max_memory_per_core_bytes))
        if cores < (job.cores or 0):
            # An average of one busy core can hide bursts on many, which will now take longer; so the limit stays.
            return Suggestion(cores=cores, node_memory_bytes=memory)
        cores, memory = None, _less_memory(job, runs)
    return Suggestion(nodes, cores, gpus, memory, _less_time(job, runs))


def _smaller_shape(
    job: Job, runs: list[Job], queue: Queue | None
) -> tuple[int | None, int | None, int | None]:
    """Cut only what every finished run of this size left wholly unused."""
    alike = [
        run
        for run in runs
        if can_shrink_from(run)
        and (run.nodes, run.cores, run.gpus) == (job.nodes, job.cores, job.gpus)
    ]
    nodes, cores, gpus = job.nodes or 0, job.cores or 0, job.gpus or 0
    idle_nodes, idle_gpus = (
        min(run.idle_nodes or 0 for run in alike),
        min(run.idle_gpus or 0 for run in alike),
    )
    if 0 < idle_nodes < nodes and not job.cpu_doubt and cores % nodes == 0 and gpus % nodes == 0:
        busy = nodes - idle_nodes
        return busy, cores // nodes * busy, gpus // nodes * busy or None
    if nodes != 1 or (queue and queue.is_exclusive):
        return None, None, None
    if gpus:
        return None, None, gpus - idle_gpus if 0 < idle_gpus < gpus else None
    is_serial = all(
        not run.cpu_doubt and 0.8 < (run.busy_cores or 0) < SERIAL_BUSY_CORES for run in alike
    )
    return None, 1 if is_serial and cores > 1 and job.cores_requested != 1 else None, None


def _memory_needed(runs: list[Job]) -> float:
    """A run that was killed for memory needed more than it had, whatever its samples show."""
    needs = (
        max(run.node_peak_bytes or 0, (node_limit_bytes(run) or 0) * ran_out_of_memory(run))
        for run in runs
    )
    return max(needs) * MEMORY_HEADROOM


def _less_memory(job: Job, runs: list[Job]) -> int | None:
    limit = node_limit_bytes(job)
    if not (limit and job.node_peak_bytes) or job.memory_doubt or (job.memory_efficiency or 1) >= 1:
        return None
    memory = round_memory(_memory_needed(runs))
    return memory if memory <= WORTHWHILE_MEMORY_SHARE * limit and limit - memory >= GIB else None


def needs_most_of(limit: int | None, peak: int | None) -> bool:
    """Tell whether a peak, with its headroom, leaves too little of a limit to be worth cutting."""
    return bool(limit and peak and peak * TIME_HEADROOM > WORTHWHILE_TIME_SHARE * limit)


def node_ceiling_bytes(queue: Queue | None) -> int | None:
    return (
        queue.memory_per_node_bytes // MIB * MIB if queue and queue.memory_per_node_bytes else None
    )


def _more_memory(job: Job, runs: list[Job], queue: Queue | None) -> int | None:
    limit = node_limit_bytes(job)
    if not (limit and ran_out_of_memory(job)):
        return None
    # Over several nodes, the recorded peak may be the whole job's.
    memory = round_memory(max(limit * GROWTH, _memory_needed(runs) if (job.nodes or 1) == 1 else 0))
    memory = min(memory, node_ceiling_bytes(queue) or memory)
    if queue and queue.max_memory_per_core_bytes and job.cores:
        memory = min(memory, queue.max_memory_per_core_bytes * job.cores // (job.nodes or 1))
    return memory if memory > limit else None


def _time_needed(runs: list[Job]) -> float:
    return max(run.elapsed_seconds or 0 for run in runs) * TIME_HEADROOM


def _less_time(job: Job, runs: list[Job]) -> int | None:
    seconds = round_time(_time_needed(runs))
    return seconds if seconds <= WORTHWHILE_TIME_SHARE * (job.time_limit_seconds or 0) else None


def _more_time(job: Job, runs: list[Job], queue: Queue | None) -> int | None:
    if (
        job.state != State.TIMEOUT
        or not job.time_limit_seconds
        or traits.is_interactive(job)
        or did_nothing(job)
    ):
        return None
    seconds = round_time(max(job.time_limit_seconds * GROWTH, _time_needed(runs)))
    seconds = min(seconds, queue.max_seconds) if queue and queue.max_seconds else seconds
    return seconds if seconds > job.time_limit_seconds else None
