"""A suggestion as lines to paste, in the syntax of the scheduler or the pipeline tool."""

import math
from dataclasses import dataclass

from jobs.figures.efficiency import FigureSource
from jobs.figures.workload import NEXTFLOW, SNAKEMAKE
from jobs.models import Job
from jobs.sources.parsing.values import GIB, MIB
from jobs.sources.pbs import TORQUE
from jobs.sources.records import Scheduler
from jobs.sources.slurm.runs import stored_steps
from reports.advice.sizing import Suggestion
from reports.display.formatting import clock


@dataclass(frozen=True)
class Snippet:
    lines: list[str]
    where: str


def snippet(job: Job, change: Suggestion) -> Snippet | None:
    if not change:
        return None
    if job.workload.startswith(NEXTFLOW):
        return Snippet(
            _nextflow(job.workload.removeprefix(NEXTFLOW), change), "Add this to nextflow.config."
        )
    if job.workload.startswith(SNAKEMAKE):
        return Snippet(
            _snakemake(job.workload.removeprefix(SNAKEMAKE), change),
            "Add this to your profile's config.yaml.",
        )
    where = "Replace the matching lines of your script."
    if job.cluster.scheduler == Scheduler.PBS:
        return Snippet([f"#PBS -l {request}" for request in _pbs(job, change)], where)
    if job.cluster.scheduler == Scheduler.GRID_ENGINE:
        return Snippet(
            [f"#$ {option}" for option in _grid_engine(job, change)],
            where + " Keep your own -pe name." * bool(change.cores),
        )
    others = [
        kind
        for kind, is_changed in (("memory", change.node_memory_bytes), ("GPUs", change.gpus))
        if is_changed
    ]
    where += f" Remove any other option that asks for {' or '.join(others)}." * bool(others)
    return Snippet([f"#SBATCH {option}" for option in _slurm(job, change)], where)


def _size(byte_count: float, gib: str, mib: str) -> str:
    return (
        f"{int(byte_count // GIB)}{gib}"
        if byte_count % GIB == 0
        else f"{math.ceil(byte_count / MIB)}{mib}"
    )


def _slurm(job: Job, change: Suggestion) -> list[str]:
    options = []
    if change.nodes:
        tasks = _tasks(job, change)
        cores_each = (change.cores or 1) // tasks
        options.append(
            f"--nodes={change.nodes} --ntasks={tasks}"
            + f" --cpus-per-task={cores_each}" * (cores_each > 1)
        )
    elif change.cores:
        options.append(f"--ntasks=1 --cpus-per-task={change.cores}")
    if change.gpus:
        model = (
            f"{job.gpu_type}:"
            if job.gpu_type.replace("_", "").replace(".", "").replace("-", "").isalnum()
            else ""
        )
        options.append(f"--gres=gpu:{model}{change.gpus // (change.nodes or 1)}")
    if (
        change.node_memory_bytes
        and (job.nodes or 1) > 1
        and job.memory_source == FigureSource.ACCOUNTING
    ):
        # Accounting knows the largest task but not how tasks were placed, and memory per core suits any placing.
        options.append(
            f"--mem-per-cpu={_size(change.node_memory_bytes * (job.nodes or 1) / (job.cores or 1), 'G', 'M')}"
        )
    elif change.node_memory_bytes:
        options.append(f"--mem={_size(change.node_memory_bytes, 'G', 'M')}")
    if change.seconds:
        days, rest = divmod(change.seconds, 86400)
        options.append(f"--time={f'{days}-' if days else ''}{clock(rest)}")
    return options


def _tasks(job: Job, change: Suggestion) -> int:
    """Keep the cores of each task as they were, where the steps show how many tasks there were."""
    tasks = max(
        (
            step.tasks or 0
            for step in stored_steps(job.steps_json)
            if step.id.isdigit() and step.nodes == job.nodes
        ),
        default=0,
    )
    cores = change.cores or 1
    return max(tasks * cores // job.cores, 1) if tasks and job.cores else cores


def _pbs(job: Job, change: Suggestion) -> list[str]:
    nodes, walltime = (
        job.nodes or 1,
        [f"walltime={clock(change.seconds)}"] if change.seconds else [],
    )
    memory = (change.node_memory_bytes or 0) * nodes
    if "+" in job.request_form or not (change.cores or memory):
        return walltime  # nothing says how memory was shared between unlike chunks
    if job.request_form:
        # Keep the rest of the chunk, such as mpiprocs, unless it described the cores that are being cut.
        parts = job.request_form.split(":")
        copies = 1 if change.cores or not parts[0].isdecimal() else int(parts[0]) or 1
        chunk = dict(part.split("=", 1) for part in parts if "=" in part)
        if change.cores:
            chunk = {
                key: value for key, value in chunk.items() if key not in ("mpiprocs", "ompthreads")
            }
            chunk["ncpus"] = str(change.cores)
        if memory:
            chunk["mem"] = _size(memory / copies, "gb", "mb")
        return [":".join([f"select={copies}", *map("=".join, chunk.items())]), *walltime]
    cores = (
        f"nodes=1:ppn={change.cores}"
        if job.cluster.pbs_dialect == TORQUE
        else f"ncpus={change.cores}"
    )
    return (
        [cores] * bool(change.cores)
        + [f"mem={_size(memory, 'gb', 'mb')}"] * bool(memory)
        + walltime
    )


def _grid_engine(job: Job, change: Suggestion) -> list[str]:
    cluster = job.cluster
    options = [f"-pe smp {change.cores}"] if change.cores else []
    if change.node_memory_bytes:
        slots = 1 if cluster.memory_is_per_job else change.cores or job.cores or 1
        resource = job.request_form or cluster.read_options.memory_resources[0]
        options.append(f"-l {resource}={_size(change.node_memory_bytes / slots, 'G', 'M')}")
    return options + ([f"-l h_rt={clock(change.seconds)}"] if change.seconds else [])


def _nextflow(process: str, change: Suggestion) -> list[str]:
    settings = {
        "cpus": change.cores,
        "accelerator": change.gpus,
        "memory": change.node_memory_bytes and _size(change.node_memory_bytes, ".GB", ".MB"),
        "time": change.seconds
        and (
            f"{change.seconds // 60}.min"
            if change.seconds % 3600
            else f"{change.seconds // 3600}.h"
        ),
    }
    # A job's name has underscores where the process has colons, and withName takes a pattern.
    body = [f"        {name} = {value}" for name, value in settings.items() if value]
    return ["process {", f"    withName: '{process.replace('_', '[_:]')}' {{", *body, "    }", "}"]


def _snakemake(rule: str, change: Suggestion) -> list[str]:
    resources = {
        "gpu": change.gpus,
        "mem_mb": change.node_memory_bytes and math.ceil(change.node_memory_bytes / MIB),
        "runtime": change.seconds and change.seconds // 60,
    }
    body = [f"    {name}: {value}" for name, value in resources.items() if value]
    threads = ["set-threads:", f"  {rule}: {change.cores}"] if change.cores else []
    return threads + (["set-resources:", f"  {rule}:", *body] if body else [])
