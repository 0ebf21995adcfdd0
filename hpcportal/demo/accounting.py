"""Sample runs as sacct would list them, with a Jobstats summary for each."""

import base64
import gzip
import json

from hpcportal.demo.cast import ACCOUNT_OF, Fate
from hpcportal.demo.listings import Row, table, tres_of
from hpcportal.demo.simulation import GPU_MEMORY_BYTES, SampleRun
from jobs.sources.parsing.text import TextFile
from jobs.units import GIB, MIB
from reports.display.formatting import clock

_STATES = {
    Fate.SEGFAULT: "FAILED",
    Fate.NOT_FOUND: "FAILED",
    Fate.CANCELLED: "CANCELLED by 1000",
}
_EXIT_CODES = {
    Fate.FAILED: "1:0",
    Fate.SEGFAULT: "0:11",
    Fate.NOT_FOUND: "127:0",
    Fate.OUT_OF_MEMORY: "0:125",
}
_FATES_THAT_CANCEL_STEPS = (Fate.TIMEOUT, Fate.PREEMPTED, Fate.REQUEUED, Fate.CANCELLED)
_SAMPLE_SECONDS = 30
_WRITTEN_FOR_EACH_BYTE_READ = 0.6


def sacct(runs: list[SampleRun], now: int) -> TextFile:
    rows = []
    for run in runs:
        if run.start <= now:
            progress = _progress(run, now)
            rows.append(_job(run, progress, has_ended=run.end <= now))
            rows.append(_step(run, progress, has_ended=run.end <= now))
    return table(rows)


def _progress(run: SampleRun, now: int) -> Row:
    """Return the columns that a job shares with its step."""
    running = {
        "State": "RUNNING",
        "ExitCode": "0:0",
        "Start": run.start,
        "End": "Unknown",
        "ElapsedRaw": now - run.start,
        "NodeList": ",".join(run.node_names),
        "NNodes": run.habit.nodes,
        "TotalCPU": clock(0),
    }
    if run.end > now:
        return running
    return running | {
        "State": _STATES.get(run.fate, run.fate),
        "ExitCode": _EXIT_CODES.get(run.fate, "0:0"),
        "End": run.end,
        "ElapsedRaw": run.seconds,
        "TotalCPU": clock(run.cpu_seconds),
    }


def _job(run: SampleRun, progress: Row, has_ended: bool) -> Row:
    habit = run.habit
    account = ACCOUNT_OF[habit.user]
    node_joules = habit.partition.node_watts * run.seconds
    grant = len(habit.name) % 2 + 1
    return {
        "JobID": run.job_id,
        "JobIDRaw": run.number,
        "User": habit.user,
        "UID": 1000,
        "Account": account,
        "Partition": habit.queue,
        "QOS": habit.qos,
        "WCKey": f"{account}-grant-{grant}" if habit.cores > 4 else "*",
        "Priority": 2000 + run.number * 7919 % 7000,
        "Submit": run.submit,
        "Eligible": run.submit,
        **progress,
        "TimelimitRaw": round(habit.limit_hours * 60),
        "ReqCPUS": habit.cores,
        "ReqMem": f"{habit.node_memory_gib * habit.nodes}G",
        "AllocTRES": tres_of(habit),
        "NTasks": "",
        "MaxRSS": "",
        "TRESUsageInTot": "",
        "TRESUsageOutTot": "",
        # Like Slurm, give each job the whole of its nodes' meters.
        "ConsumedEnergyRaw": node_joules * habit.nodes if has_ended else 0,
        "WorkDir": run.work_dir,
        "StdOut": _log_of(run),
        "AdminComment": _jobstats_summary(run) if has_ended else "",
        "Comment": run.comment,
        "JobName": run.name,
    }


def _log_of(run: SampleRun) -> str:
    if run.comment:
        return f".snakemake/slurm_logs/rule_{run.habit.name}/%j.log"
    if run.name.startswith(("nf-", "cromwell_")):
        return ""
    return "slurm-%j.out"


def _step(run: SampleRun, progress: Row, has_ended: bool) -> Row:
    step = {**progress, "JobID": f"{run.job_id}.batch", "JobName": "batch"}
    tasks = 1
    if run.habit.nodes > 1:
        step |= {"JobID": f"{run.job_id}.0", "JobName": "solver"}
        tasks = run.habit.cores
    step["NTasks"] = tasks
    if has_ended and run.fate in _FATES_THAT_CANCEL_STEPS:
        step["State"] = "CANCELLED"
    if has_ended and run.seconds > _SAMPLE_SECONDS:
        step["MaxRSS"] = run.peak_bytes // tasks
        read_bytes = round(run.habit.read_mib_per_second * MIB * run.seconds)
        step["TRESUsageInTot"] = f"fs/disk={read_bytes}"
        step["TRESUsageOutTot"] = f"fs/disk={round(read_bytes * _WRITTEN_FOR_EACH_BYTE_READ)}"
    return step


def _jobstats_summary(run: SampleRun) -> str:
    if run.seconds < 2 * _SAMPLE_SECONDS:
        return "JS1:Short"
    nodes = {}
    for name, load in run.node_loads.items():
        nodes[name] = {
            "total_time": round(load.busy * run.seconds),
            "used_memory": int(load.peak_bytes),
            "cpus": run.habit.cores // run.habit.nodes,
            "total_memory": run.habit.node_memory_gib * GIB,
            **_jobstats_gpus(run),
        }
    packed = gzip.compress(json.dumps({"nodes": nodes}).encode(), compresslevel=1)
    return "JS1:" + base64.b64encode(packed).decode()


def _jobstats_gpus(run: SampleRun) -> Row:
    gpus = run.gpu_loads
    if not gpus:
        return {}
    return {
        "gpu_utilization": {gpu: round(load.busy, 1) for gpu, load in gpus.items()},
        "gpu_used_memory": {gpu: int(load.peak_bytes) for gpu, load in gpus.items()},
        "gpu_total_memory": dict.fromkeys(gpus, GPU_MEMORY_BYTES),
    }
