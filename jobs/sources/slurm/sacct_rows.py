"""Turns one row of sacct's text into a run or a step."""

import re
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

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
# Stands for a column that the file lacks, as every row is given a last cell that is empty.
_NO_COLUMN = -1


class JobCells(NamedTuple):
    """The cells of a job's row, under sacct's names."""

    jobid: str
    jobidraw: str
    sluid: str
    jobname: str
    user: str
    uid: str
    account: str
    partition: str
    qos: str
    wckey: str
    state: str
    reason: str
    exitcode: str
    priority: str
    submit: str
    eligible: str
    start: str
    end: str
    elapsed: str
    suspended: str
    timelimit: str
    nnodes: str
    alloccpus: str
    reqcpus: str
    reqmem: str
    reqtres: str
    alloctres: str
    reqgres: str
    allocgres: str
    nodelist: str
    totalcpu: str
    usercpu: str
    systemcpu: str
    consumedenergyraw: str
    workdir: str
    stdout: str
    submitline: str
    admincomment: str
    comment: str


class StepCells(NamedTuple):
    """The cells of a step's row, under sacct's names."""

    jobname: str
    state: str
    exitcode: str
    start: str
    elapsed: str
    nnodes: str
    ntasks: str
    nodelist: str
    totalcpu: str
    maxrss: str
    tresusageintot: str
    tresusageouttot: str
    maxdiskread: str
    maxdiskwrite: str
    consumedenergyraw: str


class RowReader:
    """Reads the rows of one layout."""

    def __init__(self, layout: Layout, clock: Clock) -> None:
        self._layout = layout
        self._clock = clock
        self._positions = _positions(layout.columns)
        self._pick_job_cells = itemgetter(*map(self._position, JobCells._fields))
        self._pick_step_cells = itemgetter(*map(self._position, StepCells._fields))
        self._id_position = self._position("jobid")
        self._may_be_spoiled = layout.is_quoted or bool(layout.spans)
        self._has_end = "end" in layout.columns
        self._limit_is_minutes = "timelimit" not in layout.columns
        self._elapsed_seconds = count if "elapsedraw" in layout.columns else _whole_seconds

    def _position(self, column: str) -> int:
        return self._positions.get(column, _NO_COLUMN)

    def ids(self, cells: list[str], current_job_id: str) -> tuple[str, str | None]:
        """Return the row's job id, and its step id or None."""
        text = cells[self._id_position]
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
        start = self._clock.latest(step_cells[self._position("start")])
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
        cells.append("")
        job = JobCells._make(self._pick_job_cells(cells))
        if self._may_be_spoiled:
            self._refuse_spoiled(job)
        if not (job.jobid.isdigit() or JOB_ID.fullmatch(job.jobid)):
            raise BadValueError(job.jobid, "is not a job id")
        if job.state in WAITING:
            return None
        state_word, _, cancelling_uid = job.state.partition(" by ")
        state = state_of(state_word)
        elapsed_seconds = self._elapsed_seconds(job.elapsed)
        suspended_seconds = _whole_seconds(job.suspended)
        times = self._times(job, state, elapsed_seconds, suspended_seconds)
        if times.submit is None:
            raise ValueError("it has no submit time")
        if times.start is None and state in UNFINISHED:
            return None
        run = Run(job.jobid, times.submit, state, until=times.submit)
        run.eligible = times.eligible
        run.start = times.start
        run.end = times.end
        run.elapsed_seconds = elapsed_seconds
        run.suspended_seconds = suspended_seconds
        run.time_limit_seconds = _limit_seconds(job.timelimit, self._limit_is_minutes)
        run.read_in_zone = self._clock.zone_needed_for(job.submit)
        run.priority = _priority(job.priority)
        run.exit_code, run.exit_signal = _exit_code_and_signal(job.exitcode)
        if cancelling_uid:
            run.cancelled_by = _canceller(job, cancelling_uid)
        _note_names(run, job)
        _note_resources(run, job)
        _note_use(run, job)
        return settle(run, self._clock.zone, job.submitline)

    def _times(
        self, job: JobCells, state: str, elapsed_seconds: int | None, suspended_seconds: int | None
    ) -> RunTimes:
        held_seconds = None
        if elapsed_seconds is not None:
            held_seconds = elapsed_seconds + (suspended_seconds or 0)
        times = self._clock.read_run(job.submit, job.eligible, job.start, job.end, held_seconds)
        must_work_out_end = not self._has_end and state not in UNFINISHED
        if must_work_out_end and times.start and held_seconds is not None:
            times.end = times.start + held_seconds
        if job.nodelist == NO_NODES or (
            times.start == times.end and self._held_nothing(job, state)
        ):
            times.start = None
        return times

    def _held_nothing(self, job: JobCells, state: str) -> bool:
        """Before 23.02, a job that was cancelled in the queue has a start, equal to its end."""
        if job.alloctres or job.nodelist:
            return False
        return "alloctres" in self._positions or state == State.CANCELLED

    def step(self, step_id: str, cells: list[str]) -> Step:
        cells.append("")
        step = StepCells._make(self._pick_step_cells(cells))
        if self._may_be_spoiled:
            self._refuse_spoiled(step._replace(jobname=""))
        tasks = count(step.ntasks)
        largest_task_bytes = size_bytes(step.maxrss)
        usage = tres.step_usage(step.tresusageintot)
        memory_bytes = usage.memory_bytes
        if largest_task_bytes and not memory_bytes:
            # MaxRSS is one task's peak. Without the total, take every task to be as large.
            memory_bytes = bounded_bytes(step.maxrss, largest_task_bytes * (tasks or 1))
        return Step(
            id=step_id,
            name=step.jobname,
            state=step.state.partition(" ")[0],
            exit=step.exitcode,
            elapsed_seconds=self._elapsed_seconds(step.elapsed),
            nodes=count(step.nnodes),
            tasks=tasks,
            cpu_seconds=duration_seconds(step.totalcpu) or None,
            memory_bytes=memory_bytes or None,
            largest_task_bytes=largest_task_bytes,
            node_list=step.nodelist,
            start=self._clock.read(step.start) if step_id.isdigit() else None,
            usage=usage,
            read_bytes=_moved_bytes(step.tresusageintot, step.maxdiskread, tasks),
            written_bytes=_moved_bytes(step.tresusageouttot, step.maxdiskwrite, tasks),
            joules=meters.joules(step.consumedenergyraw),
        )

    def _refuse_spoiled(self, cells: JobCells | StepCells) -> None:
        """Fixed widths cut values short, and spreadsheets drop a duration's seconds."""
        for column, cell in cells._asdict().items():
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


def _note_names(run: Run, job: JobCells) -> None:
    run.raw_id = job.jobidraw
    run.sluid = job.sluid
    run.name = job.jobname
    run.user = job.user
    run.account = job.account
    run.queue = job.partition
    run.qos = job.qos
    run.wckey = job.wckey
    run.reason = job.reason
    run.node_list = job.nodelist
    run.comment = job.comment
    run.work_dir = job.workdir
    run.log_path = job.stdout


def _note_resources(run: Run, job: JobCells) -> None:
    requested = tres.resources(job.reqtres)
    given = tres.resources(job.alloctres)
    run.nodes = given.nodes or count(job.nnodes)
    run.cores = given.cores or count(job.alloccpus)
    run.cores_requested = count(job.reqcpus) or requested.cores
    run.billing = given.billing
    run.omits_billing = given.omits_billing
    run.accounted_joules = given.joules or meters.joules(job.consumedenergyraw)
    run.memory_granted_bytes = given.memory_bytes or None
    requested_bytes = tres.requested_bytes(job.reqmem, run.cores or run.cores_requested, run.nodes)
    run.memory_requested_bytes = requested_bytes or requested.memory_bytes
    if job.reqmem.endswith("c"):
        run.request_form = MEMORY_PER_CORE_FORM
    if given.shares_gpu or requested.shares_gpu:
        run.asks_for_gpu = True
    gpus = given
    if not given.gpus and (job.allocgres or job.reqgres or requested.gpus):
        gpus = _gpus_named_elsewhere(job, requested, run.nodes) or given
    run.gpus = gpus.gpus
    run.gpu_type = gpus.gpu_type


def _gpus_named_elsewhere(
    job: JobCells, requested: tres.Resources, nodes: int | None
) -> tres.Resources | None:
    """Before 20.11, or where AllocTRES was not exported, other fields are the only sign of GPUs."""
    candidates = (
        tres.gpus_in_gres(job.allocgres),
        requested,
        tres.gpus_in_gres(job.reqgres, nodes),
    )
    return next((found for found in candidates if found.gpus), None)


def _note_use(run: Run, job: JobCells) -> None:
    run.accounted_cpu_seconds = duration_seconds(job.totalcpu)
    if job.usercpu and job.systemcpu:
        user_seconds = duration_seconds(job.usercpu) or 0
        run.accounted_cpu_seconds = user_seconds + (duration_seconds(job.systemcpu) or 0)
    if job.admincomment and (summary := jobstats.read_summary(job.admincomment)):
        run.jobstats_json = summary.to_json()


def _moved_bytes(usage: str, of_largest_task: str, tasks: int | None) -> int | None:
    """MaxDiskRead and MaxDiskWrite are one task's, so they serve only for a step of one task."""
    if usage:
        return tres.disk_bytes(usage)
    if tasks == 1:
        return meters.moved_bytes(of_largest_task)
    return None


def _canceller(job: JobCells, uid: str) -> str:
    if uid == job.uid:
        return job.user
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
