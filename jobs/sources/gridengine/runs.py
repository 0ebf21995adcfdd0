"""Turns an entry of Grid Engine's accounting file into a run, or a task of a parallel job."""

import re

from jobs.sources.gridengine.entry import Entry
from jobs.sources.gridengine.values import (
    gpu_count,
    hard_requests,
    limit_seconds,
    memory_resource,
    size_bytes,
)
from jobs.sources.parsing.values import (
    MAX_BYTES,
    MAX_PATH_CHARACTERS,
    MAX_SECONDS,
    bounded_bytes,
    capped,
    is_possible_cpu_time,
)
from jobs.sources.records import Doubt, MemoryBasis, Outcome, ReadOptions, Run, State, TaskLine

# Values of the field `failed`.
_KILLED_AT_LIMIT = 37
_DIED_OF_SIGNAL = 100
_RESCHEDULED = (24, 25)
# Values of the field `exit_status`: 128 and the signal.
_SIGKILL_STATUS = 137
_SOFT_LIMIT_STATUS = 138

_ONE_HOST_ENVIRONMENT = re.compile(r"smp|thread|openmp|omp\b|shared|shm")
_MAX_TASK_ID_CHARACTERS = 200


def record_of(entry: Entry, options: ReadOptions, previous_end: int | None) -> Run | TaskLine:
    run = _timed_run(entry, previous_end)
    requests = hard_requests(entry.text("category"))
    _note_names(run, entry, options.charge_to)
    _note_request(run, entry, requests, options)
    _note_cpu_time(run, entry)
    _note_memory(run, entry)
    run.state = _state(run, entry, requests).value
    run.outcome = _outcome(run, entry).value
    run.checked()
    task_id = entry.text("pe_taskid")
    if not task_id:
        return run
    return TaskLine(
        job_id=run.job_id,
        task_id=task_id[:_MAX_TASK_ID_CHARACTERS],
        start=run.start or run.submit,
        end=run.until,
        queue=run.queue,
        user=run.user,
        account=run.account,
        priority=run.priority or 0,
        outcome=run.outcome,
        cpu_seconds=run.accounted_cpu_seconds or 0,
    )


def _timed_run(entry: Entry, previous_end: int | None) -> Run:
    submitted = entry.time("submission_time")
    start = entry.time("start_time")
    end = entry.time("end_time")
    # Some failures are logged with no time at all. The line before is the nearest there is.
    submit = submitted or start or end or previous_end
    if submit is None:
        raise ValueError("it has no times at all")
    elapsed_seconds = 0
    if start:
        elapsed_seconds = round(max(entry.number("ru_wallclock"), 0))
        end = end or start + elapsed_seconds
    raw_id = str(int(entry.fields["job_number"]))
    task = int(entry.number("task_number"))
    return Run(
        job_id=f"{raw_id}_{task}" if task else raw_id,
        raw_id=raw_id,
        submit=submit,
        state="",
        until=end or submit,
        rerun_start=start or 0,
        eligible=submitted,
        start=start,
        end=end,
        elapsed_seconds=elapsed_seconds,
        priority=int(entry.number("priority")),
        exit_code=int(entry.number("exit_status")),
    )


def _note_names(run: Run, entry: Entry, charge_to: str) -> None:
    run.name = capped(entry.text("job_name"))
    run.user = entry.text("owner")
    run.account = _account(entry, charge_to)
    run.queue = entry.text("qname")
    run.cancelled_by = capped(entry.text("deleted_by"))
    run.work_dir = capped(entry.text("cwd"), MAX_PATH_CHARACTERS)
    if run.start:
        run.node_list = capped(entry.text("hostname"))


def _account(entry: Entry, charge_to: str) -> str:
    account = entry.text("account")
    # This is what Grid Engine writes where none was given.
    if account == "sge":
        account = ""
    if charge_to == "account" and account:
        return account
    if charge_to == "group" and entry.text("group"):
        return entry.text("group")
    return entry.text("project") or account


def _note_request(run: Run, entry: Entry, requests: dict[str, str], options: ReadOptions) -> None:
    slots = max(int(entry.number("slots")), 0)
    run.cores_requested = slots
    run.time_limit_seconds = limit_seconds(requests, "h_rt")
    run.request_form = memory_resource(requests, options)
    if run.request_form:
        memory_bytes = size_bytes(requests[run.request_form]) or 0
        if not options.memory_is_per_job:
            memory_bytes *= slots
        run.memory_requested_bytes = bounded_bytes("memory", memory_bytes) or None
    # The log has only the master's host and memory, so a job that may span hosts has no known size.
    if slots == 1 or _ONE_HOST_ENVIRONMENT.match(entry.text("granted_pe")):
        run.nodes = 1
    else:
        run.accounted_memory_doubt = Doubt.ONE_NODE.value
    if run.start:
        run.cores = slots
        run.gpus = gpu_count(requests, options)
    else:
        run.nodes = run.cores = run.gpus = 0


def _note_cpu_time(run: Run, entry: Entry) -> None:
    """`cpu` covers the whole job. Where it is missing or absurd, the kernel's own count stands."""
    candidates = []
    if "cpu" in entry.fields:
        candidates.append(entry.any_number("cpu"))
    kernel_seconds = entry.amount("ru_utime", MAX_SECONDS) + entry.amount("ru_stime", MAX_SECONDS)
    if kernel_seconds:
        candidates.append(kernel_seconds)
    for seconds in candidates:
        if is_possible_cpu_time(seconds, run.elapsed_seconds or 0, run.cores_requested or 0):
            if run.start or seconds:
                run.accounted_cpu_seconds = seconds
            return


def _note_memory(run: Run, entry: Entry) -> None:
    resident_bytes = int(entry.amount("maxrss", MAX_BYTES))
    virtual_bytes = int(entry.amount("maxvmem", MAX_BYTES))
    run.accounted_memory_bytes = resident_bytes or virtual_bytes or None
    run.accounted_node_peak_bytes = run.accounted_memory_bytes
    if virtual_bytes and not resident_bytes:
        run.accounted_memory_basis = MemoryBasis.VIRTUAL.value
    # h_vmem limits virtual memory, so that is what the next request has to cover.
    if "vmem" in run.request_form and virtual_bytes > resident_bytes:
        run.accounted_node_peak_bytes = virtual_bytes


def _state(run: Run, entry: Entry, requests: dict[str, str]) -> State:
    failed = entry.number("failed")
    if _was_killed_for_time(run, entry):
        return State.TIMEOUT
    if failed == _KILLED_AT_LIMIT and "h_vmem" in requests and _filled_its_memory(run, entry):
        return State.OUT_OF_MEMORY
    if failed in _RESCHEDULED:
        return State.REQUEUED
    if failed == _DIED_OF_SIGNAL and run.exit_code == _SIGKILL_STATUS:
        return State.CANCELLED
    died_of_warning = failed == _DIED_OF_SIGNAL and run.exit_code == _SOFT_LIMIT_STATUS
    if died_of_warning and _ran_for(entry, limit_seconds(requests, "s_rt")):
        return State.TIMEOUT
    if failed or run.exit_code:
        return State.FAILED
    return State.COMPLETED


def _outcome(run: Run, entry: Entry) -> Outcome:
    """Grid Engine counts a script that ends with an error as a success."""
    if _was_killed_for_time(run, entry):
        return Outcome.EXCEEDED_TIME_LIMIT
    if entry.number("failed"):
        return Outcome.FAIL
    return Outcome.SUCCESS


def _was_killed_for_time(run: Run, entry: Entry) -> bool:
    return entry.number("failed") == _KILLED_AT_LIMIT and _ran_for(entry, run.time_limit_seconds)


def _ran_for(entry: Entry, seconds: int | None) -> bool:
    return seconds is not None and entry.number("ru_wallclock") >= seconds


def _filled_its_memory(run: Run, entry: Entry) -> bool:
    if not run.memory_requested_bytes:
        return False
    return entry.amount("maxvmem", MAX_BYTES) >= 0.95 * run.memory_requested_bytes
