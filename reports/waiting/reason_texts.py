"""What Slurm's reason codes mean, and what the owner of the job can do."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reason:
    # A word or two, by which lists group the many codes.
    family: str
    sentence: str
    action: str
    never_starts: bool = False

    @property
    def waits_for_its_turn(self) -> bool:
        """Otherwise it waits for a person, another job or a date, which no queue foretells."""
        return not self.never_starts and self.family not in ("Held", "Dependency", "Begin time")


_WAIT = "Nothing is wrong: wait. A shorter time limit or a smaller request can let it start sooner."
_ADMINS = "Wait, or ask the admins when this will end."
RESUBMIT = "Cancel it and submit it again"
_RESOURCES = Reason(
    "Resources",
    "It is at the front of the queue, waiting for enough cores, memory or GPUs to come free.",
    _WAIT,
)
_NO_ROOM_TOGETHER = Reason(
    "Resources",
    "It is waiting for enough nodes to come free close together on the cluster's network. "
    "Nodes elsewhere may be idle meanwhile.",
    _WAIT,
)
_PRIORITY = Reason("Priority", "Jobs with a higher priority are ahead of it.", _WAIT)
FIRST_IN_ITS_QUEUE = Reason(
    "Priority",
    "It is next in its queue. The nodes that it needs are busy, or kept for another queue's job.",
    _WAIT,
)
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
    f"{RESUBMIT} to another queue, or ask the admins for access.",
    never_starts=True,
)
_UNAVAILABLE = Reason(
    "Nodes unavailable",
    "Nodes that it needs are down, drained or kept for other jobs.",
    "Wait. If it names particular nodes or features, allowing others will help.",
)
TOO_LONG_ELSEWHERE = Reason(
    "Queue limit",
    "Its time limit suits this queue, but is too long for another that it asked for.",
    _WAIT,
)
NODES_OUT_OF_RANGE = Reason(
    "Queue limit",
    "It asks for fewer nodes than its queue requires, or nodes that it needs are down.",
    "Compare it with MinNodes in `scontrol show partition`. If it meets that, wait for the nodes.",
)
# Each is matched against the start of the code, in this order. Braces are filled in for each job.
FIXED_REASONS = {
    "Resources": _RESOURCES,
    # From 26.05, Slurm gives these seven in place of Resources where it knows which check failed.
    "No suitable topology unit found": _NO_ROOM_TOGETHER,
    "Insufficient resources in topology unit": _NO_ROOM_TOGETHER,
    "Weight-based selection could not satisfy": _NO_ROOM_TOGETHER,
    "No available nodes in topology": _RESOURCES,
    "Exceeded maximum node limit during topology": Reason(
        "Resources",
        "What is free now is spread over more nodes than it may use.",
        "Wait, or allow it more nodes with a range such as `--nodes=2-4`.",
    ),
    "Required nodes lack available resources": Reason(
        "Resources",
        "The nodes that it names do not have enough free cores, memory or GPUs.",
        "Wait, or leave out `--nodelist` so that other nodes can take it.",
    ),
    "Required nodes do not fit topology": Reason(
        "Resources",
        "The nodes that it names cannot be used together, given their places on the network.",
        "Leave out `--nodelist`, or name nodes that `scontrol show topology` puts together.",
    ),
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
    "SpecialExit": Reason(
        "Held",
        "It was put on hold because it ended with an exit code that asks for that.",
        "Read its output, then run `scontrol release {id}` to run it again, or cancel it.",
    ),
    "DependencyNeverSatisfied": Reason(
        "Dependency",
        "It depends on a job that did not end in the way it needs{dependency}.",
        "Cancel it, or drop the dependency with `scontrol update job {id} Dependency=`.",
        never_starts=True,
    ),
    "Dependency": Reason(
        "Dependency",
        "It is waiting for another job{dependency}.",
        "Wait for that job, or drop the dependency with `scontrol update job {id} Dependency=`.",
    ),
    "BeginTime": Reason(
        "Begin time",
        "It is not to start until later: it was given a begin time, or it has just been requeued.",
        "It will start by itself. "
        "To drop a begin time, run `scontrol update job {id} StartTime=now`.",
    ),
    "JobArrayTaskLimit": Reason(
        "Array limit",
        "Its array is already running as many tasks at once as it was told to.",
        "Wait, or raise the number with `scontrol update job {id} ArrayTaskThrottle=N`.",
    ),
    "ReservationDeleted": Reason(
        "Reservation",
        "The reservation that it asked for has been deleted, so Slurm has put it on hold.",
        f"{RESUBMIT} without that reservation.",
        never_starts=True,
    ),
    "Reservation": Reason(
        "Reservation",
        "The reservation that it asked for has not begun, or is full.",
        "Wait for the reservation.",
    ),
    "ReqNodeNotAvail, Reserved for maintenance": Reason(
        "Reservation",
        "It would still be running when planned maintenance begins.",
        "Shorten it with `scontrol update job {id} TimeLimit=HH:MM:SS`, "
        "or wait until the maintenance is over.",
    ),
    "ReqNodeNotAvail": _UNAVAILABLE,
    "NodeDown": _UNAVAILABLE,
    "Nodes required for job are DOWN": _UNAVAILABLE,
    "BadConstraints": Reason(
        "Queue limit",
        "No node has the features or layout that it asks for.",
        f"{RESUBMIT} with other constraints.",
        never_starts=True,
    ),
    "PartitionTimeLimit": Reason(
        "Queue limit",
        "It asks for {time_limit}, which is longer than its queue allows{queue_time}.",
        "Shorten it with `scontrol update job {id} TimeLimit=HH:MM:SS`, "
        "or move it to another queue.",
        never_starts=True,
    ),
    "PartitionNodeLimit": Reason(
        "Queue limit",
        "It asks for more nodes than a job in its queue can have ({queue_nodes}).",
        f"{RESUBMIT} with fewer nodes, or to another queue.",
        never_starts=True,
    ),
    "PartitionConfig": Reason(
        "Queue limit",
        "It asks for more than the nodes of its queue have.",
        f"{RESUBMIT} with less, or to another queue.",
        never_starts=True,
    ),
    "MaxMemPerLimit": Reason(
        "Queue limit",
        "It asks for more memory per core or node than its queue allows.",
        f"{RESUBMIT} with less memory or more cores.",
        never_starts=True,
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
        f"{RESUBMIT} under another account, or contact the admins.",
        never_starts=True,
    ),
    "InvalidQOS": Reason(
        "QOS limit",
        "Its QOS is not valid for its owner.",
        f"{RESUBMIT} with another QOS.",
        never_starts=True,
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
    "MaxPoweredUpNodes": Reason(
        "Resources",
        "The nodes that it needs are switched off, and the cluster may not switch on any more.",
        "Wait: it will start as other jobs end. Asking for fewer nodes can help.",
    ),
    "MpiPortsBusy": Reason(
        "Resources",
        "The network ports that MPI needs on its nodes are all taken by other jobs.",
        "Wait for those jobs to end. If it happens often, tell the admins.",
    ),
    "Constraints": Reason(
        "Resources",
        "No node with the features that it asks for, or prefers, can take it at the moment.",
        "Wait, or allow more nodes by loosening `--constraint` or `--prefer`.",
    ),
    "FedJobLock": Reason(
        "Starting",
        "The clusters of the federation are settling which of them will run it.",
        "Wait. If it lasts more than a few minutes, tell the admins.",
    ),
    "DeadLine": Reason(
        "Deadline",
        "It can no longer finish by the deadline that it was given, so Slurm will end it.",
        "Submit it again with a later `--deadline` or a shorter time limit.",
        never_starts=True,
    ),
    "Prolog": _STARTING,
    "Cleaning": _STARTING,
    "PowerNotAvail": _STARTING,
}
