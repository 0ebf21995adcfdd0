"""`sacct --json`, in every schema from v0.0.37 on."""

import json
import re
from collections.abc import Iterator
from typing import Any
from zoneinfo import ZoneInfo

from jobs.sources import jobstats
from jobs.sources.errors import SourceError
from jobs.sources.parsing.layout import is_slurm_message
from jobs.sources.parsing.text import TextFile
from jobs.sources.parsing.values import (
    MAX_BYTES,
    MAX_SECONDS,
    UNSET_32_BITS,
    bounded_epoch,
    capped,
    storable,
)
from jobs.sources.records import UNFINISHED, Refusal, Run, Scheduler
from jobs.sources.slurm import tres
from jobs.sources.slurm.runs import NO_NODES, WAITING, Step, Steps, settle, state_of
from jobs.sources.slurm.sacct_fields import EXPORT_COMMAND
from jobs.sources.slurm.submit_line import MEMORY_PER_CORE_FORM

MAX_JSON_CHARACTERS = 2**28
# sacct's text cuts a list of tasks that is this long.
_MAX_TASK_LIST_CHARACTERS = 64


def starts_as_json(file: TextFile) -> bool:
    """Look past a pasted command and Slurm's own messages."""
    for line in file.head:
        is_command = "sacct " in line.partition("{")[0]
        if line.strip() and not is_command and not is_slurm_message(line):
            return line.lstrip().startswith("{")
    return False


class SacctJson:
    scheduler = Scheduler.SLURM

    def __init__(self, file: TextFile) -> None:
        self._jobs = _jobs_in(_document(file))

    def clusters(self) -> list[str]:
        return sorted({_text(job, "cluster") for job in self._jobs} - {""})

    def read(self, zone: ZoneInfo, only_cluster: str = "") -> Iterator[Run | Refusal]:
        for number, job in enumerate(self._jobs, 1):
            if only_cluster and _text(job, "cluster") != only_cluster:
                continue
            try:
                run = _run(job, zone)
            except ValueError as error:
                yield Refusal(0, f"job {number} of the list: {error}")
            except (KeyError, IndexError, TypeError, AttributeError, OverflowError) as error:
                cause = f"job {number} of the list is not laid out as sacct's are ({error!r})"
                yield Refusal(0, cause)
            else:
                if run:
                    yield run


def _document(file: TextFile) -> Any:
    text = file.whole(MAX_JSON_CHARACTERS)
    if text is None:
        raise SourceError(
            f"JSON is limited to 256 MiB. Export a shorter period, or text:\n  {EXPORT_COMMAND}"
        )
    try:
        document, end = json.JSONDecoder().raw_decode(text, text.index("{"))
    except RecursionError:
        raise SourceError("the JSON is nested far deeper than any that sacct writes") from None
    except ValueError as error:
        raise SourceError(f"the JSON is damaged or cut short: {error}") from None
    if "{" in text[end:]:
        raise SourceError(
            "the file holds more than one JSON document. Load each from a file of its own"
        )
    return document


def _jobs_in(document: Any) -> list[Any]:
    if "pbs_version" in document:
        raise SourceError(
            "this is qstat's JSON, which lacks past runs. Load server_priv/accounting instead"
        )
    jobs = document.get("jobs")
    if document.get("errors") and not jobs:
        raise SourceError(f"sacct reported an error, and no jobs: {str(document['errors'])[:300]}")
    # squeue's JSON has a list of jobs too, but with a job_state.
    if not isinstance(jobs, list) or any(_at(job, "job_state") for job in jobs):
        raise SourceError("this JSON is not the output of `sacct --json`")
    return jobs


def _at(owner: Any, path: str) -> Any:
    """Follow a path such as "time.start", which some schemas may lack."""
    for key in path.split("."):
        if not isinstance(owner, dict):
            return None
        owner = owner.get(key)
    return owner


def _text(owner: Any, path: str) -> str:
    return storable(_at(owner, path))


def _number(owner: Any, path: str, below: int = UNSET_32_BITS) -> int | None:
    """Newer schemas say whether a number is set. Older ones leave Slurm's stand-ins in place."""
    value = _at(owner, path)
    if isinstance(value, dict):
        if not value.get("set") or value.get("infinite"):
            return None
        value = value.get("number")
    if isinstance(value, str):
        raise ValueError(f"{value[:60]!r} is not a number")
    if value is None or not 0 <= value < below:
        return None
    return int(value)


def _time(owner: Any, path: str) -> int | None:
    seconds = _number(owner, path)
    return bounded_epoch(str(seconds), seconds) if seconds else None


def _cpu_seconds(owner: Any) -> float | None:
    seconds = _number(owner, "time.total.seconds", MAX_SECONDS) or 0
    microseconds = _number(owner, "time.total.microseconds", MAX_SECONDS) or 0
    return seconds + microseconds / 1e6 or None


def _amounts(owner: Any, path: str) -> dict[str, int]:
    """Return a list of TRES by their names, such as gres/gpu, without those that are not set."""
    amounts = {}
    for entry in _at(owner, path) or ():
        name = storable(entry["type"])
        if entry.get("name"):
            name += "/" + storable(entry["name"])
        if entry["count"] is not None and 0 <= entry["count"] <= MAX_BYTES:
            amounts[name] = int(entry["count"])
    return amounts


def _resources(job: Any, path: str) -> tres.Resources:
    pairs = (f"{name}={amount}" for name, amount in _amounts(job, path).items())
    return tres.resources(",".join(pairs))


def _state_word(state: Any) -> str:
    """Newer schemas list a base state and then flags, of which two say more than it does."""
    if isinstance(state, str):
        return storable(state)
    base_state = state[0]
    state_flags = (word for word in state if word in ("REQUEUED", "RESIZING"))
    return storable(next(state_flags, base_state))


def _exit_code(owner: Any) -> int:
    return _number(owner, "exit_code.return_code") or 0


def _exit_signal(owner: Any) -> int:
    return (
        _number(owner, "exit_code.signal.id") or _number(owner, "exit_code.signal.signal_id") or 0
    )


def _job_id(job: Any) -> str:
    if array_id := _number(job, "array.job_id"):
        task = _number(job, "array.task_id")
        if task is None:
            return f"{array_id}_[{_waiting_tasks(job)}]"
        return f"{array_id}_{task}"
    if leader_id := _number(job, "het.job_id"):
        return f"{leader_id}+{_number(job, 'het.job_offset') or 0}"
    return _raw_id(job)


def _raw_id(job: Any) -> str:
    raw_id = _number(job, "job_id")
    if raw_id is None:
        raise ValueError("it has no job id")
    return str(raw_id)


def _waiting_tasks(job: Any) -> str:
    """Spell the tasks that never left an array as sacct's text does, so both give one id."""
    tasks = _text(job, "array.task")
    if not tasks.startswith("0x"):
        return tasks
    lowest_bit_first = f"{int(tasks, 16):b}"[::-1]
    spans = []
    for ones in re.finditer("1+", lowest_bit_first):
        first = ones.start()
        last = ones.end() - 1
        spans.append(str(first) if first == last else f"{first}-{last}")
    text = ",".join(spans)
    if len(text) >= _MAX_TASK_LIST_CHARACTERS:
        text = text[:60] + "..."
    if throttle := _number(job, "array.limits.max.running.tasks"):
        text += f"%{throttle}"
    return text


def _wckey(job: Any) -> str:
    """sacct's text marks a wckey that was applied by default with a star."""
    wckey = _text(job, "wckey.wckey")
    if "ASSIGNED_DEFAULT" in (_at(job, "wckey.flags") or ()):
        return "*" + wckey.removeprefix("*")
    return wckey


def _run(job: Any, zone: ZoneInfo) -> Run | None:
    """Return the run, or None for a job that is still waiting."""
    state_word = _state_word(job["state"]["current"])
    if state_word in WAITING:
        return None
    submit = _time(job, "time.submission")
    if submit is None:
        raise ValueError("it has no submit time")
    node_list = _text(job, "nodes")
    run = Run(
        job_id=_job_id(job),
        submit=submit,
        state=state_of(state_word),
        until=submit,
        raw_id=_raw_id(job),
        sluid=_text(job, "sluid"),
        name=_text(job, "name"),
        user=_text(job, "user") or _text(job, "association.user"),
        account=_text(job, "account"),
        queue=_text(job, "partition"),
        qos=_text(job, "qos"),
        wckey=_wckey(job),
        reason=_text(job, "state.reason"),
        eligible=_time(job, "time.eligible"),
        start=None if node_list == NO_NODES else _time(job, "time.start"),
        end=_time(job, "time.end"),
        elapsed_seconds=_number(job, "time.elapsed"),
        suspended_seconds=_number(job, "time.suspended"),
        time_limit_seconds=(_number(job, "time.limit") or 0) * 60 or None,
        priority=_number(job, "priority"),
        exit_code=_exit_code(job),
        exit_signal=_exit_signal(job),
        cancelled_by=capped(_text(job, "kill_request_user")),
        accounted_cpu_seconds=_cpu_seconds(job),
        node_list=node_list,
        comment=_text(job, "comment.job"),
        work_dir=_text(job, "working_directory"),
        log_path=_text(job, "stdout_expanded") or _text(job, "stdout"),
    )
    if run.start is None and run.state in UNFINISHED:
        return None
    _note_resources(run, job)
    if summary := jobstats.read_summary(_text(job, "comment.administrator")):
        run.jobstats_json = summary.to_json()
    steps = Steps(settle(run, zone, _text(job, "submit_line")))
    for step in job.get("steps") or ():
        steps.add(_step(step))
    return steps.finish()


def _note_resources(run: Run, job: Any) -> None:
    requested = _resources(job, "tres.requested")
    given = _resources(job, "tres.allocated")
    run.nodes = given.nodes or _number(job, "allocation_nodes")
    run.cores = given.cores
    run.cores_requested = _number(job, "required.CPUs") or requested.cores
    run.billing = given.billing
    run.omits_billing = given.omits_billing
    run.accounted_joules = given.joules
    run.memory_requested_bytes = requested.memory_bytes or None
    run.memory_granted_bytes = given.memory_bytes or None
    if _number(job, "required.memory_per_cpu"):
        run.request_form = MEMORY_PER_CORE_FORM
    if given.shares_gpu or requested.shares_gpu:
        run.asks_for_gpu = True
    gpus = requested if requested.gpus and not given.gpus else given
    run.gpus = gpus.gpus
    run.gpu_type = gpus.gpu_type


def _step(step: Any) -> Step:
    # Slurm files what a step used (TRESUsageIn) under "requested".
    total = _amounts(step, "tres.requested.total")
    largest = _amounts(step, "tres.requested.max")
    # Older schemas have an object with a step_id, and newer ones text such as "12.batch".
    step_id = _text(step, "step.id.step_id") or _text(step, "step.id")
    return Step(
        id=step_id.rpartition(".")[2],
        name=_text(step, "step.name"),
        state=_state_word(step["state"]),
        exit=f"{_exit_code(step)}:{_exit_signal(step)}",
        elapsed_seconds=_number(step, "time.elapsed"),
        nodes=_number(step, "nodes.count"),
        tasks=_number(step, "tasks.count"),
        cpu_seconds=_cpu_seconds(step),
        memory_bytes=total.get("mem") or None,
        largest_task_bytes=largest.get("mem"),
        node_list=_text(step, "nodes.range"),
        start=_time(step, "time.start"),
        usage=tres.Usage(
            cpu_seconds=total.get("cpu", 0) / 1000,
            memory_bytes=total.get("mem"),
            gpu_peak_percent=total.get("gres/gpuutil"),
            gpu_memory_bytes=total.get("gres/gpumem"),
        ),
        read_bytes=total.get("fs/disk"),
        written_bytes=_amounts(step, "tres.consumed.total").get("fs/disk"),
        joules=_number(step, "statistics.energy.consumed", MAX_BYTES),
    )
