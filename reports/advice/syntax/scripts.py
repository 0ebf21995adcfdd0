"""The directives of a job script, for Slurm, PBS and Grid Engine."""

import math
import re
import shlex
from dataclasses import replace

from jobs.sources.pbs import TORQUE
from jobs.sources.records import Scheduler
from jobs.sources.slurm.submit_line import OPTIONS_OF_A_REQUEST
from reports.advice.engine.history import Request
from reports.advice.engine.layout import CoreForm
from reports.advice.syntax.change import Change, Snippet, size_in, whole_mib_each
from reports.display.formatting import clock

_REPLACE = "Replace the matching lines of your script."
_OWN_COUNTS = (
    " If the script tells the program how many threads or ranks to start, change that too."
)
_PLAIN_GPU_MODEL = re.compile(r"[\w.-]+")


def script_lines(change: Change) -> Snippet:
    if change.cluster.scheduler == Scheduler.PBS:
        return _pbs(change)
    if change.cluster.scheduler == Scheduler.GRID_ENGINE:
        return _grid_engine(change)
    return _slurm(change)


def gres_of(request: Request) -> str:
    gpus_per_node = request.gpus // request.nodes
    if _PLAIN_GPU_MODEL.fullmatch(request.gpu_type):
        return f"gpu:{request.gpu_type}:{gpus_per_node}"
    return f"gpu:{gpus_per_node}"


def _slurm(change: Change) -> Snippet:
    advice = change.advice
    lines = []
    replaced = []
    if advice.queue:
        lines.append(f"#SBATCH --partition={shlex.quote(advice.queue)}")
    if change.new.qos and change.new.qos != change.old.qos:
        lines.append(f"#SBATCH --qos={shlex.quote(change.new.qos)}")
    if change.drops_exclusive:
        lines.append("# Remove --exclusive, which takes the whole node.")
    if advice.cores:
        lines += _slurm_cores(change)
    if advice.cores and change.core_form is CoreForm.THREADS:
        replaced.append("tasks")
    if advice.gpus == 0:
        lines.append("# Remove the option that asks for GPUs.")
    if advice.gpus == 0 and not advice.queue:
        lines.append("# If this queue is only for GPU jobs, use another.")
    if change.changes_gpus and change.new.gpus:
        lines.append(f"#SBATCH {_slurm_gpus(change)}")
        replaced.append("GPUs")
    if change.memory_to_state:
        lines.append(f"#SBATCH {_slurm_memory(change, change.memory_to_state)}")
        replaced.append("memory")
    if advice.seconds:
        lines.append(f"#SBATCH --time={slurm_time(advice.seconds)}")

    where = _REPLACE
    if replaced:
        where += f" Remove any other option that asks for {' or '.join(replaced)}."
    if change.forms & OPTIONS_OF_A_REQUEST or change.drops_exclusive:
        where += " An option on the command line overrides the script, so change it there too."
    if advice.cores and not change.drops_exclusive:
        where += _OWN_COUNTS
    return Snippet(lines, where)


def _slurm_cores(change: Change) -> list[str]:
    layout = change.layout
    cores = (change.new.cores or 1) // layout.threads_per_requested_core
    if change.advice.nodes:
        return [f"#SBATCH {_slurm_nodes(change, cores)}"]
    if change.new.gpus and change.core_form is not CoreForm.THREADS:
        return [
            "# Remove --cpus-per-task, if the script sets it.",
            f"#SBATCH --cpus-per-gpu={cores // change.new.gpus}",
        ]
    if change.core_form is CoreForm.THREADS:
        return [f"#SBATCH --ntasks={layout.tasks} --cpus-per-task={cores // layout.tasks}"]
    if change.core_form is CoreForm.UNKNOWN:
        return [
            "# If the script sets --cpus-per-task (threads):",
            f"#SBATCH --cpus-per-task={cores}",
            "# If it sets --ntasks (MPI, mpirun), use this instead:",
            f"##SBATCH --ntasks {cores}",
        ]
    if "ntasks-per-node" in change.forms and cores % change.new.nodes == 0:
        return [f"#SBATCH --ntasks-per-node={cores // change.new.nodes}"]
    return [f"#SBATCH --ntasks={cores}"]


def _slurm_nodes(change: Change, cores: int) -> str:
    """Each node keeps its tasks. Where nothing shows them, a task is one core."""
    layout = change.layout
    cores_per_task = 1
    if layout.tasks > 1:
        old_cores = (change.old.cores or 1) // layout.threads_per_requested_core
        cores_per_task = max(old_cores // layout.tasks, 1)
    option = f"--nodes={change.new.nodes} --ntasks={max(cores // cores_per_task, 1)}"
    if cores_per_task > 1:
        option += f" --cpus-per-task={cores_per_task}"
    return option


def _slurm_gpus(change: Change) -> str:
    new = change.new
    gres = gres_of(new)
    if "gpus-per-node" in change.forms:
        return f"--gpus-per-node={gres.removeprefix('gpu:')}"
    if "gpus" in change.forms:
        in_all = gres_of(replace(new, nodes=1))
        return f"--gpus={in_all.removeprefix('gpu:')}"
    return f"--gres={gres}"


def _slurm_memory(change: Change, node_memory_bytes: int) -> str:
    if core_memory_bytes := change.memory_for_each_core_bytes:
        return f"--mem-per-cpu={size_in(core_memory_bytes, 'G', 'M')}"
    if "mem-per-gpu" in change.forms and change.new.gpus:
        gpu_memory_bytes = whole_mib_each(node_memory_bytes * change.new.nodes, change.new.gpus)
        return f"--mem-per-gpu={size_in(gpu_memory_bytes, 'G', 'M')}"
    return f"--mem={size_in(node_memory_bytes, 'G', 'M')}"


def slurm_time(seconds: int) -> str:
    days, rest_seconds = divmod(seconds, 86400)
    if days:
        return f"{days}-{clock(rest_seconds)}"
    return clock(rest_seconds)


def _pbs(change: Change) -> Snippet:
    advice = change.advice
    lines = []
    where = _REPLACE
    if advice.queue:
        lines.append(f"#PBS -q {shlex.quote(advice.queue)}")
    changes_size = advice.cores or advice.memory_bytes
    if change.request_form and (changes_size or advice.gpus is not None):
        lines.append(f"#PBS -l {pbs_select(change)}")
        where += (
            " Remove any other line that sets select, nodes, ncpus or mem,"
            " as PBS refuses a mix of them."
        )
    elif changes_size:
        lines.extend(f"#PBS -l {resource}" for resource in _pbs_resources(change))
        where += _old_pbs_lines_to_remove(change)
    if advice.seconds:
        lines.append(f"#PBS -l walltime={clock(advice.seconds)}")
    return Snippet(lines, where)


def pbs_select(change: Change) -> str:
    """Keep the rest of the chunk, such as a node type, and its ranks apart from its threads."""
    count, *_ = parts = change.request_form.split(":")
    chunk = dict(part.split("=", 1) for part in parts if "=" in part)
    copies = max(int(count), 1) if count.isdecimal() else 1
    cores = change.advice.cores
    if change.advice.nodes:
        copies = max(copies * change.new.nodes // change.old.nodes, 1)
    elif cores and chunk.get("ncpus", "1") == "1":
        copies = cores
    elif cores:
        copies = math.gcd(copies, cores)
        chunk |= _pbs_counts(change, chunk, chunk_cores=cores // copies)
    if change.advice.gpus is not None and "ngpus" in chunk:
        chunk["ngpus"] = str(math.ceil(change.new.gpus / copies))
    if change.new.memory_bytes:
        chunk["mem"] = size_in(whole_mib_each(change.new.memory_bytes, copies), "gb", "mb")
    settings = [f"{name}={value}" for name, value in chunk.items()]
    return ":".join([f"select={copies}", *settings])


def _pbs_counts(change: Change, chunk: dict[str, str], chunk_cores: int) -> dict[str, str]:
    counts = {"ncpus": chunk_cores}
    if change.core_form is CoreForm.TASKS:
        counts["mpiprocs"] = chunk_cores
    elif "ompthreads" in chunk:
        counts["ompthreads"] = (change.new.cores or 1) // change.layout.tasks
    return {name: str(count) for name, count in counts.items()}


def _pbs_resources(change: Change) -> list[str]:
    new = change.new
    cores = change.advice.cores
    resources = []
    if cores and change.cluster.pbs_dialect == TORQUE:
        resources.append(f"nodes={new.nodes}:ppn={cores // new.nodes}")
    elif cores:
        resources.append(f"ncpus={cores}")
    if new.memory_bytes:
        resources.append(f"mem={size_in(new.memory_bytes, 'gb', 'mb')}")
    return resources


def _old_pbs_lines_to_remove(change: Change) -> str:
    if change.advice.cores:
        return " Remove any other line that sets select, nodes, procs, ncpus, mem or pmem."
    return " Remove any other line that sets mem or pmem."


def _grid_engine(change: Change) -> Snippet:
    advice = change.advice
    cluster = change.cluster
    options = []
    where = _REPLACE
    if advice.queue:
        options.append(f"-q {shlex.quote(advice.queue)}")
    if advice.cores:
        options.append(f"-pe smp {advice.cores}")
        where += " Keep your own -pe name."
    if change.memory_to_state and change.new.memory_bytes:
        slots = 1 if cluster.memory_is_per_job else change.new.cores or 1
        resource = change.request_form or cluster.read_options.memory_resources[0]
        slot_memory_bytes = whole_mib_each(change.new.memory_bytes, slots)
        options.append(f"-l {resource}={size_in(slot_memory_bytes, 'G', 'M')}")
    if advice.seconds:
        options.append(f"-l h_rt={clock(advice.seconds)}")
    return Snippet([f"#$ {option}" for option in options], where)
