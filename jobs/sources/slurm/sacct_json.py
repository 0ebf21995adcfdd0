"""`sacct --json`, in every schema from v0.0.37 on."""

import json
from collections.abc import Iterator
from typing import Any
from zoneinfo import ZoneInfo

from jobs.sources import jobstats
from jobs.sources.errors import SourceError
from jobs.sources.parsing.text import TextFile
from jobs.sources.parsing.values import MAX_BYTES, MAX_SECONDS, bounded_epoch, storable
from jobs.sources.records import UNFINISHED, ReadOptions, Refusal, Run, Scheduler
from jobs.sources.slurm.runs import WAITING, Step, Steps, settle, state_of
from jobs.sources.slurm.sacct import EXPORT_COMMAND
from jobs.sources.slurm.tres import Resources, resources

MAX_JSON_CHARACTERS = 2**28
# Older schemas leave Slurm's own stand-ins for "not set" and "unlimited", 2^32 - 2 and - 1, in place.
_LARGEST_SET_VALUE = 2**32 - 3


class SacctJson:
    scheduler = Scheduler.SLURM

    def __init__(self, file: TextFile) -> None:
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
        if "pbs_version" in document:
            raise SourceError(
                "this is qstat's JSON, which lacks past runs. Load server_priv/accounting instead"
            )
        self.jobs = document.get("jobs")
        if document.get("errors") and not self.jobs:
            raise SourceError(
                f"sacct reported an error, and no jobs: {str(document['errors'])[:300]}"
            )
        if not isinstance(self.jobs, list) or any(
            isinstance(job, dict) and "job_state" in job for job in self.jobs
        ):
            raise SourceError("this JSON is not the output of `sacct --json`")

    @classmethod
    def recognise(cls, file: TextFile, options: ReadOptions) -> "SacctJson | None":
        content = (
            line.strip()
            for line in file.head
            if line.strip() and "sacct " not in line.partition("{")[0]
        )
        return cls(file) if next(content, "").startswith("{") else None

    def clusters(self) -> list[str]:
        return sorted({storable(_at(job, "cluster")) for job in self.jobs} - {""})

    def read(self, zone: ZoneInfo, only_cluster: str = "") -> Iterator[Run | Refusal]:
        for number, job in enumerate(self.jobs, 1):
            try:
                if (not only_cluster or job["cluster"] == only_cluster) and (run := _run(job)):
                    yield run
            except ValueError as error:
                yield Refusal(0, f"job {number} of the list: {error}")
            except (KeyError, IndexError, TypeError, AttributeError, OverflowError) as error:
                yield Refusal(
                    0, f"job {number} of the list is not laid out as sacct's are ({error!r})"
                )


def _at(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _number(value: Any, at_most: int = _LARGEST_SET_VALUE) -> int | None:
    if isinstance(value, dict):
        value = value.get("number") if value.get("set") and not value.get("infinite") else None
    if isinstance(value, str):
        raise ValueError(f"{value[:60]!r} is not a number")
    return int(value) if value is not None and 0 <= value <= at_most else None


def _time(value: Any) -> int | None:
    seconds = _number(value)
    return bounded_epoch(str(seconds), seconds) if seconds else None


def _cpu_seconds(owner: Any) -> float | None:
    seconds, microseconds = (
        _number(_at(owner, f"time.total.{unit}"), MAX_SECONDS)
        for unit in ("seconds", "microseconds")
    )
    return (seconds or 0) + (microseconds or 0) / 1e6 or None


def _tres(entries: Any) -> dict[str, int]:
    named = (
        (storable("/".join(filter(None, (e["type"], e.get("name"))))), e["count"])
        for e in entries or ()
    )
    return {
        name: int(amount)
        for name, amount in named
        if amount is not None and 0 <= amount <= MAX_BYTES
    }


def _resources(entries: Any) -> Resources:
    return resources(",".join(f"{name}={amount}" for name, amount in _tres(entries).items()))


def _state(value: Any) -> str:
    words = [value] if isinstance(value, str) else value
    # The list is a base state and then flags, of which two say more than it does.
    return storable(next((word for word in words if word in ("REQUEUED", "RESIZING")), words[0]))


def _exit(owner: Any) -> tuple[int, int]:
    signal = _at(owner, "exit_code.signal.id") or _at(owner, "exit_code.signal.signal_id")
    return _number(_at(owner, "exit_code.return_code")) or 0, _number(signal) or 0


def _job_id(job: Any) -> str:
    if array_id := _number(_at(job, "array.job_id")):
        task = _number(_at(job, "array.task_id"))
        return (
            f"{array_id}_{task}"
            if task is not None
            else f"{array_id}_[{_task_ranges(job['array'])}]"
        )
    if het_id := _number(_at(job, "het.job_id")):
        return f"{het_id}+{_number(job['het']['job_offset']) or 0}"
    return str(_number(job["job_id"]))


def _task_ranges(array: Any) -> str:
    """Spell the tasks that never left an array as sacct's text does, so that both give the run one id."""
    tasks = storable(array.get("task"))
    if not tasks.startswith("0x"):
        return tasks
    bits, spans = f"{int(tasks, 16):b}"[::-1] + "0", []
    first = bits.find("1")
    while first >= 0:
        after = bits.index("0", first)
        spans.append(str(first) if after == first + 1 else f"{first}-{after - 1}")
        first = bits.find("1", after)
    throttle = _number(_at(array, "limits.max.running.tasks"))
    text = ",".join(spans)
    return (text if len(text) < 64 else f"{text[:60]}...") + (f"%{throttle}" if throttle else "")


def _run(job: Any) -> Run | None:
    word = _state(job["state"]["current"])
    if word in WAITING:
        return None
    times = job["time"]
    submit = _time(times["submission"])
    if submit is None:
        raise ValueError("it has no submit time")
    asked, given = _resources(_at(job, "tres.requested")), _resources(_at(job, "tres.allocated"))
    nodes = storable(job.get("nodes"))
    by_default = "ASSIGNED_DEFAULT" in (_at(job, "wckey.flags") or ())
    wckey = storable(_at(job, "wckey.wckey"))
    summary = jobstats.read_summary(storable(_at(job, "comment.administrator")))
    run = Run(
        job_id=_job_id(job),
        submit=submit,
        state=state_of(word),
        until=submit,
        raw_id=str(_number(job["job_id"])),
        sluid=storable(job.get("sluid")),
        name=storable(job.get("name")),
        user=storable(job.get("user") or _at(job, "association.user")),
        account=storable(job.get("account")),
        queue=storable(job.get("partition")),
        qos=storable(job.get("qos")),
        wckey=f"*{wckey.removeprefix('*')}" if by_default else wckey,
        eligible=_time(times.get("eligible")),
        start=None if nodes == "None assigned" else _time(times.get("start")),
        end=_time(times.get("end")),
        elapsed_seconds=_number(times.get("elapsed")),
        suspended_seconds=_number(times.get("suspended")),
        time_limit_seconds=(_number(times.get("limit")) or 0) * 60 or None,
        priority=_number(job.get("priority")),
        nodes=given.nodes or _number(job.get("allocation_nodes")),
        cores=given.cores,
        gpus=given.gpus,
        gpu_type=given.gpu_type,
        billing=given.billing,
        cores_requested=_number(_at(job, "required.CPUs")) or asked.cores,
        memory_requested_bytes=asked.memory_bytes or None,
        memory_granted_bytes=given.memory_bytes or None,
        cancelled_by=storable(job.get("kill_request_user")),
        accounted_cpu_seconds=_cpu_seconds(job),
        node_list=nodes,
        comment=storable(_at(job, "comment.job")),
        work_dir=storable(job.get("working_directory")),
        log_path=storable(job.get("stdout_expanded") or job.get("stdout")),
        jobstats_json=summary.to_json() if summary else "",
    )
    run.exit_code, run.exit_signal = _exit(job)
    if run.start is None and run.state in UNFINISHED:
        return None
    steps = Steps(settle(run))
    for step in job.get("steps") or ():
        steps.add(_step(step))
    return steps.finish()


def _step(step: Any) -> Step:
    # Slurm files what a step used (TRESUsageIn) under "requested".
    total, largest = (
        _tres(_at(step, "tres.requested.total")),
        _tres(_at(step, "tres.requested.max")),
    )
    step_id = _at(step, "step.id")
    if isinstance(step_id, dict):
        step_id = step_id.get("step_id")
    return Step(
        id=storable(step_id).rpartition(".")[2],
        name=storable(_at(step, "step.name"))[:100],
        state=_state(step["state"]),
        exit="{}:{}".format(*_exit(step)),
        elapsed_seconds=_number(_at(step, "time.elapsed")),
        nodes=_number(_at(step, "nodes.count")),
        tasks=_number(_at(step, "tasks.count")),
        cpu_seconds=_cpu_seconds(step),
        memory_bytes=total.get("mem") or None,
        largest_task_bytes=largest.get("mem"),
        memory_is_total=True,
        node_list=storable(_at(step, "nodes.range")),
        start=_time(_at(step, "time.start")),
        sampled_cpu_seconds=total.get("cpu", 0) / 1000,
        gpu_peak_percent=total.get("gres/gpuutil"),
        gpu_memory_bytes=total.get("gres/gpumem"),
    )
