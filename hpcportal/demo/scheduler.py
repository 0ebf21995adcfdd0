"""The sample Slurm cluster's set-up and queue, written as its commands would print them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from hpcportal.demo.accounting import tres
from hpcportal.demo.cast import ACCOUNT_OF, PARENTS, PARTITIONS, USAGE_FACTORS, Habit
from hpcportal.demo.simulation import SampleRun
from reports.display.formatting import clock

CONFIG = ["PriorityType = priority/multifactor", "DefMemPerCPU = 4096", "SLURM_VERSION = 24.11.5"]
QOS = [
    "Name|UsageFactor|MaxTRESPU",
    *(
        f"{name}|{factor}|{'gres/gpu=8' * (name == 'normal')}"
        for name, factor in USAGE_FACTORS.items()
    ),
]
_WEIGHTS = {"age": 2000, "fairshare": 8000, "size": 1000, "qos": 4000, "gpu": 1000}
_SPRIO_HEADER = "JOBID|PARTITION|PRIORITY|SITE|AGE|ASSOC|FAIRSHARE|JOBSIZE|PARTITION|QOS|NICE|TRES"
WEIGHTS = [
    _SPRIO_HEADER,
    "Weights|||1|{age}|0|{fairshare}|{size}|0|{qos}||GRES/gpu={gpu}".format_map(_WEIGHTS),
]
_ANY = Habit("wren", "", 0, 32, 100, 12, 0)
_BLOCKED = [
    (replace(_ANY, name="cosmo-box", cores=128, nodes=4), "Priority"),
    (replace(_ANY, name="long-integration", limit_hours=120), "PartitionTimeLimit"),
    (replace(_ANY, name="collect-results", cores=1, memory_gib=4), "Dependency"),
    (
        replace(_ANY, user="ibis", name="train_lensing_next", queue="gpu", gpus=4),
        "QOSMaxGRESPerUser",
    ),
    (replace(_ANY, user="lark", name="rerun"), "JobHeldUser"),
    (replace(_ANY, user="crane", name="overnight"), "BeginTime"),
]


def partitions() -> Iterator[str]:
    for name, node in PARTITIONS.items():
        weights = (
            f"CPU={node.core_weight},Mem={node.gib_weight}G"
            + f",GRES/gpu={node.gpu_weight}" * bool(node.gpus)
        )
        yield (
            f"PartitionName={name} Default={'YES' if name == 'cpu' else 'NO'} "
            f"MaxTime={clock(node.max_hours * 3600)} TRESBillingWeights={weights}"
        )


def associations() -> Iterator[str]:
    yield "Account|User|ParentName"
    yield from (f"{account}||{parent}" for account, parent in PARENTS.items())
    yield from (f"{account}|{user}|" for user, account in ACCOUNT_OF.items())


def events(nodes: dict[str, int], since: int, now: int) -> Iterator[str]:
    cores, gpus, gib = (
        sum(getattr(PARTITIONS[q], part) * count for q, count in nodes.items())
        for part in ("cores", "gpus", "memory_gib")
    )
    yield "NodeName|TimeStart|TimeEnd|State|TRES|Reason"
    yield f"|{since}|Unknown||cpu={cores},gres/gpu={gpus},mem={gib}G,node={sum(nodes.values())}|"
    yield f"c03|{now - 12 * 86400}|{now - 9 * 86400}|DOWN|cpu=32,mem=128G,node=1|failed memory module"


def sinfo(nodes: dict[str, int], runs: list[SampleRun], now: int) -> Iterator[str]:
    yield "NODELIST|PARTITION|STATE|CPUS(A/I/O/T)|THREADS|MEMORY|GRES|GRES_USED"
    for queue, count in nodes.items():
        node, running = (
            PARTITIONS[queue],
            [run.habit for run in runs if run.habit.queue == queue and run.start <= now < run.end],
        )
        cores, gpus = sum(habit.cores for habit in running), sum(habit.gpus for habit in running)
        for index in range(count):
            busy, busy_gpus = (
                min(max(total - index * each, 0), each)
                for total, each in ((cores, node.cores), (gpus, node.gpus))
            )
            gres = f"gpu:a100:{node.gpus}|gpu:a100:{busy_gpus}" if node.gpus else "(null)|(null)"
            yield (
                f"{node.prefix}{index + 1:02}|{queue}|mixed|{busy}/{node.cores - busy}/0/{node.cores}|"
                f"1|{node.memory_gib * 1024}|{gres}"
            )


def _recent_use(runs: list[SampleRun], now: int) -> Counter[str]:
    """By person and by account."""
    use: Counter[str] = Counter()
    for run in (run for run in runs if now - 14 * 86400 < run.end <= now):
        name = run.habit.user
        while name:
            use[name] += run.habit.cores * run.seconds
            name = ACCOUNT_OF.get(name) or PARENTS.get(name, "")
    return use


def fairshares(runs: list[SampleRun], now: int) -> dict[str, float]:
    use = _recent_use(runs, now)
    heaviest_first = sorted(ACCOUNT_OF, key=lambda user: (-use[ACCOUNT_OF[user]], -use[user]))
    return {user: rank / len(heaviest_first) for rank, user in enumerate(heaviest_first, 1)}


def sshare(runs: list[SampleRun], now: int) -> Iterator[str]:
    use, shares, above = _recent_use(runs, now), fairshares(runs, now), PARENTS | ACCOUNT_OF
    siblings = Counter(above.values())
    yield "Account|User|RawShares|NormShares|EffectvUsage|FairShare|GrpTRESMins|GrpTRESRaw"
    for name, parent in above.items():
        who = f"{parent}|{name}" if name in shares else f"{name}|"
        limit = f"cpu=60000000|cpu={use[name] // 30}" if name == "physics" else "|"
        yield f"{who}|1|{1 / siblings[parent]}|{use[name] / (use[parent] or 1)}|{shares.get(name, '')}|{limit}"


def queue(runs: list[SampleRun], now: int) -> tuple[list[str], list[str], list[str]]:
    """Return squeue's lines, and sprio's in points and in factors."""
    shares, last = fairshares(runs, now), max(run.number for run in runs)
    waiting = [(run, "Priority") for run in runs if run.start > now]
    for number, (habit, reason) in enumerate(_BLOCKED, last + 1):
        start = now + 5 * 3600 if reason in ("Priority", "BeginTime") else 0
        waiting.append(
            (
                SampleRun(
                    habit, habit.name, now - 5400, 0, "", 0, 0, 0, number=number, start=start
                ),
                reason,
            )
        )
    scored = []
    for run, reason in waiting:
        habit = run.habit
        factors = {
            "age": (now - run.submit) / 86400 / 2,
            "fairshare": shares[habit.user],
            "size": habit.cores / 2048,
        }
        factors |= {"qos": USAGE_FACTORS[habit.qos] / 2, "gpu": habit.gpus / 32}
        scored.append(
            (
                int(sum(factor * _WEIGHTS[name] for name, factor in factors.items())),
                run,
                reason,
                factors,
            )
        )
    squeue = [
        "JOBID|JOBID|USER|ACCOUNT|PARTITION|QOS|REASON|PRIORITY|SUBMIT_TIME|START_TIME|TIME_LIMIT|TRES_ALLOC|DEPENDENCY|NAME"
    ]
    points, normalized, has_leader = [_SPRIO_HEADER], [_SPRIO_HEADER], set()
    for priority, run, reason, factors in sorted(scored, key=lambda entry: -entry[0]):
        habit = run.habit
        if reason == "Priority" and habit.queue not in has_leader:
            reason = "Resources"
            has_leader.add(habit.queue)
        dependency = f"afterok:{last + 1}(unfulfilled)" * (reason == "Dependency")
        squeue.append(
            f"{run.job_id}|{run.number}|{habit.user}|{ACCOUNT_OF[habit.user]}|{habit.queue}|{habit.qos}|{reason}|"
            f"{priority * (reason != 'JobHeldUser')}|{run.submit}|{run.start}|"
            f"{clock(habit.limit_hours * 3600)}|{tres(habit)}|{dependency}|{run.name}"
        )
        if reason not in ("Dependency", "JobHeldUser", "BeginTime"):
            layout = (
                f"{run.number}|{habit.queue}|{priority}|0|{{age}}|0|{{fairshare}}|{{size}}|0|{{qos}}|0|"
                + "gres/gpu={gpu}" * bool(habit.gpus)
            )
            points.append(
                layout.format_map(
                    {name: round(factor * _WEIGHTS[name]) for name, factor in factors.items()}
                )
            )
            normalized.append(layout.format_map(factors))
    return squeue, points, normalized
