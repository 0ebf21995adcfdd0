"""Turns one row of sacct's text into a run or a step."""

import re
from dataclasses import asdict, dataclass, fields
from functools import lru_cache

from jobs.sources import jobstats
from jobs.sources.parsing.clock import Clock, RunTimes
from jobs.sources.parsing.layout import Layout
from jobs.sources.parsing.values import (
    ABSENT,
    NO_LIMIT,
    UNSET_64_BITS,
    BadValueError,
    bounded_bytes,
    count,
    duration_seconds,
    size_bytes,
    whole_number,
)
from jobs.sources.records import UNFINISHED, Run, State
from jobs.sources.slurm import meters, tres
from jobs.sources.slurm.runs import NO_NODES, WAITING, Step, settle, state_of
from jobs.sources.slurm.sacct_fields import EXPORT_COMMAND, JOB_ID, SCHEMA, spelled
from jobs.sources.slurm.submit_line import MEMORY_PER_CORE_FORM

_SYNONYMS = {
    "alloccpus": "ncpus",
    "nnodes": "allocnodes",
    "timelimit": "timelimitraw",
    "consumedenergyraw": "consumedenergy",
}
_COLUMNS_OF_JOBS_ONLY = ("user", "partition", "qos")
_COLUMNS_THAT_MAY_BE_CUT = (
    "state",
    "reason",
    "submitline",
    "tresusageouttot",
    "maxdiskread",
    "maxdiskwrite",
    "consumedenergyraw",
)
_MINUTES_OR_HOURS = re.compile(r"\d+:\d\d")


@dataclass(slots=True)
class _JobColumns:
    """Where each cell lies in a job's row, under sacct's names."""

    jobid: int
    jobidraw: int
    sluid: int
    jobname: int
    user: int
    uid: int
    account: int
    partition: int
    qos: int
    wckey: int
    state: int
    reason: int
    exitcode: int
    priority: int
    submit: int
    eligible: int
    start: int
    end: int
    elapsed: int
    suspended: int
    timelimit: int
    nnodes: int
    alloccpus: int
    reqcpus: int
    reqmem: int
    reqtres: int
    alloctres: int
    reqgres: int
    allocgres: int
    nodelist: int
    totalcpu: int
    usercpu: int
    systemcpu: int
    consumedenergyraw: int
    workdir: int
    stdout: int
    submitline: int
    admincomment: int
    comment: int


@dataclass(slots=True)
class _StepColumns:
    """Where each cell lies in a step's row, under sacct's names."""

    jobname: int
    state: int
    exitcode: int
    start: int
    elapsed: int
    nnodes: int
    ntasks: int
    nodelist: int
    totalcpu: int
    maxrss: int
    tresusageintot: int
    tresusageouttot: int
    maxdiskread: int
    maxdiskwrite: int
    consumedenergyraw: int


class RowReader:
    """Reads the rows of one layout."""

    def __init__(self, layout: Layout, clock: Clock) -> None:
        self._layout = layout
        self._clock = clock
        self._positions = _positions(layout.columns)
        self._in_job = _JobColumns(*(self._position(each.name) for each in fields(_JobColumns)))
        self._in_step = _StepColumns(*(self._position(each.name) for each in fields(_StepColumns)))
        self._job_positions = asdict(self._in_job)
        self._step_positions = asdict(self._in_step)
        # A step's name is only shown, so it may be cut.
        del self._step_positions["jobname"]
        self._may_be_spoiled = layout.is_quoted or bool(layout.spans)
        self._has_end = "end" in layout.columns
        self._limit_is_minutes = "timelimit" not in layout.columns
        self._elapsed_seconds = count if "elapsedraw" in layout.columns else _whole_seconds

    def _position(self, column: str) -> int:
        """Each row is given a last cell that is empty, to stand for the columns that it lacks."""
        return self._positions.get(column, len(self._layout.columns))

    def ids(self, cells: list[str], current_job_id: str) -> tuple[str, str | None]:
        """Return the row's job id, and its step id or None."""
        text = cells[self._in_job.jobid]
        if self._layout.is_quoted:
            text = self._id_before_spreadsheet(text, cells, current_job_id)
        job_id, dot, step_id = text.partition(".")
        # An array's range that sacct cut short ends in dots.
        if not dot or "[" in job_id:
            return text, None
        return job_id, step_id

    def _id_before_spreadsheet(self, text: str, cells: list[str], current_job_id: str) -> str:
        """A spreadsheet takes a step's id for a number: 12.0 becomes 12, and 12.1 perhaps 12,1."""
        if "[" in text:
            return text
        present = [name for name in _COLUMNS_OF_JOBS_ONLY if name in self._positions]
        is_like_step = present and not any(cells[self._position(name)] for name in present)
        if text == current_job_id and is_like_step:
            return f"{text}.0"
        return text.replace(",", ".")

    def cluster(self, cells: list[str]) -> str:
        return cluster_in(cells, self._layout)

    def starts_before(self, step_cells: list[str], run: Run) -> bool:
        start = self._clock.latest(step_cells[self._in_step.start])
        return start is not None and start < run.submit - 1

    def explain(self, error: ValueError, cells: list[str]) -> str:
        """Add the name of the column that held a bad value."""
        if not isinstance(error, BadValueError) or not error.text:
            return str(error)
        holders = [
            column
            for column, cell in zip(self._layout.columns, cells, strict=False)
            if cell == error.text
        ]
        if not holders:
            return str(error)
        # A job's name may be the same word by chance.
        column = min(holders, key=lambda name: name in SCHEMA.free_text)
        return f"{spelled(column)}: {error}"

    def run(self, cells: list[str]) -> Run | None:
        """Return the run, or None for a job that is still waiting."""
        at = self._in_job
        cells.append("")
        if self._may_be_spoiled:
            self._refuse_spoiled(cells, self._job_positions)
        job_id = cells[at.jobid]
        if not (job_id.isdigit() or JOB_ID.fullmatch(job_id)):
            raise BadValueError(job_id, "is not a job id")
        if cells[at.state] in WAITING:
            return None
        state_word, _, cancelling_uid = cells[at.state].partition(" by ")
        state = state_of(state_word)
        elapsed_seconds = self._elapsed_seconds(cells[at.elapsed])
        suspended_seconds = _whole_seconds(cells[at.suspended])
        times = self._times(cells, state, elapsed_seconds, suspended_seconds)
        if times.submit is None:
            raise ValueError("it has no submit time")
        if times.start is None and state in UNFINISHED:
            return None
        until = times.submit
        run = Run(job_id, times.submit, state, until)
        run.eligible = times.eligible
        run.start = times.start
        run.end = times.end
        run.elapsed_seconds = elapsed_seconds
        run.suspended_seconds = suspended_seconds
        run.time_limit_seconds = _limit_seconds(cells[at.timelimit], self._limit_is_minutes)
        run.read_in_zone = self._clock.zone_needed_for(cells[at.submit])
        run.priority = _priority(cells[at.priority])
        run.exit_code, run.exit_signal = _exit_code_and_signal(cells[at.exitcode])
        if cancelling_uid:
            run.cancelled_by = _canceller(cancelling_uid, cells[at.uid], cells[at.user])
        _note_names(run, cells, at)
        _note_resources(run, cells, at)
        _note_use(run, cells, at)
        return settle(run, self._clock.zone, cells[at.submitline])

    def _times(
        self,
        cells: list[str],
        state: str,
        elapsed_seconds: int | None,
        suspended_seconds: int | None,
    ) -> RunTimes:
        at = self._in_job
        held_seconds = None
        if elapsed_seconds is not None:
            held_seconds = elapsed_seconds + (suspended_seconds or 0)
        times = self._clock.read_run(
            cells[at.submit], cells[at.eligible], cells[at.start], cells[at.end], held_seconds
        )
        must_work_out_end = not self._has_end and state not in UNFINISHED
        if must_work_out_end and times.start and held_seconds is not None:
            times.end = times.start + held_seconds
        if cells[at.nodelist] == NO_NODES or (
            times.start == times.end and self._held_nothing(cells, state)
        ):
            times.start = None
        return times

    def _held_nothing(self, cells: list[str], state: str) -> bool:
        """Before 23.02, a job that was cancelled in the queue has a start, equal to its end."""
        at = self._in_job
        if cells[at.alloctres] or cells[at.nodelist]:
            return False
        return "alloctres" in self._positions or state == State.CANCELLED

    def step(self, step_id: str, cells: list[str]) -> Step:
        at = self._in_step
        cells.append("")
        if self._may_be_spoiled:
            self._refuse_spoiled(cells, self._step_positions)
        tasks = count(cells[at.ntasks])
        largest_task_bytes = size_bytes(cells[at.maxrss])
        usage = tres.step_usage(cells[at.tresusageintot])
        memory_bytes = usage.memory_bytes
        if largest_task_bytes and not memory_bytes:
            # MaxRSS is one task's peak. Without the total, take every task to be as large.
            memory_bytes = bounded_bytes(cells[at.maxrss], largest_task_bytes * (tasks or 1))
        state, _, _ = cells[at.state].partition(" ")
        elapsed_seconds = self._elapsed_seconds(cells[at.elapsed])
        nodes = count(cells[at.nnodes])
        cpu_seconds = duration_seconds(cells[at.totalcpu])
        # Naming these arguments would make a step take three times as long to build.
        step = Step(
            step_id,
            cells[at.jobname],
            state,
            cells[at.exitcode],
            elapsed_seconds,
            nodes,
            tasks,
            cpu_seconds or None,
            memory_bytes or None,
            usage,
        )
        step.largest_task_bytes = largest_task_bytes
        step.node_list = cells[at.nodelist]
        step.joules = meters.joules(cells[at.consumedenergyraw])
        if step_id.isdigit():
            step.start = self._clock.read(cells[at.start])
        # MaxDiskRead and MaxDiskWrite are one task's, so they serve only for a step of one task.
        if cells[at.tresusageintot]:
            step.read_bytes = usage.read_bytes
        elif tasks == 1:
            step.read_bytes = meters.moved_bytes(cells[at.maxdiskread])
        if cells[at.tresusageouttot]:
            step.written_bytes = tres.disk_bytes(cells[at.tresusageouttot])
        elif tasks == 1:
            step.written_bytes = meters.moved_bytes(cells[at.maxdiskwrite])
        return step

    def _refuse_spoiled(self, cells: list[str], positions: dict[str, int]) -> None:
        """Fixed widths cut values short, and spreadsheets drop a duration's seconds."""
        for column, position in positions.items():
            cell = cells[position]
            is_cut = bool(self._layout.spans) and cell.endswith("+")
            if is_cut and column not in _COLUMNS_THAT_MAY_BE_CUT:
                raise BadValueError(cell, f"was cut short by sacct. Export with: {EXPORT_COMMAND}")
            is_duration = column in ("elapsed", "timelimit", "totalcpu")
            if self._layout.is_quoted and is_duration and _MINUTES_OR_HOURS.fullmatch(cell):
                problem = "could be hours or minutes; load sacct's own output instead"
                raise BadValueError(cell, problem)


def cluster_in(cells: list[str], layout: Layout) -> str:
    if "cluster" not in layout.columns:
        return ""
    return cells[layout.columns.index("cluster")].strip()


def _positions(columns: tuple[str, ...]) -> dict[str, int]:
    positions = {name: position for position, name in enumerate(columns)}
    for name, synonym in _SYNONYMS.items():
        if synonym in positions:
            positions.setdefault(name, positions[synonym])
    # Plain seconds are what a spreadsheet is least likely to have changed.
    if "elapsedraw" in positions:
        positions["elapsed"] = positions["elapsedraw"]
    if "totalcpu" in positions:
        positions.pop("usercpu", None)
        positions.pop("systemcpu", None)
    return positions


def _note_names(run: Run, cells: list[str], at: _JobColumns) -> None:
    run.raw_id = cells[at.jobidraw]
    run.sluid = cells[at.sluid]
    run.name = cells[at.jobname]
    run.user = cells[at.user]
    run.account = cells[at.account]
    run.queue = cells[at.partition]
    run.qos = cells[at.qos]
    run.wckey = cells[at.wckey]
    run.reason = cells[at.reason]
    run.node_list = cells[at.nodelist]
    run.comment = cells[at.comment]
    run.work_dir = cells[at.workdir]
    run.log_path = cells[at.stdout]


def _note_resources(run: Run, cells: list[str], at: _JobColumns) -> None:
    requested = tres.resources(cells[at.reqtres])
    given = tres.resources(cells[at.alloctres])
    run.nodes = given.nodes or count(cells[at.nnodes])
    run.cores = given.cores or count(cells[at.alloccpus])
    run.cores_requested = count(cells[at.reqcpus]) or requested.cores
    run.billing = given.billing
    run.omits_billing = given.omits_billing
    run.accounted_joules = given.joules or meters.joules(cells[at.consumedenergyraw])
    run.memory_granted_bytes = given.memory_bytes or None
    memory = cells[at.reqmem]
    requested_bytes = tres.requested_bytes(memory, run.cores or run.cores_requested, run.nodes)
    run.memory_requested_bytes = requested_bytes or requested.memory_bytes
    if memory.endswith("c"):
        run.request_form = MEMORY_PER_CORE_FORM
    if given.shares_gpu or requested.shares_gpu:
        run.asks_for_gpu = True
    gpus = given
    if not given.gpus and (cells[at.allocgres] or cells[at.reqgres] or requested.gpus):
        # Before 20.11, or where AllocTRES was not exported, these are the only sign of GPUs.
        candidates = (
            tres.gpus_in_gres(cells[at.allocgres]),
            requested,
            tres.gpus_in_gres(cells[at.reqgres], run.nodes),
        )
        gpus = next((found for found in candidates if found.gpus), given)
    run.gpus = gpus.gpus
    run.gpu_type = gpus.gpu_type


def _note_use(run: Run, cells: list[str], at: _JobColumns) -> None:
    run.accounted_cpu_seconds = duration_seconds(cells[at.totalcpu])
    if cells[at.usercpu] and cells[at.systemcpu]:
        user_seconds = duration_seconds(cells[at.usercpu]) or 0
        run.accounted_cpu_seconds = user_seconds + (duration_seconds(cells[at.systemcpu]) or 0)
    if cells[at.admincomment] and (summary := jobstats.read_summary(cells[at.admincomment])):
        run.jobstats_json = summary.to_json()


def _canceller(uid: str, owner_uid: str, owner: str) -> str:
    if uid == owner_uid:
        return owner
    if uid == "0":
        return "root"
    return f"uid {uid[:20]}"


def _priority(text: str) -> int | None:
    """Unlike a count, a priority can really be the largest number of 32 bits."""
    if text in ABSENT:
        return None
    priority = whole_number(text)
    return priority if priority < UNSET_64_BITS else None


@lru_cache(maxsize=256)
def _whole_seconds(text: str) -> int | None:
    seconds = duration_seconds(text)
    return None if seconds is None else int(seconds)


@lru_cache(maxsize=256)
def _exit_code_and_signal(text: str) -> tuple[int | None, int | None]:
    # A spreadsheet takes 0:15 for a time, and saves it as 0:15:00.
    code, _, signal = text.partition(":")
    return count(code), count(signal.partition(":")[0])


@lru_cache(maxsize=1024)
def _limit_seconds(text: str, is_minutes: bool) -> int | None:
    if text in NO_LIMIT:
        return None
    if is_minutes:
        return (count(text) or 0) * 60 or None
    return _whole_seconds(text) or None
