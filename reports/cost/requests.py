"""A request to price, and the spellings that a person types for one."""

import math
import re
from dataclasses import dataclass, field

from jobs.sources.parsing.array_ranges import task_ranges
from jobs.sources.parsing.values import MAX_BYTES
from jobs.sources.records import MAX_RUN_SECONDS
from jobs.units import BINARY_UNITS
from reports.errors import BadRequestError

MAX_AMOUNT = 10**8
MAX_TASKS_LISTED_TWICE = 10**6
ASSUMED_SECONDS = 3600
ONE_HOUR_ASSUMED = "No time was given, so this is for one hour."

_SIZE = re.compile(
    r"(?P<number>\d{1,15}\.?\d{0,9}|\.\d{1,9}) ?(?:(?P<unit>[KMGTP])(?:I?B)?)?", re.ASCII
)
_HOURS_FIRST = re.compile(
    r"(?:(?P<days>\d{1,4})-)?(?P<hours>\d{1,6}(?:\.\d{1,6})?)"
    r"(?::(?P<minutes>[0-5]?\d))?(?::(?P<seconds>[0-5]?\d))?",
    re.ASCII,
)


@dataclass
class JobRequest:
    """What was asked for, in the terms that it was asked in. None leaves it to the scheduler."""

    name: str = ""
    # The folder that the job moves to before it starts.
    work_dir: str = ""

    queue: str = ""
    # It may run in any of these instead.
    other_queues: list[str] = field(default_factory=list)
    qos: str = ""
    account: str = ""
    seconds: int | None = None
    array_tasks: int = 1

    nodes: int | None = None
    # The top of a range such as --nodes=2-4.
    most_nodes: int | None = None
    # Nodes that are asked for by name. The job may be given more.
    named_nodes: int = 0
    whole_nodes: bool = False

    # A task, or a PBS chunk, must fit on one node.
    tasks: int | None = None
    tasks_per_node: int | None = None
    tasks_per_gpu: int | None = None

    cores: int | None = None
    cores_per_task: int | None = None
    cores_per_gpu: int | None = None
    fewest_cores_per_node: int | None = None
    one_thread_per_core: bool = False

    memory_bytes: int | None = None
    memory_per_node_bytes: int | None = None
    memory_per_core_bytes: int | None = None
    memory_per_gpu_bytes: int | None = None
    all_node_memory: bool = False

    gpus: int | None = None
    gpus_per_node: int | None = None
    gpus_per_task: int | None = None
    gpu_type: str = ""

    # What was assumed or left out in reading the request.
    remarks: list[str] = field(default_factory=list)
    # Why the scheduler would refuse it as it is written, in any queue.
    problems: list[str] = field(default_factory=list)

    @property
    def uses_gpus(self) -> bool:
        return bool(self.gpus or self.gpus_per_node or self.gpus_per_task or self.tasks_per_gpu)

    @property
    def names_memory(self) -> bool:
        return bool(
            self.memory_bytes
            or self.memory_per_node_bytes
            or self.memory_per_core_bytes
            or self.memory_per_gpu_bytes
            or self.all_node_memory
        )

    @property
    def stated_tasks(self) -> int | None:
        """The number of tasks, unless it depends on the number of nodes."""
        if self.tasks or not self.gpus:
            return self.tasks
        if self.tasks_per_gpu:
            return self.gpus * self.tasks_per_gpu
        if self.gpus_per_task:
            return math.ceil(self.gpus / self.gpus_per_task)
        return None

    def leave_out(self, option: str, hint: str = "") -> None:
        self.remarks.append(
            f"{option[:60]} was left out of this estimate, and may change it.{hint}"
        )


def typed_request(
    *,
    queue: str = "",
    ncpus: object,
    mem: str = "",
    time: str = "",
    gpus: object = None,
    nodes: object = None,
    qos: str = "",
    account: str = "",
) -> JobRequest:
    """Read the fields that the page, the API and the command share. Amounts are totals."""
    request = JobRequest(queue=queue, qos=qos, account=account, cores=amount("ncpus", ncpus))
    if mem:
        request.memory_bytes = memory_bytes("mem", mem)
    if gpus:
        request.gpus = amount("gpus", gpus, at_least=0)
    if nodes not in (None, ""):
        request.nodes = amount("nodes", nodes)
    if time:
        request.seconds = hours_first_seconds("time", time)
    else:
        request.seconds = ASSUMED_SECONDS
        request.remarks.append(ONE_HOUR_ASSUMED)
    return request


def amount(name: str, value: object, at_least: int = 1) -> int:
    text = str(value).strip()
    if not re.fullmatch(r"[0-9]{1,9}", text) or not at_least <= int(text) <= MAX_AMOUNT:
        raise BadRequestError(name, f"{text[:40]!r} is not a whole number of {at_least} or more")
    return int(text)


def array_tasks(name: str, text: str) -> int:
    """Count an array's tasks. One that is listed twice runs once."""
    listed = task_ranges(text.replace("[", "").replace("]", ""))
    ranges = [tasks for tasks in listed if tasks]
    if len(ranges) < len(listed):
        raise BadRequestError(
            name, f"{text[:40]!r} is not a list of tasks such as 1-100 or 0-8:2,20"
        )
    count = sum(len(tasks) for tasks in ranges)
    if len(ranges) > 1 and count <= MAX_TASKS_LISTED_TWICE:
        count = len(set().union(*ranges))
    return amount(name, count)


def memory_bytes(name: str, text: str, bare_unit: str = "") -> int:
    """GB and G are both GiB. Schedulers disagree on a bare number, so that needs `bare_unit`."""
    match = _SIZE.fullmatch(text.strip().upper())
    not_a_size = BadRequestError(name, f"{text[:40]!r} is not a size such as 500MB or 16GB")
    if not match:
        raise not_a_size
    number = float(match["number"])
    unit = match["unit"] or bare_unit
    if number and not unit:
        raise not_a_size
    size = round(number * BINARY_UNITS[unit])
    if size > MAX_BYTES:
        raise BadRequestError(name, f"{text[:40]!r} is more memory than any cluster has")
    return size


def hours_first_seconds(name: str, text: str) -> int:
    """Read [D-]H[:MM[:SS]]. As in NCI's qcost, 3 and 3:00 are three hours."""
    match = _HOURS_FIRST.fullmatch(text.strip())
    if not match:
        raise BadRequestError(
            name,
            f"{text[:40]!r} is not a time such as 3, 2:30 or 2:30:00 (hours, minutes, seconds)",
        )
    return checked_seconds(name, seconds_in(match))


def seconds_in(time: re.Match[str]) -> int:
    """Add up whichever of the groups days, hours, minutes and seconds a time has."""
    unit_seconds = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
    parts = time.groupdict(default="0")
    return round(sum(float(text) * unit_seconds[unit] for unit, text in parts.items()))


def checked_seconds(name: str, seconds: int) -> int:
    if not 0 < seconds <= MAX_RUN_SECONDS:
        raise BadRequestError(name, "it must be more than zero, and under ten years")
    return seconds
