"""Slurm's reason codes, as a plain sentence and what the owner can do."""

import math
import re
from dataclasses import dataclass, replace

from jobs.models import PendingJob
from reports.display import formatting
from reports.waiting.limits import Limits, limit_name


@dataclass(frozen=True)
class Reason:
    family: str
    sentence: str
    action: str
    never_starts: bool = False


_WAIT = "Nothing is wrong: wait. A shorter time limit or a smaller request can let it start sooner."
_ADMINS = "Wait, or ask the admins when this will end."
_RESUBMIT = "Cancel it and submit it again"
_RESOURCES = Reason(
    "Resources",
    "It is at the front of the queue, waiting for enough cores, memory or GPUs to come free.",
    _WAIT,
)
_PRIORITY = Reason("Priority", "Jobs with a higher priority are ahead of it.", _WAIT)
_UNSEEN = Reason(
    "Priority", "The scheduler has not looked at it yet.", "Check again in a minute or two."
)
_HELD_AFTER_FAULT = Reason(
    "Held",
    "It was put on hold after it failed or was requeued.",
    "Read its output, then run `scontrol release {id}`.",
)
_STARTING = Reason(
    "Starting",
    "Its nodes are being made ready, or cleaned up after an earlier run.",
    "Wait. This rarely takes long.",
)
_NO_ACCESS = Reason(
    "Queue limit",
    "Its account, group or QOS may not use this queue.",
    f"{_RESUBMIT} to another queue, or ask the admins for access.",
    True,
)
_UNAVAILABLE = Reason(
    "Nodes unavailable",
    "Nodes that it needs are down, drained or kept for other jobs.",
    "Wait. If it names particular nodes or features, allowing others will help.",
)
_TOO_LONG_ELSEWHERE = Reason(
    "Queue limit",
    "Its time limit suits this queue, but is too long for another that it asked for.",
    _WAIT,
)
_NODES_OUT_OF_RANGE = Reason(
    "Queue limit",
    "It asks for fewer nodes than its queue requires, or nodes that it needs are down.",
    "Compare it with MinNodes in `scontrol show partition`. If it meets that, wait for the nodes.",
)
# Each is matched against the start of the code, in this order.
_REASONS = {
    "Resources": _RESOURCES,
    "Priority": _PRIORITY,
    "None": _UNSEEN,
    "SchedDefer": _UNSEEN,
    "Licenses": Reason(
        "Resources",
        "It is waiting for a software licence to come free.",
        "Wait, or ask for fewer licences.",
    ),
    "BurstBuffer": Reason(
        "Resources", "It is waiting for burst buffer storage.", "Wait, or ask for less of it."
    ),
    "JobHeldUser": Reason(
        "Held",
        "It is on hold at its owner's request.",
        "Run `scontrol release {id}` when it should go ahead.",
    ),
    "JobHeldAdmin": Reason(
        "Held",
        "An administrator has put it on hold.",
        "Contact the admins: only they can release it.",
    ),
    "JobHoldMaxRequeue": Reason(
        "Held",
        "It was put on hold after being requeued too many times.",
        "Contact the admins: a node may be at fault.",
    ),
    "launch failed": _HELD_AFTER_FAULT,
    "job requeued in held": _HELD_AFTER_FAULT,
    "user env retrieval failed": _HELD_AFTER_FAULT,
    "DependencyNeverSatisfied": Reason(
        "Dependency",
        "It depends on a job that did not end in the way it needs{dependency}.",
        "Cancel it, or drop the dependency with `scontrol update job {id} Dependency=`.",
        True,
    ),
    "Dependency": Reason(
        "Dependency",
        "It is waiting for another job{dependency}.",
        "Wait for that job, or drop the dependency with `scontrol update job {id} Dependency=`.",
    ),
    "BeginTime": Reason(
        "Begin time",
        "It is not to start until later: it was given a begin time, or it has just been requeued.",
        "It will start by itself. To drop a begin time, run `scontrol update job {id} StartTime=now`.",
    ),
    "JobArrayTaskLimit": Reason(
        "Array limit",
        "Its array is already running as many tasks at once as it was told to.",
        "Wait, or raise the number with `scontrol update job {id} ArrayTaskThrottle=N`.",
    ),
    "ReservationDeleted": Reason(
        "Reservation",
        "The reservation that it asked for has been deleted.",
        f"{_RESUBMIT} without it.",
        True,
    ),
    "Reservation": Reason(
        "Reservation",
        "The reservation that it asked for has not begun, or is full.",
        "Wait for the reservation.",
    ),
    "ReqNodeNotAvail, Reserved for maintenance": Reason(
        "Reservation",
        "It would still be running when planned maintenance begins.",
        "Shorten it with `scontrol update job {id} TimeLimit=HH:MM:SS`, or wait until the maintenance is over.",
    ),
    "ReqNodeNotAvail": _UNAVAILABLE,
    "NodeDown": _UNAVAILABLE,
    "Nodes required for job are DOWN": _UNAVAILABLE,
    "BadConstraints": Reason(
        "Queue limit",
        "No node has the features or layout that it asks for.",
        f"{_RESUBMIT} with other constraints.",
        True,
    ),
    "PartitionTimeLimit": Reason(
        "Queue limit",
        "It asks for {time_limit}, which is longer than its queue allows{queue_time}.",
        "Shorten it with `scontrol update job {id} TimeLimit=HH:MM:SS`, or move it to another queue.",
        True,
    ),
    "PartitionNodeLimit": Reason(
        "Queue limit",
        "It asks for more nodes than a job in its queue can have ({queue_nodes}).",
        f"{_RESUBMIT} with fewer nodes, or to another queue.",
        True,
    ),
    "PartitionConfig": Reason(
        "Queue limit",
        "It asks for more than the nodes of its queue have.",
        f"{_RESUBMIT} with less, or to another queue.",
        True,
    ),
    "MaxMemPerLimit": Reason(
        "Queue limit",
        "It asks for more memory per core or node than its queue allows.",
        f"{_RESUBMIT} with less memory or more cores.",
        True,
    ),
    "PartitionDown": Reason(
        "Nodes unavailable", "Its queue is not starting jobs at the moment.", _ADMINS
    ),
    "PartitionInactive": Reason("Nodes unavailable", "Its queue is closed at the moment.", _ADMINS),
    "AccountNotAllowed": _NO_ACCESS,
    "QOSNotAllowed": _NO_ACCESS,
    "Job's account not permitted": _NO_ACCESS,
    "Job's QOS not permitted": _NO_ACCESS,
    "InvalidAccount": Reason(
        "Account limit",
        "Its account is no longer valid for its owner.",
        f"{_RESUBMIT} under another account, or contact the admins.",
        True,
    ),
    "InvalidQOS": Reason(
        "QOS limit", "Its QOS is not valid for its owner.", f"{_RESUBMIT} with another QOS.", True
    ),
    "QOSUsageThreshold": Reason(
        "QOS limit",
        "Its owner's recent use is above what this QOS allows.",
        "Wait for that use to fade, or choose another QOS.",
    ),
    "AccountingPolicy": Reason(
        "Account limit",
        "A limit on its account or QOS is holding it back.",
        "Wait for other jobs to end, or contact the admins.",
    ),
    "Prolog": _STARTING,
    "Cleaning": _STARTING,
    "PowerNotAvail": _STARTING,
}
_LIMIT = re.compile(
    r"(?P<owner>Assoc(?:iation)?|QOS|)(?P<kind>Grp|Max|Min|(?=Job|Resource|Time))(?P<what>[A-Z]\w*)"
)
_RESOURCES_IN_CODES = {
    "cpu": "cpu",
    "gres": "gres/gpu",
    "mem": "mem",
    "node": "node",
    "billing": "billing",
}
_PER_JOB_LIMITS = ("maxwall", "maxtres", "maxtrespernode", "maxtresmins")
_NOUNS = {"cpu": "core", "gres/gpu": "GPU", "node": "node", "billing": "billing unit"}


def family_of(code: str) -> str:
    return (_fixed(code) or _limit_family(code) or _unknown(code)).family


def _fixed(code: str) -> Reason | None:
    plain = code.replace("_", " ")
    return next((reason for start, reason in _REASONS.items() if plain.startswith(start)), None)


def _unknown(code: str) -> Reason:
    return Reason(
        "Other",
        f"Slurm gives the reason “{code}”.",
        "If it does not start, ask the admins, and quote that reason.",
    )


def _limit_family(code: str) -> Reason | None:
    match = _LIMIT.fullmatch(code)
    if not match or not (match["owner"] or "PerAccount" in code):
        return None
    return Reason("Account limit" if match["owner"].startswith("Assoc") else "QOS limit", "", "")


def explain(job: PendingJob, limits: Limits) -> Reason:
    if reason := _fixed(job.reason):
        queue = limits.queues.get(job.queue) if job.reason.startswith("Partition") else None
        most_seconds = queue.max_seconds if queue else None
        most_nodes = (
            min(filter(None, (queue.max_nodes, queue.nodes)), default=None) if queue else None
        )
        if job.reason == "PartitionTimeLimit" and 0 < (job.time_limit_seconds or 0) <= (
            most_seconds or 0
        ):
            return _TOO_LONG_ELSEWHERE
        if job.reason == "PartitionNodeLimit" and (job.nodes or 0) <= (most_nodes or math.inf):
            return _NODES_OUT_OF_RANGE
        values = {
            "id": job.job_id if "[" not in job.job_id and "+" not in job.job_id else job.base_id,
            "dependency": f" ({job.dependency.replace('(unfulfilled)', '')})"
            if job.dependency
            else "",
            "time_limit": formatting.duration(job.time_limit_seconds),
            "queue_time": f" ({formatting.duration(most_seconds)})" if most_seconds else "",
            "queue_nodes": most_nodes,
        }
        return replace(
            reason,
            sentence=reason.sentence.format_map(values),
            action=reason.action.format_map(values),
        )
    family = _limit_family(job.reason)
    return _limit(job, family.family, limits) if family else _unknown(job.reason)


def _limit(job: PendingJob, family: str, limits: Limits) -> Reason:
    name = limit_name(job.reason)
    resource = next(
        (
            tres_name
            for word, tres_name in _RESOURCES_IN_CODES.items()
            if word in job.reason.lower()
        ),
        "",
    )
    owner, amount = limits.tightest(job, family == "QOS limit", name, resource)
    noun = _NOUNS.get(resource, "resource")
    asked = {
        "cpu": job.cores,
        "gres/gpu": job.gpus,
        "node": job.nodes,
        "mem": job.memory_bytes,
    }.get(resource) or 0
    if "jobs" in name:
        what, value, asked = "running jobs", formatting.number(amount), 1
    elif "wall" in name:
        what, value, asked = "run time", formatting.duration(amount), job.time_limit_seconds or 0
    elif "mins" in name:
        what = "memory-time" if resource == "mem" else f"{noun}-hours"
        amount = None if resource == "mem" else amount
        value, asked = (
            formatting.number(amount and amount / 60),
            asked * (job.time_limit_seconds or 0) // 60,
        )
    else:
        what, value = (
            ("memory", formatting.size(amount))
            if resource == "mem"
            else (f"{noun}s", formatting.number(amount))
        )
    limit = f"limit on {what}" + (f" ({value})" if amount is not None else "")
    if name == "mintres":
        return Reason(
            family,
            f"It asks for less than the lower {limit} of {owner}.",
            f"{_RESUBMIT} with more, or under another QOS.",
            True,
        )
    if name in _PER_JOB_LIMITS or (amount is not None and asked > amount):
        return Reason(
            family,
            f"By itself it asks for more than the {limit} of {owner}.",
            f"{_RESUBMIT} with less, or ask the admins to raise the limit.",
            True,
        )
    if name in ("grptresmins", "grpwall"):
        return Reason(
            family,
            f"Too little is left of the {limit} of {owner}.",
            "Ask for less time or fewer resources, or ask the admins for a larger allocation.",
        )
    scope = {"pu": " for each person", "pa": " for each account"}.get(name[-2:], "")
    return Reason(
        family,
        f"Starting it would pass the {limit}{scope} of {owner}.",
        "Wait: it will start as other jobs under that limit end.",
    )
