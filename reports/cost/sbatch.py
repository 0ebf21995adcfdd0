"""The request in a script's #SBATCH options."""

import re

from reports.cost.requests import JobRequest, amount, array_tasks, checked_seconds, memory_bytes
from reports.errors import BadRequestError, did_you_mean

_SHORT = {
    "p": "partition",
    "n": "ntasks",
    "c": "cpus-per-task",
    "N": "nodes",
    "t": "time",
    "a": "array",
}
_SHORT |= {"G": "gpus", "q": "qos", "A": "account"}
_PRICED = (
    "account array cpus-per-gpu cpus-per-task exclusive gpus gpus-per-node gpus-per-task gres mem mem-per-cpu "
    "mem-per-gpu mincpus nodes ntasks ntasks-per-gpu ntasks-per-node partition qos tasks-per-node time tres-per-task"
).split()
# These can change what a job is given, in ways that depend on the nodes.
_UNPRICED = (
    "cores-per-socket extra-node-info gpus-per-socket hint licenses ntasks-per-core ntasks-per-socket overcommit "
    "sockets-per-node threads-per-core"
).split()


def read_options(options: list[tuple[str, str]]) -> JobRequest:
    names = [_in_full(name) for name, _ in options]
    given = {name: value for name, (_, value) in zip(names, options, strict=True)}

    def number(name: str) -> int | None:
        return (
            amount(f"--{name}", given[name].partition("-")[0] or given[name])
            if name in given
            else None
        )

    def size(name: str) -> int | None:
        return memory_bytes(f"--{name}", given[name], "M") if name in given else None

    for tres, _, count in (
        part.replace(":", "=").rpartition("=") for part in given.get("tres-per-task", "").split(",")
    ):
        if tres == "cpu":
            given["cpus-per-task"] = count
        elif tres.startswith("gres/gpu"):
            given["gpus-per-task"] = f"{tres[9:]}:{count}"
    gres = [
        entry[4:] or "1"
        for entry in given.get("gres", "").split(",")
        if entry.partition(":")[0] == "gpu"
    ]
    texts = (
        given.get("gpus", ""),
        given.get("gpus-per-node") or ",".join(gres),
        given.get("gpus-per-task", ""),
    )
    (in_all, per_node, per_task), gpu_types = zip(*map(_gpus, texts), strict=True)

    tasks, tasks_per_node = number("ntasks"), number("ntasks-per-node") or number("tasks-per-node")
    nodes = number("nodes") or (-(-tasks // tasks_per_node) if tasks and tasks_per_node else None)
    tasks = tasks or max(
        (nodes or 1) * (tasks_per_node or 1), in_all // per_task if per_task else 0
    )
    gpus = in_all or per_node * (nodes or 1) or per_task * tasks
    tasks = max(tasks, gpus * (number("ntasks-per-gpu") or 0))
    cores = (number("cpus-per-gpu") or 0) * gpus or tasks * (number("cpus-per-task") or 1)
    return JobRequest(
        queue=given.get("partition", "").split(",")[0],
        cores=amount("cores", max(cores, (number("mincpus") or 0) * (nodes or 1))),
        nodes=nodes,
        pieces=None if "cpus-per-gpu" in given else tasks,
        memory_per_core_bytes=size("mem-per-cpu"),
        memory_per_node_bytes=size("mem") or None,
        memory_per_gpu_bytes=size("mem-per-gpu"),
        all_node_memory=size("mem") == 0,
        gpus=gpus,
        gpus_per_node=0 if in_all else per_node,
        gpu_type=next(filter(None, gpu_types), ""),
        seconds=_seconds(given["time"]) if "time" in given else None,
        array_tasks=array_tasks("--array", given["array"]) if "array" in given else 1,
        qos=given.get("qos", "").split(",")[0],
        account=given.get("account", ""),
        whole_nodes=given.get("exclusive") == "",
        remarks=list(filter(None, map(_remark, dict.fromkeys(names)))),
    )


def _in_full(name: str) -> str:
    """sbatch takes any start of an option that no other shares."""
    longer = [option for option in _PRICED if option.startswith(name)]
    return _SHORT.get(name) or (longer[0] if len(longer) == 1 and len(name) > 3 else name)


def _remark(name: str) -> str:
    if name in _UNPRICED:
        return f"--{name} was left out of this estimate, and may change it."
    is_known = (
        name in (*_PRICED, "time-min", "gres-flags", "mem-bind", "nodelist", "nodefile")
        or len(name) < 3
    )
    hint = "" if is_known else did_you_mean(name, _PRICED, cutoff=0.8)
    return hint and f"The option {name[:40]!r} was not understood.{hint}"


def _gpus(text: str) -> tuple[int, str]:
    """Add up a list such as 2, a100:2 or a100:1,v100:1, and return its first type."""
    parts = [
        part.rpartition(":") if ":" in part or part.isdigit() else (part, "", "1")
        for part in text.split(",")
        if part
    ]
    return sum(amount("--gpus", count, 0) for _, _, count in parts), parts[0][0] if parts else ""


def _seconds(text: str) -> int:
    """sbatch reads 3 and 3:00 as three minutes, and 1-3 as a day and three hours."""
    match = re.fullmatch(r"(?:(\d{1,5})-)?(\d{1,9}(?::\d{1,9}){0,2})", text, re.ASCII)
    if not match:
        raise BadRequestError("--time", f"{text[:40]!r} is not a time such as 30, 2:30:00 or 1-12")
    parts = [int(part) for part in match[2].split(":")]
    units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
    seconds = int(match[1] or 0) * 86400 + sum(
        part * unit for part, unit in zip(parts, units, strict=False)
    )
    return checked_seconds("--time", -(-seconds // 60) * 60)
