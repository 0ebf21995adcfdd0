"""The queue as it stands, from squeue and sinfo together with sprio."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar
from zoneinfo import ZoneInfo

from jobs.sources.parsing import table
from jobs.sources.parsing.clock import Clock
from jobs.sources.parsing.text import TextFile
from jobs.sources.parsing.values import ABSENT, capped, count, duration_seconds
from jobs.sources.slurm import tres
from jobs.sources.slurm.sinfo import Load
from jobs.sources.slurm.sprio import Priorities

SQUEUE_FIELDS = (
    "JobArrayID JobID UserName Account Partition QOS State Reason PriorityLong SubmitTime "
    "EligibleTime StartTime TimeLimit NumCPUs NumNodes tres-alloc Dependency Name"
).split()
# Asked for PENDING alone, squeue leaves out a pending job that has any flag on its state.
WAITING_STATES = (
    "PENDING",
    "RESV_DEL_HOLD",
    "SPECIAL_EXIT",
    "REQUEUE_HOLD",
    "REQUEUE_FED",
    "REQUEUED",
)

_SQUEUE = table.Schema(lambda names: {"jobid", "reason"} <= set(names), free_text={"name": 1})
_Value = TypeVar("_Value")


@dataclass(slots=True)
class WaitingJob:
    job_id: str
    raw_id: str
    name: str
    user: str
    account: str
    queues: list[str]
    qos_names: list[str]
    reason: str
    priority: int | None
    submit: int | None
    eligible: int | None
    start_estimate: int | None
    time_limit_seconds: int | None
    cores: int | None
    nodes: int | None
    gpus: int | None
    memory_bytes: int | None
    dependency: str


@dataclass(frozen=True)
class QueueSnapshot:
    jobs: list[WaitingJob]
    # By partition.
    loads: dict[str, Load]
    # None on a cluster that takes jobs in the order in which they came.
    priorities: Priorities | None = None


def read_squeue(file: TextFile, zone: ZoneInfo) -> list[WaitingJob]:
    clock = Clock(zone)
    rows = table.complete_rows(file, _SQUEUE)
    return [_waiting_job(row, clock) for row in rows if _state(row) in WAITING_STATES]


def _state(row: dict[str, str]) -> str:
    return row.get("state", "PENDING")


def _waiting_job(row: dict[str, str], clock: Clock) -> WaitingJob:
    def text(column: str) -> str:
        value = row.get(column, "")
        return "" if value in ABSENT else value

    # Two columns are headed JOBID: the id as users know it, and the bare number.
    job_id, raw_id = sorted((row["jobid"], row.get("jobid2", row["jobid"])), key=str.isdigit)
    requested = _if_readable(tres.resources, text("tres_alloc")) or tres.Resources()
    limit_seconds = _if_readable(duration_seconds, text("time_limit"))
    fewest_nodes = text("nodes").partition("-")[0]
    return WaitingJob(
        job_id=job_id,
        raw_id=raw_id,
        name=capped(row["name"]),
        user=text("user"),
        account=text("account"),
        queues=_distinct_names(text("partition")),
        qos_names=_distinct_names(text("qos")),
        reason=_reason(row),
        priority=_if_readable(count, text("priority")),
        submit=_if_readable(clock.read, text("submit_time")),
        eligible=_if_readable(clock.read, text("eligible_time")),
        start_estimate=_if_readable(clock.read, text("start_time")),
        time_limit_seconds=None if limit_seconds is None else int(limit_seconds),
        cores=_if_readable(count, text("cpus")) or requested.cores,
        nodes=_if_readable(count, fewest_nodes) or requested.nodes,
        gpus=requested.gpus,
        memory_bytes=requested.memory_bytes,
        dependency=capped(text("dependency")),
    )


def _if_readable(read: Callable[[str], _Value], text: str) -> _Value | None:
    """Anyone can ask to begin in the year 2300. That costs the job one value, and nothing more."""
    try:
        return read(text)
    except ValueError:
        return None


def _distinct_names(text: str) -> list[str]:
    return list(dict.fromkeys(text.split(",")))


def _reason(row: dict[str, str]) -> str:
    # Slurm gives such a job the reason of an ordinary hold, which would mislead.
    if _state(row) == "SPECIAL_EXIT":
        return "SpecialExit"
    return capped(row["reason"])
