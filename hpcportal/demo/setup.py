"""The sample Slurm cluster's set-up, nodes and fairshare, as its commands would print them."""

from collections import Counter

from hpcportal.demo.cast import ACCOUNT_OF, PARENTS, PARTITIONS, USAGE_FACTORS
from hpcportal.demo.listings import Row, table, text_file
from hpcportal.demo.mishaps import BAD_NODE
from hpcportal.demo.simulation import DAY, HOUR, SampleRun
from jobs.sources.parsing.text import TextFile
from reports.display.formatting import clock

_PARENT_OF = PARENTS | ACCOUNT_OF
_FAIRSHARE_MEMORY_SECONDS = 14 * DAY


def config() -> TextFile:
    settings = {
        "PriorityType": "priority/multifactor",
        "DefMemPerCPU": 4096,
        "AccountingStoreFlags": "job_comment",
        "SLURM_VERSION": "24.11.5",
    }
    return text_file(f"{name} = {value}" for name, value in settings.items())


def qos() -> TextFile:
    limits = {"normal": "gres/gpu=8"}
    return table(
        [
            {"Name": name, "UsageFactor": factor, "MaxTRESPU": limits.get(name, "")}
            for name, factor in USAGE_FACTORS.items()
        ]
    )


def partitions() -> TextFile:
    lines = []
    for name, partition in PARTITIONS.items():
        weights = f"CPU={partition.core_weight},Mem={partition.gib_weight}G"
        if partition.gpus:
            weights += f",GRES/gpu={partition.gpu_weight}"
        is_default = "YES" if name == "cpu" else "NO"
        lines.append(
            f"PartitionName={name} Default={is_default} "
            f"MaxTime={clock(partition.max_hours * HOUR)} TRESBillingWeights={weights}"
        )
    return text_file(lines)


def associations() -> TextFile:
    accounts = [
        {"Account": account, "User": "", "ParentName": parent}
        for account, parent in PARENTS.items()
    ]
    users = [{"Account": account, "User": user} for user, account in ACCOUNT_OF.items()]
    return table(accounts + users)


def events(nodes: dict[str, int], since: int, now: int) -> TextFile:
    cores = sum(PARTITIONS[queue].cores * count for queue, count in nodes.items())
    gpus = sum(PARTITIONS[queue].gpus * count for queue, count in nodes.items())
    gib = sum(PARTITIONS[queue].memory_gib * count for queue, count in nodes.items())
    capacity = {
        "NodeName": "",
        "TimeStart": since,
        "TimeEnd": "Unknown",
        "State": "",
        "TRES": f"cpu={cores},gres/gpu={gpus},mem={gib}G,node={sum(nodes.values())}",
        "Reason": "",
    }
    repair = {
        "NodeName": BAD_NODE,
        "TimeStart": now - 12 * DAY,
        "TimeEnd": now - 9 * DAY,
        "State": "DOWN",
        "TRES": "cpu=32,mem=128G,node=1",
        "Reason": "failed memory module",
    }
    return table([capacity, repair])


def sinfo(nodes: dict[str, int], runs: list[SampleRun], now: int) -> TextFile:
    """What is running fills each queue's nodes in turn."""
    rows = []
    for queue, count in nodes.items():
        partition = PARTITIONS[queue]
        running = [run.habit for run in runs if run.start <= now < run.end]
        cores_left = sum(habit.cores for habit in running if habit.queue == queue)
        gpus_left = sum(habit.gpus for habit in running if habit.queue == queue)
        for number in range(1, count + 1):
            cores = min(cores_left, partition.cores)
            gpus = min(gpus_left, partition.gpus)
            rows.append(_node(queue, number, busy_cores=cores, busy_gpus=gpus))
            cores_left -= cores
            gpus_left -= gpus
    return table(rows)


def _node(queue: str, number: int, busy_cores: int, busy_gpus: int) -> Row:
    partition = PARTITIONS[queue]
    return {
        "NODELIST": partition.node_name(number),
        "PARTITION": queue,
        "STATE": "mixed",
        "CPUS(A/I/O/T)": f"{busy_cores}/{partition.cores - busy_cores}/0/{partition.cores}",
        "THREADS": 1,
        "MEMORY": partition.memory_gib * 1024,
        "GRES": f"gpu:a100:{partition.gpus}" if partition.gpus else "(null)",
        "GRES_USED": f"gpu:a100:{busy_gpus}" if partition.gpus else "(null)",
    }


def _recent_core_seconds(runs: list[SampleRun], now: int) -> Counter[str]:
    """Count for each person, and for each account above them."""
    core_seconds: Counter[str] = Counter()
    for run in runs:
        if now - _FAIRSHARE_MEMORY_SECONDS < run.end <= now:
            name = run.habit.user
            while name:
                core_seconds[name] += run.habit.cores * run.seconds
                name = _PARENT_OF.get(name, "")
    return core_seconds


def fairshares(runs: list[SampleRun], now: int) -> dict[str, float]:
    used = _recent_core_seconds(runs, now)
    heaviest_first = sorted(ACCOUNT_OF, key=lambda user: (-used[ACCOUNT_OF[user]], -used[user]))
    return {user: rank / len(heaviest_first) for rank, user in enumerate(heaviest_first, 1)}


def sshare(runs: list[SampleRun], now: int) -> TextFile:
    used = _recent_core_seconds(runs, now)
    fairshare_of = fairshares(runs, now)
    children = Counter(_PARENT_OF.values())
    rows = []
    for name, parent in _PARENT_OF.items():
        row = {
            "Account": name,
            "User": "",
            "RawShares": 1,
            "NormShares": 1 / children[parent],
            "EffectvUsage": used[name] / (used[parent] or 1),
            "FairShare": "",
            "GrpTRESMins": "",
            "GrpTRESRaw": "",
        }
        if name in ACCOUNT_OF:
            row |= {"Account": parent, "User": name, "FairShare": fairshare_of[name]}
        if name == "physics":
            row |= {"GrpTRESMins": "cpu=60000000", "GrpTRESRaw": f"cpu={used[name] // 30}"}
        rows.append(row)
    return table(rows)
