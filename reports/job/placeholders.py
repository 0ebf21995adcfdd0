"""The values of a note's placeholders that are not rule variables.

An amount is offered only in the direction that this run shows: more after it was stopped at the
limit, and less otherwise. So a note about spare memory can never advise more of it.
"""

from jobs.figures.death import Death
from jobs.figures.pricing import PriceList
from jobs.models import Job
from jobs.sources.parsing.values import MIB
from reports.advice.workloads import Workload
from reports.display.formatting import duration, number, size
from reports.job.log_file import log_path, where_to_look
from reports.job.parts import gpu_rows, node_rows
from reports.notes.exits import exit_meaning

MAX_NAMES = 4
# Where other runs need this much of a limit, there is too little left to be worth a cut.
_MOST_OF_A_LIMIT = 0.6

_Values = dict[str, str | None]


def placeholder_values(job: Job, workload: Workload) -> _Values:
    values: _Values = {
        "exit_meaning": exit_meaning(job),
        "log_path": where_to_look(job),
        "exact_log_path": log_path(job),
        "work_dir": job.work_dir,
    }
    advice = workload.advice
    if advice and advice.cores and advice.cores < (job.cores or 0):
        values["suggested_cores"] = number(advice.cores)
    if advice and advice.queue:
        values["suggested_queue"] = advice.queue
    return values | _memory(job, workload) | _time(job, workload) | _idle_parts(job)


def _memory(job: Job, workload: Workload) -> _Values:
    limit = job.node_memory_limit_bytes
    if not limit:
        return {}
    advised = limit
    if workload.advice and workload.advice.memory_bytes:
        advised = workload.advice.memory_bytes

    values: _Values = {}
    if _is_in_its_direction(advised, limit, ran_out=job.cause_of_death == Death.MEMORY):
        per_node = " per node" if (job.nodes or 1) > 1 else ""
        values["suggested_memory"] = size(advised)
        values["memory_change"] = f"{size(advised)}{per_node} instead of {size(limit)}"
    elif (workload.most_node_memory_bytes or 0) > _MOST_OF_A_LIMIT * limit:
        values["other_runs_memory"] = size(workload.most_node_memory_bytes)

    moves_queue = workload.advice and workload.advice.queue
    queue = PriceList(job.cluster).queue(job.queue)
    if queue and queue.memory_per_node_bytes and not moves_queue:
        whole_node = queue.memory_per_node_bytes // MIB * MIB
        if advised >= whole_node:
            values["whole_node_memory"] = size(whole_node)
    return values


def _time(job: Job, workload: Workload) -> _Values:
    limit = job.time_limit_seconds
    if not limit:
        return {}
    advised = limit
    if workload.advice and workload.advice.seconds:
        advised = workload.advice.seconds
    if _is_in_its_direction(advised, limit, ran_out=job.cause_of_death == Death.TIME):
        return {"suggested_time": duration(advised)}
    if (workload.longest_seconds or 0) > _MOST_OF_A_LIMIT * limit:
        return {"other_runs_time": duration(workload.longest_seconds)}
    return {}


def _is_in_its_direction(advised: int, limit: int, ran_out: bool) -> bool:
    if ran_out:
        return advised > limit
    return advised < limit


def _idle_parts(job: Job) -> _Values:
    gpus = gpu_rows(job)
    idle_gpus = [gpu.label for gpu in gpus if gpu.idle]
    idle_nodes = [node.node for node in node_rows(job) if node.idle]
    return {
        "idle_node_names": _some_of(idle_nodes),
        "idle_gpu_names": _some_of(idle_gpus),
        "idle_gpus_of_all": _gpus_of_all(len(idle_gpus), total=max(job.gpus or 0, len(gpus))),
    }


def _some_of(names: list[str]) -> str:
    named = ", ".join(names[:MAX_NAMES])
    if len(names) > MAX_NAMES:
        return f"{named} and {len(names) - MAX_NAMES} more"
    return named


def _gpus_of_all(idle: int, total: int) -> str:
    if idle < total:
        return f"{idle} of its {total} GPUs"
    if total == 1:
        return "its GPU"
    return f"all {total} of its GPUs"
