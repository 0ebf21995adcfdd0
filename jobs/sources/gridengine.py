"""Grid Engine's accounting file: classic, Univa and JSON Lines."""

import json
import re
from collections.abc import Iterator
from typing import Any
from zoneinfo import ZoneInfo

from jobs.sources.parsing.text import TextFile
from jobs.sources.parsing.values import (
    MAX_BYTES,
    MAX_COUNT,
    MAX_SECONDS,
    BadValueError,
    bounded_bytes,
    bounded_epoch,
    storable,
)
from jobs.sources.records import (
    Doubt,
    MemoryBasis,
    Outcome,
    ReadOptions,
    Refusal,
    Run,
    Scheduler,
    State,
    TaskLine,
)

_NUMBER = r"-?\d+(?:\.\d*)?(?:[eE][+-]?\d+)?"
# Nothing is quoted, so colons in the job's name or its category are told apart by the types of the fields around them.
_CLASSIC = re.compile(
    rf"(?P<qname>[^:]*):(?P<hostname>[^:]*):(?P<group>[^:]*):(?P<owner>[^:]*):(?P<job_name>.{{0,1024}}?)"
    rf":(?P<job_number>\d+):(?P<account>[^:]*):(?P<priority>-?\d+)"
    rf":(?P<submission_time>\d+):(?P<start_time>\d+):(?P<end_time>\d+):(?P<failed>\d+):(?P<exit_status>-?\d+)"
    rf":(?P<ru_wallclock>{_NUMBER})(?::{_NUMBER}){{17}}"
    r":(?P<project>[^:]*):[^:]*:(?P<granted_pe>[^:]*)"
    rf":(?P<slots>\d+):(?P<task_number>\d+):(?P<cpu>{_NUMBER}):{_NUMBER}:{_NUMBER}"
    rf":(?P<category>.*?):{_NUMBER}:(?P<pe_taskid>NONE|\d+\.[^:]*[A-Za-z][^:]*|[A-Za-z][^:]*):(?P<maxvmem>{_NUMBER})"
    rf"(?::\d+:\d+(?::[^:]*(?::(?P<deleted_by>[^:]*):(?P<maxrss>{_NUMBER})(?::[^:]*:[^:]*:(?P<cwd>[^:]*))?)?(?::.*)?)?)?",
    re.ASCII,
)
# What the reporting file, or grep over several files, puts before a record.
_PREFIX = re.compile(r"^(\d{9,16}:acct|([^:]*/)?accounting[\d.-]*(\.gz)?):")
_SIZE = re.compile(r"(\d{0,20}\.?\d{1,20})([KMGTkmgt]?)", re.ASCII)
_SIZE_UNITS = {"": 1} | {
    letter: base**power
    for letters, base in (("KMGT", 1024), ("kmgt", 1000))
    for power, letter in enumerate(letters, 1)
}
_ONE_HOST_ENVIRONMENT = re.compile(r"smp|thread|openmp|omp\b|shared|shm")
_KILLED_AT_LIMIT, _DIED, _RESCHEDULED = 37, 100, (24, 25)


class GridEngineLog:
    scheduler = Scheduler.GRID_ENGINE

    def __init__(self, file: TextFile, options: ReadOptions) -> None:
        self.file, self.options = file, options

    @classmethod
    def recognise(cls, file: TextFile, options: ReadOptions) -> "GridEngineLog | None":
        def is_ours(line: str) -> bool:
            is_json = line.startswith("{") and '"job_number"' in line and '"qname"' in line
            return (
                is_json
                or line.startswith("# Version: ")
                or bool(line.count(":") > 41 and _CLASSIC.fullmatch(line))
            )

        return (
            cls(file, options) if any(is_ours(line.strip()) for line in file.head[:100]) else None
        )

    def clusters(self) -> list[str]:
        return []

    def read(self, zone: ZoneInfo, only_cluster: str = "") -> Iterator[Run | TaskLine | Refusal]:
        latest: int | None = None
        for number, line in enumerate(self.file.lines(), 1):
            text = line.strip().lstrip("\ufeff")
            is_title = (
                self.options.may_have_title
                and latest is None
                and text.count(":") < 5
                and "{" not in text
            )
            if len(text) < 2 or text.startswith("#") or is_title:
                continue
            try:
                record = _record(_fields(text), self.options, latest)
            except ValueError as error:
                yield Refusal(number, str(error))
            except (KeyError, TypeError, AttributeError, RecursionError, OverflowError) as error:
                yield Refusal(number, f"it is not laid out as a Grid Engine record ({error!r})")
            else:
                latest = record.until if isinstance(record, Run) else record.end
                yield record


def size_bytes(text: str) -> int | None:
    """K, M, G and T are powers of 1024; in lower case, of 1000."""
    if text.upper() == "INFINITY":
        return None
    match = _SIZE.fullmatch(text)
    if not match:
        raise BadValueError(text, "is not a size")
    return bounded_bytes(text, float(match[1]) * _SIZE_UNITS[match[2]])


def duration_seconds(text: str) -> int | None:
    """Read seconds, or hours:minutes:seconds with any part left blank."""
    if text.upper() == "INFINITY":
        return None
    match = re.fullmatch(r"(?:(\d{0,9}):(\d{0,9}):)?(\d{0,12})(?:\.\d*)?", text, re.ASCII)
    if not match or not text:
        raise BadValueError(text, "is not a duration")
    return int(match[1] or 0) * 3600 + int(match[2] or 0) * 60 + int(match[3] or 0)


def hard_requests(options: str) -> dict[str, str]:
    """Return the resources of every -l that is not under -soft."""
    words = re.sub(r"\([^()]*\)", "", options).split()  # gpu=2(0 1) also names the cards
    requests: dict[str, str] = {}
    is_hard = True
    for word, following in zip(words, [*words[1:], ""], strict=False):
        is_hard = word == "-hard" or (is_hard and word != "-soft")
        if word == "-l" and is_hard:
            requests |= {
                name: value
                for name, _, value in (pair.partition("=") for pair in following.split(","))
            }
    return requests


def memory_resource(requests: dict[str, str], options: ReadOptions) -> str:
    return next(
        (
            name
            for name in options.memory_resources
            if requests.get(name, "INFINITY").upper() != "INFINITY"
        ),
        "",
    )


def gpu_count(requests: dict[str, str], options: ReadOptions) -> int:
    """A site may define the resource as a number or as true or false; named with no value, it is true."""
    text = requests.get(options.gpu_resource, "0").lower()
    number = re.fullmatch(r"([0-9]{1,6})(\.0*)?", text)
    return int(number[1]) if number else int(text in ("", "true"))


def _fields(text: str) -> dict[str, Any]:
    if text.startswith("{"):
        line = json.loads(text)
        usage = line.get("usage", {})
        # The first releases of Open Cluster Scheduler 9 have "usage" where later ones have "eusage".
        figures = usage.get("rusage", {}) | usage.get("usage", {}) | usage.get("eusage", {})
        return {"pe_taskid": line.get("pe_task_id"), **line, **figures}
    found = text.count(":") + 1
    if found < 43:
        raise ValueError(f"too few fields: {found} where a Grid Engine record has at least 43")
    match = (
        (_CLASSIC.fullmatch(_PREFIX.sub("", text)) or _CLASSIC.fullmatch(text))
        if found < 500
        else None
    )
    if not match:
        raise ValueError("its fields do not have the types of a Grid Engine record")
    return match.groupdict()


def _record(line: dict[str, Any], options: ReadOptions, latest: int | None) -> Run | TaskLine:
    def text(key: str) -> str:
        return "" if line.get(key) == "NONE" else storable(line.get(key))

    def number(key: str, at_most: float = MAX_COUNT) -> float:
        value = float(text(key) or 0)
        if not abs(value) <= at_most:
            raise BadValueError(text(key), f"is out of range for {key}")
        return value

    def time(key: str) -> int | None:
        value = number(key, 1e17)
        unit = 1e6 if value > 1e14 else 1e3 if value > 1e11 else 1
        return bounded_epoch(text(key), value / unit) if value else None

    submitted, start, end = time("submission_time"), time("start_time"), time("end_time")
    # Some failures are logged with no time at all; the line before is the nearest there is.
    submit = submitted or start or end or latest
    if submit is None:
        raise ValueError("it has no times at all")
    job_number, task = int(line["job_number"]), int(number("task_number"))
    job_id = f"{job_number}_{task}" if task else str(job_number)
    failed, status = int(number("failed")), int(number("exit_status"))
    wall = max(number("ru_wallclock"), 0)
    if start and not end:
        end = start + round(wall)
    requests = hard_requests(text("category"))
    limit = duration_seconds(requests.get("h_rt", "INFINITY")) or None
    is_over_time = failed == _KILLED_AT_LIMIT and limit is not None and wall >= limit
    outcome = (
        Outcome.EXCEEDED_TIME_LIMIT if is_over_time else Outcome.FAIL if failed else Outcome.SUCCESS
    )
    named = "" if text("account") == "sge" else text("account")
    account = (
        {"account": named, "group": text("group")}.get(options.charge_to)
        or text("project")
        or named
    )
    cpu_keys = (
        ["cpu"] if "cpu" in line else [key for key in ("ru_utime", "ru_stime") if key in line]
    )
    cpu_seconds, slots = (
        sum(max(number(key, MAX_SECONDS), 0) for key in cpu_keys),
        max(int(number("slots")), 0),
    )
    resource = memory_resource(requests, options)
    memory = size_bytes(requests[resource]) if resource else None
    # The log has only the master's host and memory, so a job that can span hosts is of unknown size.
    is_on_one_host = slots == 1 or bool(_ONE_HOST_ENVIRONMENT.match(text("granted_pe")))
    memory = bounded_bytes("memory", (memory or 0) * (1 if options.memory_is_per_job else slots))
    resident, virtual = (max(int(number(key, MAX_BYTES)), 0) for key in ("maxrss", "maxvmem"))
    soft_limit = duration_seconds(requests.get("s_rt", "INFINITY"))

    if is_over_time or (failed == _DIED and status == 138 and soft_limit and wall >= soft_limit):
        state = State.TIMEOUT
    elif (
        failed == _KILLED_AT_LIMIT and "h_vmem" in requests and memory and virtual >= 0.95 * memory
    ):
        state = State.OUT_OF_MEMORY
    elif failed in _RESCHEDULED:
        state = State.REQUEUED
    elif failed == _DIED and status == 137:
        state = State.CANCELLED
    else:
        state = State.FAILED if failed or status else State.COMPLETED

    run = Run(
        job_id=job_id,
        submit=submit,
        state=state.value,
        until=end or submit,
        rerun_start=start or 0,
        raw_id=str(job_number),
        name=text("job_name"),
        user=text("owner"),
        account=account,
        queue=text("qname"),
        outcome=outcome.value,
        eligible=submitted,
        start=start,
        end=end,
        elapsed_seconds=round(wall) if start else 0,
        time_limit_seconds=limit,
        priority=int(number("priority")),
        nodes=(1 if is_on_one_host else None) if start else 0,
        cores=slots if start else 0,
        gpus=gpu_count(requests, options) if start else 0,
        cores_requested=slots,
        memory_requested_bytes=memory or None,
        exit_code=status,
        cancelled_by=text("deleted_by"),
        accounted_cpu_seconds=cpu_seconds if (start and cpu_keys) or cpu_seconds else None,
        accounted_memory_bytes=resident or virtual or None,
        # h_vmem limits virtual memory, so that is what the next request has to cover.
        accounted_node_peak_bytes=(
            max(virtual, resident) if "vmem" in resource else resident or virtual
        )
        or None,
        accounted_memory_doubt="" if is_on_one_host else Doubt.ONE_NODE.value,
        request_form=resource,
        accounted_memory_basis=MemoryBasis.VIRTUAL.value if virtual and not resident else "",
        node_list=text("hostname") if start else "",
        work_dir=text("cwd"),
    ).checked()
    if task_id := text("pe_taskid")[:200]:
        priority = run.priority or 0
        return TaskLine(
            job_id,
            task_id,
            start or submit,
            run.until,
            run.queue,
            run.user,
            account,
            priority,
            run.outcome,
            cpu_seconds,
        )
    return run
