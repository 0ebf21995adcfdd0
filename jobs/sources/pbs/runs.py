"""Turns the entries of a PBS log into runs."""

import re
from collections.abc import Iterable
from datetime import UTC
from zoneinfo import ZoneInfo

from jobs.sources.parsing.values import (
    MAX_PATH_CHARACTERS,
    bounded_bytes,
    capped,
    is_possible_cpu_time,
)
from jobs.sources.pbs.entry import DELETED, QUEUED, STARTED, Entry
from jobs.sources.pbs.values import cores_by_host, gpus_in_chunks, gpus_in_gres, read_chunks
from jobs.sources.records import OUTCOME_OF_STATE, Doubt, Run, State

OPENPBS = "openpbs"
TORQUE = "torque"

# The two dialects give the same negative exit statuses different meanings.
_STATE_OF_STATUS = {
    OPENPBS: {
        -29: State.TIMEOUT,
        -27: State.OUT_OF_MEMORY,
        -26: State.OUT_OF_MEMORY,
        -20: State.NODE_FAIL,
    },
    TORQUE: {-11: State.TIMEOUT, -10: State.OUT_OF_MEMORY},
}
# An exit status above this is a signal, added to it.
_SIGNAL_BASE = 256
_STOPPING_SIGNALS = (9, 15)
_EXIT_STATUS = re.compile(r"-?[0-9]{1,9}")
# Setting up a job takes a little time, which its wall time leaves out.
_SET_UP_SECONDS = 60
# The phase that is running or ran last needs a key that each of its entries can give unaided.
_LAST_PHASE_KEY_OFFSET = 1


def dialect_of(keys: Iterable[str]) -> str:
    """Return the dialect that these keys show, or ""."""
    found = set(keys)
    if found & {"owner", "total_execution_slots"}:
        return TORQUE
    if found & {"exec_vnode", "run_count"}:
        return OPENPBS
    return ""


class RunMaker:
    """Makes the runs of one cluster."""

    def __init__(self, zone: ZoneInfo, dialect: str, charge_to: str) -> None:
        self._zone = zone
        self._dialect = dialect
        self._charge_to = charge_to

    def started(self, entry: Entry) -> Run:
        return _finished(self._begun(entry), State.RUNNING, entry)

    def requeued(self, entry: Entry) -> Run:
        run = self._begun(entry)
        _note_end(run, entry)
        if run.start and run.end is None:
            run.end = run.start + (run.elapsed_seconds or 0)
        return _finished(run, State.REQUEUED, entry)

    def ended(self, entry: Entry) -> Run:
        run = self._begun(entry)
        _note_end(run, entry)
        return _finished(run, self._final_state(run, entry), entry)

    def phase(self, entry: Entry, earlier: Entry | None) -> Run:
        """The time until a job gave nodes back, which is a run of its own, as it is in Slurm."""
        run = self._begun(entry)
        _note_end(run, entry)
        run.end = (run.start or run.submit) + (run.elapsed_seconds or 0)
        logged_at = entry.logged_at(self._zone)
        is_first = earlier.kind == STARTED if earlier else logged_at <= run.end + _SET_UP_SECONDS
        # The first phase keeps the job's own key, so that it takes the place of the whole job.
        if not is_first:
            run.rerun_start = entry.logged_at(UTC)
            run.end = max(run.end, logged_at)
            _narrow_to_phase(run, run.end, earlier)
        return _finished(run, State.RESIZING, entry)

    def started_phase(self, entry: Entry) -> Run:
        run = self._begun(entry)
        run.rerun_start += _LAST_PHASE_KEY_OFFSET
        run.start = max(entry.logged_at(self._zone), run.start or 0)
        return _finished(run, State.RUNNING, entry)

    def last_phase(self, entry: Entry, earlier: Entry | None) -> Run:
        run = self._begun(entry)
        _note_end(run, entry)
        run.end = run.end or entry.logged_at(self._zone)
        run.rerun_start += _LAST_PHASE_KEY_OFFSET
        whole_seconds = run.end - (run.start or run.end)
        state = self._final_state(run, entry, whole_seconds)
        _narrow_to_phase(run, run.end, earlier)
        return _finished(run, state, entry)

    def removed(self, latest: Entry, removal: Entry) -> Run:
        """A job that was deleted or aborted with no E entry. `latest` is its Q or its S."""
        run = self._begun(latest)
        # Only the time between the two stamps is used, so that a wrong zone does no harm.
        seconds_between = removal.logged_at(self._zone) - latest.logged_at(self._zone)
        since = run.start or latest.time("qtime") or run.submit
        run.end = since + max(seconds_between, 0)
        state = State.CANCELLED
        if removal.kind == DELETED:
            requestor, _, _host = removal.get("requestor").partition("@")
            run.cancelled_by = capped(requestor)
        elif "depend" in removal.message.lower():
            run.reason = "DependencyNeverSatisfied"
        else:
            state = State.FAILED
        return _finished(run, state, latest)

    def _begun(self, entry: Entry) -> Run:
        job_id, raw_id = entry.ids()
        submit = entry.time("ctime") or entry.time("qtime")
        read_in_zone = ""
        if submit is None and entry.kind == QUEUED:
            # Torque's Q entry names only the queue.
            submit = entry.logged_at(self._zone)
            read_in_zone = self._zone.key
        if submit is None:
            raise ValueError("it lacks its ctime")
        start = entry.time("start")
        return Run(
            job_id=job_id,
            submit=submit,
            state="",
            until=submit,
            rerun_start=start or 0,
            raw_id=raw_id,
            name=capped(entry.get("jobname")),
            user=entry.get("user"),
            account=self._account(entry),
            queue=entry.get("queue"),
            eligible=entry.time("etime"),
            start=start,
            time_limit_seconds=entry.seconds("Resource_List.walltime") or None,
            read_in_zone=read_in_zone,
            request_form=capped(entry.get("Resource_List.select"), MAX_PATH_CHARACTERS),
        )

    def _account(self, entry: Entry) -> str:
        project = entry.get("project").replace("_pbs_project_default", "")
        if self._charge_to == "project":
            return project
        if self._charge_to == "group":
            return entry.get("group") or project
        return entry.get("account") or project

    def _final_state(self, run: Run, entry: Entry, whole_seconds: int = 0) -> State:
        if run.exit_code is None:
            return State.CANCELLED
        if run.exit_signal in _STOPPING_SIGNALS:
            # Older servers report a kill at the time limit just as they do a qdel.
            ran_seconds = whole_seconds or _seconds_run(run)
            if run.time_limit_seconds and ran_seconds >= run.time_limit_seconds:
                return State.TIMEOUT
            return State.CANCELLED
        if run.exit_code == 0 and not run.exit_signal:
            return State.COMPLETED
        dialect = self._dialect or dialect_of(entry.values) or OPENPBS
        return _STATE_OF_STATUS[dialect].get(run.exit_code, State.FAILED)


def _note_end(run: Run, entry: Entry) -> None:
    run.end = entry.time("end")
    run.elapsed_seconds = entry.seconds("resources_used.walltime")
    if run.start is None and run.end and run.elapsed_seconds:
        run.start = run.rerun_start = run.end - run.elapsed_seconds
    if run.start:
        run.accounted_cpu_seconds = entry.seconds("resources_used.cput")
    run.accounted_memory_bytes = entry.size_bytes("resources_used.mem") or None
    run.accounted_node_peak_bytes = run.accounted_memory_bytes
    if not _EXIT_STATUS.fullmatch(entry.get("Exit_status")):
        return
    status = int(entry.get("Exit_status"))
    run.exit_signal = max(status - _SIGNAL_BASE, 0)
    run.exit_code = 0 if run.exit_signal else status


def _seconds_run(run: Run) -> int:
    if run.elapsed_seconds is not None:
        return run.elapsed_seconds
    if run.start and run.end:
        return run.end - run.start
    return 0


def _narrow_to_phase(run: Run, end: int, earlier: Entry | None) -> None:
    """A phase's wall time is its own, but its CPU time is counted from the job's start."""
    run.start = max(end - (run.elapsed_seconds or 0), run.start or run.submit)
    earlier_cpu_seconds = earlier.seconds("resources_used.cput") if earlier else None
    cpu_seconds = run.accounted_cpu_seconds
    if cpu_seconds is None or earlier_cpu_seconds is None or cpu_seconds < earlier_cpu_seconds:
        run.accounted_cpu_seconds = None
    else:
        run.accounted_cpu_seconds = cpu_seconds - earlier_cpu_seconds


def _finished(run: Run, state: State, entry: Entry) -> Run:
    """Fill in what follows from the state and the times."""
    run.state = state.value
    run.outcome = OUTCOME_OF_STATE[run.state]
    until = run.start if state == State.RUNNING else run.end
    if until is None:
        raise ValueError("it lacks its start or its end")
    run.until = until
    if run.end:
        run.elapsed_seconds = _seconds_run(run)
    hosts = cores_by_host(entry.get("exec_host"))
    _note_resources(run, entry, hosts)
    _judge_use(run, hosts)
    return run.checked()


def _note_resources(run: Run, entry: Entry, hosts: dict[str, int]) -> None:
    select = entry.get("Resource_List.select")
    chunks = read_chunks(select or entry.get("Resource_List.nodes"))
    placed_cores = sum(hosts.values()) or chunks.cores
    requested_cores = entry.number("Resource_List.ncpus") or 0
    if not select:
        # Beside Torque's nodes=2:ppn=8, ncpus is often only the server's default of 1.
        requested_cores = max(requested_cores, placed_cores)
    cores = entry.number("total_execution_slots") or requested_cores or placed_cores
    memory_bytes = entry.size_bytes("Resource_List.mem") or chunks.memory_bytes
    if not memory_bytes:
        memory_bytes = entry.size_bytes("Resource_List.pmem") * cores
    run.cores_requested = cores or None
    run.memory_requested_bytes = bounded_bytes("mem", memory_bytes) or None
    run.node_list = ",".join(hosts)
    if run.start is None:
        run.nodes = run.cores = run.gpus = 0
        return
    run.nodes = len(hosts) or chunks.count or None
    run.cores = cores or None
    run.gpus = entry.number("Resource_List.ngpus") or chunks.gpus or _gpus_named_elsewhere(entry)


def _gpus_named_elsewhere(entry: Entry) -> int:
    """Torque and Moab have several other ways to ask for GPUs. Where they were placed is surest."""
    return (
        entry.get("exec_gpus").count("/")
        or gpus_in_chunks(entry.get("Resource_List.neednodes"))
        or gpus_in_chunks(entry.get("Resource_List.nodect"))
        or entry.number("Resource_List.gpus")
        or entry.number("Resource_List.gpu")
        or gpus_in_gres(entry.get("Resource_List.gres"))
        or _gpus_of_tasks(entry)
    )


def _gpus_of_tasks(entry: Entry) -> int:
    """`qsub -L` asks for numbered kinds of task, each with so many GPUs."""
    gpus = 0
    for key in entry.values:
        if key.startswith("req_information.gpus."):
            tasks = entry.number(key.replace(".gpus.", ".task_count.")) or 1
            gpus += tasks * (entry.number(key) or 0)
    return gpus


def _judge_use(run: Run, hosts: dict[str, int]) -> None:
    cpu_seconds = run.accounted_cpu_seconds or 0
    elapsed_seconds = run.elapsed_seconds or 0
    if not is_possible_cpu_time(cpu_seconds, elapsed_seconds, run.cores or 0):
        run.accounted_cpu_seconds = None
        return
    if len(hosts) < 2:
        return
    # With no TM support, MPI starts its ranks over ssh, and PBS counts only the first node's.
    one_node_seconds = elapsed_seconds * sum(hosts.values()) / len(hosts)
    if 0.5 * one_node_seconds < cpu_seconds <= 1.05 * one_node_seconds:
        run.accounted_cpu_doubt = Doubt.ONE_NODE.value
        if run.accounted_memory_bytes:
            run.accounted_memory_doubt = Doubt.ONE_NODE.value
