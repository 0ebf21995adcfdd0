"""Explains the codes that name a limit of an association or a QOS: whose it is, and its value."""

import re
from dataclasses import dataclass

from jobs.models import PendingJob
from jobs.sources.slurm import tres
from reports.display.formatting import duration, number, size
from reports.limits.job_limits import ClusterLimits, Level
from reports.waiting.reason_texts import RESUBMIT, Reason

_LIMIT_CODE = re.compile(
    r"(Assoc|Association|QOS)(Grp|Max|Min)[A-Z]\w*"
    r"|(Assoc|Association|QOS)(Job|Resource|Time)\w*"
    r"|Max[A-Z]\w*Per(Account|User)\w*"
)
# sacctmgr's column for each code. The first pattern that is found in the code wins.
_COLUMNS = {
    "Grp.*RunMinutes": "grptresrunmins",
    "Grp.*Minutes": "grptresmins",
    "Grp.*Job": "grpjobs",
    "GrpWall": "grpwall",
    "Grp": "grptres",
    "QOSMin[A-Z]": "mintres",
    "Max.*Jobs.*PerUser": "maxjobspu",
    "Max.*Jobs.*PerAccount": "maxjobspa",
    "Max.*Jobs": "maxjobs",
    "MaxWall": "maxwall",
    "Max.*RunMin.*PerUser": "maxtresrunminspu",
    "Max.*RunMin.*PerAccount": "maxtresrunminspa",
    "Max.*RunMin": "maxtresrunmins",
    "Max.*Min": "maxtresmins",
    "Max.*PerNode": "maxtrespernode",
    "Max.*PerUser": "maxtrespu",
    "Max.*PerAccount": "maxtrespa",
    "Max": "maxtres",
}
_RESOURCES = {"cpu": "cpu", "gres": "gres/gpu", "mem": "mem", "node": "node", "billing": "billing"}
_NOUNS = {"cpu": "core", "gres/gpu": "GPU", "node": "node", "billing": "billing unit"}
_COLUMNS_FOR_ONE_JOB = ("maxwall", "maxtres", "maxtrespernode", "maxtresmins")
_COLUMNS_THAT_RUN_OUT = ("grptresmins", "grpwall")


@dataclass(frozen=True)
class LimitCode:
    """A code such as QOSMaxCpuPerUserLimit. What it does not say is blank."""

    is_of_qos: bool
    column: str
    resource: str

    @classmethod
    def read(cls, code: str) -> "LimitCode | None":
        if not _LIMIT_CODE.fullmatch(code):
            return None
        columns = (column for pattern, column in _COLUMNS.items() if re.search(pattern, code))
        resources = (resource for word, resource in _RESOURCES.items() if word in code.lower())
        return cls(
            is_of_qos=not code.startswith("Assoc"),
            column=next(columns, ""),
            resource=next(resources, ""),
        )

    @property
    def family(self) -> str:
        return "QOS limit" if self.is_of_qos else "Account limit"

    @property
    def scope(self) -> str:
        if self.column.endswith("pu"):
            return " for each person"
        if self.column.endswith("pa"):
            return " for each account"
        return ""


@dataclass(frozen=True)
class _FoundLimit:
    set_by: str
    amount: int | None = None


def explain_limit(code: LimitCode, job: PendingJob, limits: ClusterLimits) -> Reason:
    found = _find_limit(code, job, limits)
    limit = f"limit on {_what_is_limited(code)}"
    if value := _spelled(code, found.amount):
        limit += f" ({value})"
    is_too_large_alone = found.amount is not None and _amount_requested(code, job) > found.amount

    if code.column == "mintres":
        return Reason(
            code.family,
            f"It asks for less than the lower {limit} of {found.set_by}.",
            f"{RESUBMIT} with more, or under another QOS.",
            never_starts=True,
        )
    if code.column in _COLUMNS_FOR_ONE_JOB or is_too_large_alone:
        return Reason(
            code.family,
            f"By itself it asks for more than the {limit} of {found.set_by}.",
            f"{RESUBMIT} with less, or ask the admins to raise the limit.",
            never_starts=True,
        )
    if code.column in _COLUMNS_THAT_RUN_OUT:
        return Reason(
            code.family,
            f"Too little is left of the {limit} of {found.set_by}.",
            "Ask for less time or fewer resources, or ask the admins for a larger allocation.",
        )
    action = "Wait: it will start as other jobs under that limit end."
    if "runmins" in code.column:
        action += " The limit counts the time that running jobs have left, so shorter limits help."
    sentence = f"Starting it would pass the {limit}{code.scope} of {found.set_by}."
    return Reason(code.family, sentence, action)


def _find_limit(code: LimitCode, job: PendingJob, limits: ClusterLimits) -> _FoundLimit:
    if code.is_of_qos:
        levels = limits.qos_levels(queue=job.queue, qos=job.qos)
        likely_owner = f"the {job.qos} QOS"
    else:
        levels = limits.association_levels(queue=job.queue, user=job.user, account=job.account)
        likely_owner = f"the {job.account} account"
    found = []
    for level in levels:
        if _could_be_another_gres(code, level):
            return _FoundLimit(level.name)
        if limit := level.limit(code.column, code.resource):
            found.append(limit)
    if not found:
        return _FoundLimit(likely_owner)
    # The first limit that is set overrides the rest, except that every account's Grp limit applies.
    if not code.is_of_qos and code.column.startswith("grp") and len(found) > 1:
        lowest = min(found, key=lambda limit: limit.amount)
        return _FoundLimit(f"{lowest.set_by}, or a larger one at another level", lowest.amount)
    return _FoundLimit(found[0].set_by, found[0].amount)


def _could_be_another_gres(code: LimitCode, level: Level) -> bool:
    """A code does not say which type of GPU, or which other generic resource, it means."""
    if code.resource != "gres/gpu":
        return False
    limited = tres.pairs(level.limits.get(code.column, ""))
    return any(name.startswith("gres/") and name != code.resource for name in limited)


def _what_is_limited(code: LimitCode) -> str:
    if "jobs" in code.column:
        return "running jobs"
    if "wall" in code.column:
        return "run time"
    if code.resource == "mem":
        return "memory-time" if "mins" in code.column else "memory"
    noun = _NOUNS.get(code.resource, "resource")
    return f"{noun}-hours" if "mins" in code.column else f"{noun}s"


def _spelled(code: LimitCode, amount: int | None) -> str:
    if amount is None:
        return ""
    if "wall" in code.column:
        return duration(amount)
    if code.resource == "mem":
        # Byte-minutes would mean nothing to a reader.
        return "" if "mins" in code.column else size(amount)
    return number(amount / 60 if "mins" in code.column else amount)


def _amount_requested(code: LimitCode, job: PendingJob) -> int:
    """Return what the job alone would count against the limit, or 0 if that is not known."""
    seconds = job.time_limit_seconds or 0
    if "jobs" in code.column:
        return 1
    if "wall" in code.column:
        return seconds
    held = {"cpu": job.cores, "gres/gpu": job.gpus, "node": job.nodes, "mem": job.memory_bytes}
    amount = held.get(code.resource) or 0
    return amount * seconds // 60 if "mins" in code.column else amount
