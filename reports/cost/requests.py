"""A request to price, and the spellings that a person types for one."""

import dataclasses
import re
from dataclasses import dataclass

from jobs.sources.parsing.array_ranges import task_ranges
from jobs.sources.parsing.values import BINARY_UNITS, MAX_BYTES
from jobs.sources.records import MAX_RUN_SECONDS
from reports.errors import BadRequestError

MAX_AMOUNT = 10**8


@dataclass
class JobRequest:
    queue: str = ""
    cores: int = 1
    # Blank where the request leaves them to the scheduler.
    nodes: int | None = None
    # Tasks or chunks, each of which must fit on one node.
    pieces: int | None = None
    memory_bytes: int | None = None
    memory_per_core_bytes: int | None = None
    memory_per_node_bytes: int | None = None
    memory_per_gpu_bytes: int | None = None
    gpus: int = 0
    gpus_per_node: int = 0
    gpu_type: str = ""
    seconds: int | None = None
    array_tasks: int = 1
    qos: str = ""
    account: str = ""
    whole_nodes: bool = False
    all_node_memory: bool = False
    remarks: list[str] = dataclasses.field(default_factory=list)


def amount(field: str, text: object, at_least: int = 1) -> int:
    if (
        not re.fullmatch(r"[0-9]{1,9}", str(text).strip())
        or not at_least <= int(str(text)) <= MAX_AMOUNT
    ):
        raise BadRequestError(
            field, f"{str(text)[:40]!r} is not a whole number of {at_least} or more"
        )
    return int(str(text))


def array_tasks(field: str, text: str) -> int:
    ranges = task_ranges(text)
    if not all(ranges):
        raise BadRequestError(
            field, f"{text[:40]!r} is not a list of tasks such as 1-100 or 0-8:2,20"
        )
    return amount(field, sum(len(tasks or ()) for tasks in ranges))


def memory_bytes(field: str, text: str, bare_unit: str = "") -> int:
    """GB and G are both GiB. A bare number means something different to each scheduler, so it needs `bare_unit`."""
    match = re.fullmatch(
        r"(\d{1,15}\.?\d{0,9}|\.\d{1,9}) ?(?:([KMGTP])(?:I?B)?)?", text.strip().upper(), re.ASCII
    )
    if not match or not (match[2] or bare_unit or float(match[1]) == 0):
        raise BadRequestError(field, f"{text[:40]!r} is not a size such as 500MB or 16GB")
    size = round(float(match[1]) * BINARY_UNITS[match[2] or bare_unit])
    if size > MAX_BYTES:
        raise BadRequestError(field, f"{text[:40]!r} is more memory than any cluster has")
    return size


def hours_first_seconds(field: str, text: str) -> int:
    """Read H[:MM[:SS]], as qcost does: 3 and 3:00 are three hours. Days may come first, as in 1-12:00:00."""
    match = re.fullmatch(
        r"(?:(\d{1,4})-)?(\d{1,6}(?:\.\d{1,6})?)(?::([0-5]?\d))?(?::([0-5]?\d))?",
        text.strip(),
        re.ASCII,
    )
    if not match:
        raise BadRequestError(
            field,
            f"{text[:40]!r} is not a time such as 3, 2:30 or 2:30:00 (hours, minutes, seconds)",
        )
    days, hours, minutes, seconds = (float(part or 0) for part in match.groups())
    return checked_seconds(field, round(days * 86400 + hours * 3600 + minutes * 60 + seconds))


def checked_seconds(field: str, seconds: int | None) -> int:
    if not seconds or seconds > MAX_RUN_SECONDS:
        raise BadRequestError(field, "it must be more than zero, and under ten years")
    return seconds


def typed_request(
    queue: str, cores: object, memory: str, time: str, gpus: object = 0, qos: str = ""
) -> JobRequest:
    return JobRequest(
        queue=queue,
        cores=amount("ncpus", cores),
        memory_bytes=memory_bytes("mem", memory) if memory else None,
        seconds=hours_first_seconds("time", time) if time else None,
        gpus=amount("gpus", gpus or 0, at_least=0),
        qos=qos,
    )
