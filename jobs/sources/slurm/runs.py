"""Completes a run from its job row and steps, for sacct's text and JSON alike."""

import math
from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter
from zoneinfo import ZoneInfo

import orjson

from jobs.sources.parsing.values import (
    ABSENT,
    MAX_BYTES,
    MAX_PATH_CHARACTERS,
    MAX_TEXT_CHARACTERS,
    BadValueError,
    capped,
    is_possible_cpu_time,
)
from jobs.sources.records import OUTCOME_OF_STATE, UNFINISHED, Doubt, MemoryBasis, Run, State
from jobs.sources.slurm.meters import corrected_joules, possible_joules
from jobs.sources.slurm.submit_line import note_submit_line
from jobs.sources.slurm.tres import Usage

MAX_STEPS_KEPT = 50
MAX_STEP_NAME_CHARACTERS = 100
NO_NODES = "None assigned"
WAITING = frozenset(
    {"PENDING", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT", "EXPEDITING"}
)
# The stored format of `steps_json`: a list of these values for each step. Only add at the end.
STORED_STEP_FIELDS = (
    "id",
    "name",
    "state",
    "exit",
    "elapsed_seconds",
    "nodes",
    "tasks",
    "cpu_seconds",
    "memory_bytes",
)

_ON_NODES = ("COMPLETING", "CONFIGURING", "SIGNALING", "STAGE_OUT", "STOPPED")
_STATE_OF_WORD = {
    **{state.value: state.value for state in State},
    **dict.fromkeys(_ON_NODES, State.RUNNING.value),
    # Fixed-width output cuts these two, but each can only be one thing.
    "CANCELLED+": State.CANCELLED.value,
    "OUT_OF_ME+": State.OUT_OF_MEMORY.value,
}
_stored_values = attrgetter(*STORED_STEP_FIELDS)


@dataclass(slots=True)
class Step:
    id: str
    name: str
    state: str
    exit: str
    elapsed_seconds: int | None
    nodes: int | None
    tasks: int | None
    cpu_seconds: float | None
    memory_bytes: int | None
    usage: Usage = field(default_factory=Usage)
    largest_task_bytes: int | None = None
    node_list: str = ""
    start: int | None = None
    read_bytes: int | None = None
    written_bytes: int | None = None
    joules: int | None = None

    @property
    def ran_out_of_memory(self) -> bool:
        """The extern step only holds the allocation, and is often marked when nothing died."""
        return self.state.startswith("OUT_OF_ME") and self.id != "extern"

    @property
    def was_killed(self) -> bool:
        """Whether srun launched it and a signal ended it, other than for memory."""
        if not self.id.isdigit() or self.ran_out_of_memory:
            return False
        _, _, signal = self.exit.partition(":")
        return self.state.startswith("CANCELLED") or bool(signal.strip("0:"))


def state_of(word: str) -> str:
    try:
        return _STATE_OF_WORD[word]
    except KeyError:
        raise BadValueError(word, "is not a job state") from None


def stored_steps(steps_json: str) -> list[Step]:
    return [
        Step(**dict(zip(STORED_STEP_FIELDS, values, strict=False)))
        for values in orjson.loads(steps_json or "[]")
    ]


def settle(run: Run, zone: ZoneInfo, submit_line: str) -> Run:
    """Make the fields agree with the state. `start` must be None for a job that never ran."""
    note_submit_line(run, submit_line)
    _cap_texts(run)
    if run.reason in ABSENT:
        run.reason = ""
    run.outcome = OUTCOME_OF_STATE[run.state]
    if run.state in UNFINISHED:
        run.end = run.exit_code = run.exit_signal = None
        # sacct counts only the steps that have finished.
        run.accounted_cpu_seconds = None
    if run.start is None:
        _settle_never_started(run)
    else:
        _settle_times(run, run.start)
        if run.start < run.submit:
            _start_where_sreport_does(run, run.start, zone)
    run.accounted_cpu_seconds = _measured_cpu_seconds(run.accounted_cpu_seconds, run)
    run.accounted_joules = possible_joules(run)
    return run.checked()


def _cap_texts(run: Run) -> None:
    # Nearly every job's texts together are shorter than one of them may be.
    all_texts = f"{run.name}{run.comment}{run.reason}{run.work_dir}{run.log_path}"
    if len(all_texts) <= MAX_TEXT_CHARACTERS:
        return
    run.name = capped(run.name)
    run.comment = capped(run.comment)
    run.reason = capped(run.reason)
    run.work_dir = capped(run.work_dir, MAX_PATH_CHARACTERS)
    run.log_path = capped(run.log_path, MAX_PATH_CHARACTERS)


def _settle_never_started(run: Run) -> None:
    # Before 23.02, such a job's AllocCPUS is what it asked for.
    run.cores_requested = run.cores_requested or run.cores or None
    run.elapsed_seconds = run.nodes = run.cores = run.gpus = 0
    run.node_list = ""
    run.until = run.end or run.submit


def _settle_times(run: Run, start: int) -> None:
    if run.end is None:
        # After an outage, slurmdbd can have a job's last state before it has its end.
        run.until = start + (run.elapsed_seconds or 0) + (run.suspended_seconds or 0)
        return
    run.until = run.end
    if run.elapsed_seconds is None:
        run.elapsed_seconds = max(run.end - start - (run.suspended_seconds or 0), 0)
    elif run.suspended_seconds is None:
        run.suspended_seconds = max(run.end - start - run.elapsed_seconds, 0)


def _start_where_sreport_does(run: Run, start: int, zone: ZoneInfo) -> None:
    """After a resize, older releases give the new row the start of the whole job.

    sreport adds up each hour from the rows that were eligible by its end. So it counts both rows
    in the hour of the resize, and only the old one before that.
    """
    resized_at = datetime.fromtimestamp(run.eligible or run.submit, zone)
    hour_start = int(resized_at.replace(minute=0, second=0).timestamp())
    if not start < hour_start <= run.until:
        return
    run.start = hour_start
    held_seconds = run.until - hour_start
    run.elapsed_seconds = min(run.elapsed_seconds or 0, held_seconds)
    run.suspended_seconds = held_seconds - run.elapsed_seconds


def _measured_cpu_seconds(cpu_seconds: float | None, run: Run) -> float | None:
    # sacct prints 00:00:00 for CPU time that it does not have.
    if not cpu_seconds:
        return None
    if not is_possible_cpu_time(cpu_seconds, run.elapsed_seconds or 0, run.cores or 0):
        return None
    return cpu_seconds


class Steps:
    """Folds any number of steps into their run, in constant memory."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._kept: list[tuple[object, ...]] = []
        self._count = 0
        self._out_of_memory = 0
        self._killed = 0
        self._cpu_seconds = 0.0
        self._sampled_cpu_seconds = 0.0
        # The peaks on one node: of the batch script, and of the steps that srun launched.
        self._script_bytes = 0
        self._launched_bytes = 0
        self._latest_end = 0
        self._node_list: str | None = None
        self._spans_nodes = False
        self._joules = 0
        self._metered_node_seconds = 0

    @property
    def may_be_elsewhere(self) -> bool:
        """Whether the run lacks steps that it should have. A resized job's follow its last row."""
        return not self._kept and self.run.state != State.RESIZING

    def add(self, step: Step) -> None:
        self._count += 1
        if self._count <= MAX_STEPS_KEPT:
            step.name = step.name[:MAX_STEP_NAME_CHARACTERS]
            self._kept.append(_stored_values(step))
        if step.state != "COMPLETED":
            self._out_of_memory += step.ran_out_of_memory
            self._killed += step.was_killed
        if step.cpu_seconds:
            self._cpu_seconds += step.cpu_seconds
        is_launched = step.id.isdigit()
        if step.id != "extern":
            self._note_placement(step, is_launched)
        if is_launched and step.start is not None:
            self._note_overlap(step.start, step.elapsed_seconds or 0)
        if step.memory_bytes:
            self._note_memory(step, step.memory_bytes, is_launched)
        self._note_meters(step)

    def _note_placement(self, step: Step, is_launched: bool) -> None:
        is_on_one_known_node = step.nodes == 1 and step.node_list
        if is_launched and not is_on_one_known_node:
            self._spans_nodes = True
        if self._node_list is not None and step.node_list != self._node_list:
            self._spans_nodes = True
        self._node_list = step.node_list

    def _note_overlap(self, start: int, elapsed_seconds: int) -> None:
        # Times are whole seconds, so steps in sequence can seem to overlap by one.
        if start + 1 < self._latest_end:
            self.run.accounted_memory_doubt = Doubt.PARALLEL_STEPS.value
        self._latest_end = max(self._latest_end, start + elapsed_seconds)

    def _note_memory(self, step: Step, total_bytes: int, is_launched: bool) -> None:
        run = self.run
        is_true_total = bool(step.usage.memory_bytes)
        if total_bytes > (run.accounted_memory_bytes or 0):
            run.accounted_memory_bytes = total_bytes
            is_exact = is_true_total or step.tasks == 1
            run.accounted_memory_basis = "" if is_exact else MemoryBasis.LARGEST_TASK.value
        if is_launched and not is_true_total and step.tasks is None and run.cores != 1:
            run.accounted_memory_doubt = Doubt.UNKNOWN_TASKS.value
        node_bytes = total_bytes
        if step.largest_task_bytes and step.tasks and step.nodes and step.nodes > 1:
            tasks_on_node = math.ceil(step.tasks / step.nodes)
            node_bytes = min(total_bytes, step.largest_task_bytes * tasks_on_node)
        if is_launched and node_bytes > self._launched_bytes:
            self._launched_bytes = node_bytes
        if not is_launched and node_bytes > self._script_bytes:
            self._script_bytes = node_bytes

    def _note_meters(self, step: Step) -> None:
        run = self.run
        usage = step.usage
        if usage.cpu_seconds:
            self._sampled_cpu_seconds += usage.cpu_seconds
        if usage.gpu_peak_percent is not None:
            percent_so_far = run.accounted_gpu_peak_percent or 0
            run.accounted_gpu_peak_percent = max(percent_so_far, usage.gpu_peak_percent)
        if usage.gpu_memory_bytes is not None:
            bytes_so_far = run.accounted_gpu_memory_bytes or 0
            run.accounted_gpu_memory_bytes = max(bytes_so_far, usage.gpu_memory_bytes)
        if step.read_bytes is not None:
            run.read_bytes = (run.read_bytes or 0) + step.read_bytes
        if step.written_bytes is not None:
            run.written_bytes = (run.written_bytes or 0) + step.written_bytes
        if step.joules:
            self._joules += step.joules
            nodes = step.nodes or run.nodes or 1
            self._metered_node_seconds += nodes * (step.elapsed_seconds or 0)

    def finish(self) -> Run:
        run = self.run
        if not self._kept:
            return run
        run.steps_json = orjson.dumps(self._kept).decode()
        run.step_count = self._count
        run.steps_out_of_memory = self._out_of_memory
        run.steps_killed = self._killed
        if run.read_bytes and run.read_bytes > MAX_BYTES:
            run.read_bytes = MAX_BYTES
        if run.written_bytes and run.written_bytes > MAX_BYTES:
            run.written_bytes = MAX_BYTES
        # Every program reads something, so a step that read nothing was never sampled.
        if run.state in UNFINISHED or (run.read_bytes == 0 and not run.written_bytes):
            run.read_bytes = run.written_bytes = None
        if run.state in UNFINISHED:
            run.accounted_memory_bytes = None
            run.accounted_memory_basis = run.accounted_memory_doubt = ""
            return run
        if run.accounted_cpu_seconds is None:
            run.accounted_cpu_seconds = _measured_cpu_seconds(self._cpu_seconds, run)
        # The batch script keeps its memory while the steps that it launched run beside it.
        run.accounted_node_peak_bytes = self._script_bytes + self._launched_bytes or None
        run.accounted_joules = corrected_joules(run, self._joules, self._metered_node_seconds)
        self._note_doubts()
        return run

    def _note_doubts(self) -> None:
        run = self.run
        cpu_seconds = run.accounted_cpu_seconds or 0
        saw_one_node = self._node_list is not None and not self._spans_nodes
        if saw_one_node and run.nodes and run.nodes > 1:
            run.accounted_memory_doubt = Doubt.ONE_NODE.value
            one_node_seconds = (run.cores or 0) / run.nodes * (run.elapsed_seconds or 0)
            if cpu_seconds <= 1.05 * one_node_seconds:
                run.accounted_cpu_doubt = Doubt.ONE_NODE.value
        # A step that is killed loses the CPU time of its children, which the samples still have.
        is_far_below_samples = self._sampled_cpu_seconds > max(2 * cpu_seconds, 0.5)
        if cpu_seconds and is_far_below_samples:
            run.accounted_cpu_doubt = Doubt.KILLED_STEP.value
