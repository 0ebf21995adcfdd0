"""The queue as it stands: squeue, sprio and sshare."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from zoneinfo import ZoneInfo

from jobs.sources.parsing import table
from jobs.sources.parsing.clock import Clock
from jobs.sources.parsing.text import TextFile
from jobs.sources.parsing.values import ABSENT, count, duration_seconds
from jobs.sources.slurm import tres

SQUEUE_FIELDS = (
    "JobArrayID JobID UserName Account Partition QOS State Reason PriorityLong SubmitTime EligibleTime StartTime "
    "TimeLimit NumCPUs NumNodes tres-alloc Dependency Name"
).split()
# No widths: sprio cuts values to fit them. %n, the QOS name, is added where this Slurm has it.
SPRIO_WEIGHTED = "%i|%r|%Y|%S|%A|%B|%F|%J|%P|%Q|%N|%T"
SPRIO_NORMALIZED = "%i|%r|%y|%a|%b|%f|%j|%p|%q|%t"
SSHARE_FORMAT = (
    "Account,User,Partition,RawShares,NormShares,EffectvUsage,FairShare,GrpTRESMins,GrpTRESRaw"
)

# Our name for each term of a priority, and the heading that sprio gives it.
_TERMS = {
    "age": "age",
    "assoc": "assoc",
    "fairshare": "fairshare",
    "job_size": "jobsize",
    "partition": "partition2",
}
_TERMS |= {"qos": "qos", "site": "site", "nice": "nice"}
TERMS = tuple(_TERMS)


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


@dataclass(slots=True)
class PriorityLine:
    """One row of sprio: points, factors from 0 to 1, or weights, according to how it was called."""

    job_id: str
    queue: str
    qos: str
    priority: float | None
    terms: dict[str, float]
    tres: dict[str, float]


@dataclass(frozen=True, slots=True)
class ShareLine:
    account: str
    user: str
    queue: str
    raw_shares: str
    share_of_parent: float | None
    usage_of_parent: float | None
    fairshare: float | None
    limit_minutes: dict[str, int]
    used_minutes: dict[str, int]


def read_squeue(file: TextFile, zone: ZoneInfo) -> list[WaitingJob]:
    schema = table.Schema(lambda names: {"jobid", "reason"} <= set(names), free_text={"name": 1})
    clock = Clock(zone)
    return [
        _waiting(row, clock)
        for row in table.complete_rows(file, schema)
        if row.get("state", "PENDING") == "PENDING"
    ]


def _waiting(row: dict[str, str], clock: Clock) -> WaitingJob:
    known = defaultdict(str, {name: value for name, value in row.items() if value not in ABSENT})
    # Two columns are headed JOBID: the id as users know it, and the bare number.
    job_id, raw_id = sorted((row["jobid"], row.get("jobid2", row["jobid"])), key=str.isdigit)
    asked = tres.resources(known["tres_alloc"])
    limit = duration_seconds(known["time_limit"])
    return WaitingJob(
        job_id=job_id,
        raw_id=raw_id,
        name=row.get("name", ""),
        user=known["user"],
        account=known["account"],
        queues=known["partition"].split(","),
        qos_names=known["qos"].split(","),
        reason=row["reason"],
        priority=count(known["priority"]),
        submit=clock.read(known["submit_time"]),
        eligible=clock.read(known["eligible_time"]),
        start_estimate=clock.read(known["start_time"]),
        time_limit_seconds=None if limit is None else int(limit),
        cores=count(known["cpus"]) or asked.cores,
        nodes=count(known["nodes"].partition("-")[0]) or asked.nodes,
        gpus=asked.gpus,
        memory_bytes=asked.memory_bytes,
        dependency=known["dependency"],
    )


def read_sprio(file: TextFile) -> list[PriorityLine]:
    rows = table.complete_rows(
        file, table.Schema(lambda names: "jobid" in names and names.count("partition") == 2)
    )
    return [
        PriorityLine(
            job_id=row["jobid"].strip(),
            queue=row["partition"],
            qos=row.get("qosname", ""),
            priority=_real(row["priority"]),
            terms={
                term: float(row[column])
                for term, column in _TERMS.items()
                if row.get(column, "").strip()
            },
            tres=tres_terms(row["tres"]),
        )
        for row in rows
    ]


@lru_cache(maxsize=4096)
def tres_terms(text: str) -> dict[str, float]:
    return {name.lower(): float(value) for name, value in tres.pairs(text).items()}


def read_sshare(file: TextFile) -> list[ShareLine]:
    def minutes(text: str) -> dict[str, int]:
        return {name: int(value) for name, value in tres.pairs(text).items() if value.isdigit()}

    return [
        ShareLine(
            account=row["account"].strip(),
            user=row["user"],
            queue=row.get("partition", ""),
            raw_shares=row["rawshares"],
            share_of_parent=_real(row["normshares"]),
            usage_of_parent=_real(row["effectvusage"]),
            fairshare=_real(row["fairshare"]),
            limit_minutes=minutes(row.get("grptresmins", "")),
            used_minutes=minutes(row.get("grptresraw", "")),
        )
        for row in table.complete_rows(file, table.Schema(lambda names: "rawshares" in names))
    ]


def _real(text: str) -> float | None:
    return float(text) if text.strip() and math.isfinite(float(text)) else None
