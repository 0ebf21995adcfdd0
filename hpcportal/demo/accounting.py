"""Sample runs, written as each scheduler's accounting would have them."""

import base64
import gzip
import json
from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from hpcportal.demo.cast import ACCOUNT_OF, PARTITIONS, Habit
from hpcportal.demo.simulation import SampleRun
from jobs.sources.parsing.values import GIB
from reports.display.formatting import clock

GPU_MEMORY_BYTES = 80 * GIB
_HEADER = (
    "JobID|JobIDRaw|User|UID|Account|Partition|QOS|WCKey|State|ExitCode|Priority|Submit|Eligible|Start|End|ElapsedRaw|"
    "TimelimitRaw|ReqCPUS|ReqMem|AllocTRES|NodeList|NNodes|NTasks|TotalCPU|MaxRSS|WorkDir|StdOut|AdminComment|Comment|JobName"
)
_ENDINGS = {
    "FAILED": ("FAILED", "1:0"),
    "SEGFAULT": ("FAILED", "0:11"),
    "NOT_FOUND": ("FAILED", "127:0"),
}
_ENDINGS |= {"CANCELLED": ("CANCELLED by 1000", "0:0"), "OUT_OF_MEMORY": ("OUT_OF_MEMORY", "0:125")}


def tres(habit: Habit) -> str:
    node, gib = PARTITIONS[habit.queue], habit.memory_gib * habit.nodes
    billing = int(
        habit.cores * node.core_weight + gib * node.gib_weight + habit.gpus * node.gpu_weight
    )
    gpus = f"gres/gpu:a100={habit.gpus},gres/gpu={habit.gpus}," * bool(habit.gpus)
    return f"billing={billing},cpu={habit.cores},{gpus}mem={gib}G,node={habit.nodes}"


def node_loads(run: SampleRun) -> dict[str, tuple[float, float]]:
    """Return each node's busy cores and peak bytes."""
    habit = run.habit
    busy = run.cpu_share * habit.cores / habit.nodes, run.memory_share * habit.memory_gib * GIB
    return {
        name: busy if index < habit.nodes - habit.idle_nodes else (0, 2**22)
        for index, name in enumerate(run.node_names)
    }


def gpu_loads(run: SampleRun) -> dict[str, tuple[float, float]]:
    """Return each GPU's percent and peak bytes."""
    busy = 100 * run.gpu_share, run.gpu_share * 0.8 * GPU_MEMORY_BYTES
    return {
        str(index): busy if index < run.habit.gpus - run.habit.idle_gpus else (0, 2**29)
        for index in range(run.habit.gpus)
    }


def _jobstats(run: SampleRun) -> str:
    if run.seconds < 60:
        return "JS1:Short"
    habit, gpus = run.habit, gpu_loads(run)
    on_gpus = {
        "gpu_utilization": {gpu: round(percent, 1) for gpu, (percent, _) in gpus.items()},
        "gpu_used_memory": {gpu: int(peak) for gpu, (_, peak) in gpus.items()},
        "gpu_total_memory": dict.fromkeys(gpus, GPU_MEMORY_BYTES),
    }
    limits = {"cpus": habit.cores // habit.nodes, "total_memory": habit.memory_gib * GIB}
    nodes = {
        name: {
            "total_time": round(cores * run.seconds),
            "used_memory": int(peak),
            **limits,
            **(on_gpus if gpus else {}),
        }
        for name, (cores, peak) in node_loads(run).items()
    }
    return (
        "JS1:" + base64.b64encode(gzip.compress(json.dumps({"nodes": nodes}).encode(), 1)).decode()
    )


def sacct(runs: list[SampleRun], now: int) -> Iterator[str]:
    yield _HEADER
    for run in (run for run in runs if run.start <= now):
        habit, has_ended = run.habit, run.end <= now
        state, exit_code = (
            _ENDINGS.get(run.fate, (run.fate, "0:0")) if has_ended else ("RUNNING", "0:0")
        )
        times = f"{run.start}|{run.end if has_ended else 'Unknown'}|{min(run.end, now) - run.start}"
        loads, account = node_loads(run).values(), ACCOUNT_OF[habit.user]
        cpu = clock(sum(cores for cores, _ in loads) * run.seconds * has_ended)
        wckey = f"{account}-grant-{len(habit.name) % 2 + 1}" if habit.cores > 4 else "*"
        place = f"{','.join(run.node_names)}|{habit.nodes}"
        yield (
            f"{run.job_id}|{run.number}|{habit.user}|1000|{account}|{habit.queue}|{habit.qos}|{wckey}|{state}|{exit_code}|"
            f"{2000 + run.number * 7919 % 7000}|{run.submit}|{run.submit}|{times}|"
            f"{round(habit.limit_hours * 60)}|{habit.cores}|"
            f"{habit.memory_gib * habit.nodes}G|{tres(habit)}|{place}||{cpu}||/scratch/{habit.user}|slurm-%j.out|"
            f"{_jobstats(run) if has_ended else ''}|{habit.comment.replace('#', str(run.number))}|{run.name}"
        )
        step, name = ("0", "solver") if habit.nodes > 1 else ("batch", "batch")
        step_state = (
            "CANCELLED" if state in ("TIMEOUT", "PREEMPTED", "REQUEUED") else state.split()[0]
        )
        tasks = habit.cores if habit.nodes > 1 else 1
        peak = int(sum(peak for _, peak in loads) / tasks) if has_ended and run.seconds > 30 else ""
        yield (
            f"{run.job_id}.{step}||||||||{step_state}|{exit_code}||||{times}||"
            f"|||{place}|{tasks}|{cpu}|{peak}|||||{name}"
        )


def pbs_log(runs: list[SampleRun], now: int, zone: ZoneInfo) -> Iterator[str]:
    statuses = {"COMPLETED": 0, "TIMEOUT": -29, "OUT_OF_MEMORY": -27, "CANCELLED": 271}
    for run in (run for run in runs if run.end <= now):
        habit = run.habit
        yield (
            f"{datetime.fromtimestamp(run.end, zone):%m/%d/%Y %H:%M:%S};E;{run.number}.birch;user={habit.user} "
            f"project={ACCOUNT_OF[habit.user]} jobname={run.name} queue=normal-exec "
            f"ctime={run.submit} etime={run.submit} "
            f"start={run.start} exec_host={run.node_names[0]}/0*{habit.cores} Resource_List.ncpus={habit.cores} "
            f"Resource_List.mem={habit.memory_gib}gb "
            f"Resource_List.walltime={clock(habit.limit_hours * 3600)} end={run.end} "
            f"Exit_status={statuses.get(run.fate, 1)} "
            f"resources_used.cput={clock(run.cpu_share * habit.cores * run.seconds)} "
            f"resources_used.mem={int(run.memory_share * habit.memory_gib * 2**20)}kb "
            f"resources_used.walltime={clock(run.seconds)} run_count=1"
        )


def grid_engine_log(runs: list[SampleRun], now: int) -> Iterator[str]:
    endings = {
        "COMPLETED": "0:0",
        "TIMEOUT": "37:137",
        "OUT_OF_MEMORY": "37:137",
        "CANCELLED": "100:137",
    }
    for run in (run for run in runs if run.end <= now):
        habit, account = run.habit, ACCOUNT_OF[run.habit.user]
        queue, nice = ("short.q", 10) if habit.limit_hours <= 3 else ("long.q", 0)
        request = (
            f"-l h_rt={int(habit.limit_hours * 3600)},h_vmem={habit.memory_gib * 1024 // habit.cores}M "
            f"-pe smp {habit.cores}"
        )
        yield (
            f"{queue}:{run.node_names[0]}:{account}:{habit.user}:{run.name}:{run.number}:sge:{nice}:{run.submit}:{run.start}:"
            f"{run.end}:{endings.get(run.fate, '0:1')}:{run.seconds}{':0' * 17}:"
            f"{account}:defaultdepartment:smp:{habit.cores}:0:"
            f"{run.cpu_share * habit.cores * run.seconds:.1f}:0:0:{request}:0:NONE:"
            f"{int(run.memory_share * habit.memory_gib * GIB)}:0:0"
        )
