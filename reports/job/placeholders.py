"""The values of a note's placeholders that are not rule variables.

An amount is offered only in the direction that this run shows: more after it was stopped at the
limit, and less otherwise. So a note about spare memory can never advise more of it.
"""

from jobs.figures.death import Death
from jobs.models import Job
from jobs.sources.queue_names import names_of_queue
from jobs.units import MIB
from reports.advice.engine.history import Request
from reports.advice.evidence import request_of
from reports.advice.wording import amounts_that_differ
from reports.advice.workloads import Workload
from reports.display.formatting import duration, number, size
from reports.job.gpu_placeholders import gpu_values
from reports.job.log_file import log_path, where_to_look
from reports.job.next_request import advised_request
from reports.job.parts import node_rows, some_of
from reports.notes.exits import exit_meaning
from reports.waiting.outlook import Outlook

# Where other runs need this much of a limit, there is too little left to be worth a cut.
_MOST_OF_A_LIMIT = 0.6
# A shorter limit is named only if it is this many times the longest run.
_LEAST_LIMIT_FACTOR = 2

_Values = dict[str, str | None]


def placeholder_values(job: Job, workload: Workload) -> _Values:
    values: _Values = {
        "exit_meaning": exit_meaning(job),
        "log_path": where_to_look(job),
        "exact_log_path": log_path(job),
        "work_dir": job.work_dir,
    }
    advised = advised_request(job, workload)
    if advised.cores and advised.cores < (job.cores or 0):
        values["suggested_cores"] = number(advised.cores)
    if workload.advice and workload.advice.queue:
        values["suggested_queue"] = workload.advice.queue
    before_cut = workload.assessment.before_fatal_cut
    if before_cut and workload.is_sized_from(job):
        values["request_before_cut"] = amounts_that_differ(before_cut, request_of(job))
    values |= _memory(job, workload, advised)
    values |= _time(job, workload, advised)
    values["idle_node_names"] = some_of([node.node for node in node_rows(job) if node.idle])
    return values | gpu_values(job, workload)


def _memory(job: Job, workload: Workload, advised: Request) -> _Values:
    limit_bytes = job.node_memory_limit_bytes
    if not limit_bytes:
        return {}
    advised_bytes = advised.node_memory_bytes or limit_bytes
    ran_out = job.cause_of_death == Death.MEMORY

    values: _Values = {}
    if _is_in_its_direction(advised_bytes, limit_bytes, ran_out):
        per_node = " per node" if (job.nodes or 1) > 1 else ""
        values["suggested_memory"] = size(advised_bytes)
        values["memory_change"] = f"{size(advised_bytes)}{per_node} instead of {size(limit_bytes)}"
    elif _others_need_most(workload.most_node_memory_bytes, job.node_peak_bytes, limit_bytes):
        values["other_runs_memory"] = size(workload.most_node_memory_bytes)

    queue = (
        job.cluster.queues.filter(name__in=names_of_queue(advised.queue)).order_by("name").first()
    )
    if queue and queue.memory_per_node_bytes and advised.queue == request_of(job).queue:
        whole_node_bytes = queue.memory_per_node_bytes // MIB * MIB
        if advised_bytes >= whole_node_bytes:
            values["whole_node_memory"] = size(whole_node_bytes)
    return values


def _time(job: Job, workload: Workload, advised: Request) -> _Values:
    limit_seconds = job.time_limit_seconds
    if not limit_seconds:
        return {}
    advised_seconds = advised.seconds or limit_seconds
    ran_out = job.cause_of_death == Death.TIME
    if _is_in_its_direction(advised_seconds, limit_seconds, ran_out):
        return {"suggested_time": duration(advised_seconds)}
    if _others_need_most(workload.longest_seconds, job.elapsed_seconds, limit_seconds):
        return {"other_runs_time": duration(workload.longest_seconds)}
    if ran_out or advised_seconds != limit_seconds or not workload.assessment.shows_its_run_time:
        return {}
    return _shorter_limit(job, workload, advised)


def _shorter_limit(job: Job, workload: Workload, advised: Request) -> _Values:
    """A time limit is insurance, so a shorter one is only named, with what it would gain."""
    least_seconds = _LEAST_LIMIT_FACTOR * workload.longest_seconds
    if not advised.cores or not advised.seconds or advised.seconds <= least_seconds:
        return {}
    wait = Outlook(job.cluster).likely_wait(
        advised.queue, cores=advised.cores, gpus=advised.gpus, seconds=advised.seconds
    )
    if wait is None or wait.shorter is None or wait.shorter.time_limit_seconds < least_seconds:
        return {}
    return {
        "suggested_time": duration(wait.shorter.time_limit_seconds),
        "sooner_start": f"{wait.shorter.forecast.likely}, not {wait.forecast.likely}",
        "longest_run_time": duration(workload.longest_seconds),
    }


def _others_need_most(most_needed: int, own_need: int | None, limit: int) -> bool:
    return most_needed > (own_need or 0) and most_needed > _MOST_OF_A_LIMIT * limit


def _is_in_its_direction(advised: int, limit: int, ran_out: bool) -> bool:
    if ran_out:
        return advised > limit
    return advised < limit
