"""Completes a run from its job row and steps, for sacct's text and JSON alike."""

from dataclasses import dataclass, fields
from operator import attrgetter

import orjson

from jobs.sources.parsing.values import BadValueError
from jobs.sources.records import OUTCOME_OF_STATE, UNFINISHED, Doubt, MemoryBasis, Run, State

MAX_STEPS_KEPT = 50
WAITING = frozenset(
    {"PENDING", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT", "EXPEDITING"}
)
_ON_NODES = ("COMPLETING", "CONFIGURING", "SIGNALING", "STAGE_OUT", "STOPPED")
_STATES = {state.value: state.value for state in State} | dict.fromkeys(
    _ON_NODES, State.RUNNING.value
)
# Fixed-width output cuts these two, but each can only be one thing.
_STATES |= {"CANCELLED+": State.CANCELLED.value, "OUT_OF_ME+": State.OUT_OF_MEMORY.value}


@dataclass(slots=True)
class Step:
    """The first nine fields are stored with the run, for its page."""

    id: str
    name: str
    state: str
    exit: str
    elapsed_seconds: int | None
    nodes: int | None
    tasks: int | None
    cpu_seconds: float | None
    memory_bytes: int | None
    largest_task_bytes: int | None = None
    memory_is_total: bool = False
    node_list: str = ""
    start: int | None = None
    sampled_cpu_seconds: float | None = None
    gpu_peak_percent: int | None = None
    gpu_memory_bytes: int | None = None


_stored_fields = attrgetter(*(field.name for field in fields(Step)[:9]))


def state_of(word: str) -> str:
    try:
        return _STATES[word]
    except KeyError:
        raise BadValueError(word, "is not a job state") from None


def stored_steps(steps_json: str) -> list[Step]:
    return [Step(*step) for step in orjson.loads(steps_json or "[]")]


def settle(run: Run) -> Run:
    """Make the times agree with the state. `start` must be None for a job that never ran."""
    unfinished = run.state in UNFINISHED
    run.outcome = OUTCOME_OF_STATE[run.state]
    if unfinished:
        run.end = run.exit_code = run.exit_signal = None
    # sacct prints 00:00:00 for CPU time that it does not have, and counts only steps that have finished.
    if unfinished or not run.accounted_cpu_seconds:
        run.accounted_cpu_seconds = None
    if run.start is None:
        run.cores_requested = run.cores_requested or run.cores or None
        run.elapsed_seconds = run.nodes = run.cores = run.gpus = 0
        run.node_list, run.until = "", run.end or run.submit
        return run.checked()
    if run.end is None:
        # After an outage slurmdbd can have a job's last state before its end, and Elapsed then counts up to now.
        run.until = run.start + (run.elapsed_seconds or 0) + (run.suspended_seconds or 0)
        return run.checked()
    run.until = run.end
    if run.elapsed_seconds is None:
        run.elapsed_seconds = max(run.end - run.start - (run.suspended_seconds or 0), 0)
    elif run.suspended_seconds is None:
        run.suspended_seconds = max(run.end - run.start - run.elapsed_seconds, 0)
    return run.checked()


class Steps:
    """Folds any number of steps into their run, in constant memory."""

    __slots__ = (
        "kept",
        "last_end",
        "launched_bytes",
        "node_lists",
        "run",
        "sampled",
        "script_bytes",
        "seconds",
    )

    def __init__(self, run: Run) -> None:
        self.run = run
        self.kept: list[tuple[object, ...]] = []
        self.node_lists: set[str] = set()
        self.seconds = self.sampled = 0.0
        self.script_bytes = self.launched_bytes = self.last_end = 0

    @property
    def may_have_lost_its_steps(self) -> bool:
        """A resized job's steps all come under its last row."""
        return not self.kept and self.run.state != State.RESIZING

    def add(self, step: Step) -> None:
        run = self.run
        run.step_count = (run.step_count or 0) + 1
        run.steps_out_of_memory = (run.steps_out_of_memory or 0) + (step.state == "OUT_OF_MEMORY")
        if run.step_count <= MAX_STEPS_KEPT:
            self.kept.append(_stored_fields(step))
        self.seconds += step.cpu_seconds or 0
        self.sampled += step.sampled_cpu_seconds or 0
        # Numbered steps are the ones that srun launched.
        launched = step.id.isdigit()
        if launched:
            self._note_placement(step)
        elif step.id != "extern":
            self.node_lists.add(step.node_list)
        if step.memory_bytes:
            self._note_memory(step, step.memory_bytes, launched)
        if step.gpu_peak_percent is not None:
            run.accounted_gpu_peak_percent = max(
                run.accounted_gpu_peak_percent or 0, step.gpu_peak_percent
            )
        if step.gpu_memory_bytes is not None:
            run.accounted_gpu_memory_bytes = max(
                run.accounted_gpu_memory_bytes or 0, step.gpu_memory_bytes
            )

    def _note_placement(self, step: Step) -> None:
        if len(self.node_lists) < 2:
            self.node_lists |= (
                {step.node_list} if step.nodes == 1 and step.node_list else {"several", "nodes"}
            )
        if step.start is not None:
            # Times are whole seconds, so steps in sequence can seem to overlap by one.
            if step.start + 1 < self.last_end:
                self.run.accounted_memory_doubt = Doubt.PARALLEL_STEPS.value
            self.last_end = max(self.last_end, step.start + (step.elapsed_seconds or 0))

    def _note_memory(self, step: Step, total_bytes: int, launched: bool) -> None:
        run = self.run
        if total_bytes > (run.accounted_memory_bytes or 0):
            run.accounted_memory_bytes = total_bytes
            is_exact = step.memory_is_total or step.tasks == 1
            run.accounted_memory_basis = "" if is_exact else MemoryBasis.LARGEST_TASK.value
        if launched and not step.memory_is_total and step.tasks is None and run.cores != 1:
            run.accounted_memory_doubt = Doubt.UNKNOWN_TASKS.value
        if step.largest_task_bytes and step.tasks and step.nodes and step.nodes > 1:
            total_bytes = min(total_bytes, step.largest_task_bytes * -(-step.tasks // step.nodes))
        if launched:
            self.launched_bytes = max(self.launched_bytes, total_bytes)
        else:
            self.script_bytes = max(self.script_bytes, total_bytes)

    def finish(self) -> Run:
        run = self.run
        if not self.kept:
            return run
        run.steps_json = orjson.dumps(self.kept).decode()
        if run.state in UNFINISHED:
            run.accounted_memory_bytes = None
            run.accounted_memory_basis = run.accounted_memory_doubt = ""
            return run
        cpu_seconds = run.accounted_cpu_seconds = run.accounted_cpu_seconds or self.seconds or None
        # The batch script keeps its memory while the steps that it launched run beside it.
        run.accounted_node_peak_bytes = self.script_bytes + self.launched_bytes or None
        if run.nodes and run.nodes > 1 and len(self.node_lists) == 1:
            run.accounted_memory_doubt = Doubt.ONE_NODE.value
            one_node_seconds = (run.cores or 0) / run.nodes * (run.elapsed_seconds or 0)
            if (cpu_seconds or 0) <= 1.05 * one_node_seconds:
                run.accounted_cpu_doubt = Doubt.ONE_NODE.value
        if cpu_seconds and self.sampled > max(2 * cpu_seconds, 0.5):
            run.accounted_cpu_doubt = Doubt.KILLED_STEP.value
        return run
