"""The directives of a job script, for Slurm, PBS and Grid Engine."""

import re
import shlex

from jobs.sources.pbs import TORQUE
from jobs.sources.records import Scheduler
from reports.advice.engine.history import Request
from reports.advice.syntax.change import Change, Snippet, size_in, whole_mib_each
from reports.display.formatting import clock

_REPLACE = "Replace the matching lines of your script."
_PLAIN_GPU_MODEL = re.compile(r"[\w.-]+")
_PBS_PROCESS_COUNTS = ("mpiprocs", "ompthreads")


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
    options = []
    replaced = []
    if advice.queue:
        options.append(f"--partition={shlex.quote(advice.queue)}")
    if change.new.qos and change.new.qos != change.old.qos:
        options.append(f"--qos={shlex.quote(change.new.qos)}")
    if advice.cores:
        options.append(_slurm_cores(change))
        replaced.append("tasks")
    if advice.gpus:
        options.append(f"--gres={gres_of(change.new)}")
        replaced.append("GPUs")
    if change.memory_to_state:
        options.append(_slurm_memory(change, change.memory_to_state))
        replaced.append("memory")
    if advice.seconds:
        options.append(f"--time={_slurm_time(advice.seconds)}")

    where = _REPLACE
    if replaced:
        where += f" Remove any other option that asks for {' or '.join(replaced)}."
    return Snippet([f"#SBATCH {option}" for option in options], where)


def _slurm_cores(change: Change) -> str:
    cores = change.new.cores or 1
    if not change.advice.nodes:
        tasks = change.layout.tasks
        return f"--ntasks={tasks} --cpus-per-task={cores // tasks}"

    # The nodes that stay keep their tasks. Where srun showed none, a task is one core.
    cores_per_task = 1
    if change.layout.tasks > 1:
        cores_per_task = max((change.old.cores or 1) // change.layout.tasks, 1)
    option = f"--nodes={change.new.nodes} --ntasks={max(cores // cores_per_task, 1)}"
    if cores_per_task > 1:
        option += f" --cpus-per-task={cores_per_task}"
    return option


def _slurm_memory(change: Change, node_memory_bytes: int) -> str:
    new = change.new
    if new.nodes == 1 or change.knows_each_nodes_memory or not new.cores:
        return f"--mem={size_in(node_memory_bytes, 'G', 'M')}"
    # Memory for each core suits any placing of the tasks.
    core_memory_bytes = whole_mib_each(node_memory_bytes * new.nodes, new.cores)
    return f"--mem-per-cpu={size_in(core_memory_bytes, 'G', 'M')}"


def _slurm_time(seconds: int) -> str:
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
    if changes_size and change.request_form:
        lines.append(f"#PBS -l {_pbs_select(change)}")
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


def _pbs_select(change: Change) -> str:
    """Keep the rest of the chunk, such as a node type, unless it described the cores being cut."""
    count, *_ = parts = change.request_form.split(":")
    chunk = dict(part.split("=", 1) for part in parts if "=" in part)
    copies = max(int(count), 1) if count.isdecimal() else 1
    if change.advice.cores:
        copies = change.new.nodes
        chunk = {name: value for name, value in chunk.items() if name not in _PBS_PROCESS_COUNTS}
        chunk["ncpus"] = str(change.advice.cores // copies)
    if change.new.memory_bytes:
        chunk["mem"] = size_in(whole_mib_each(change.new.memory_bytes, copies), "gb", "mb")
    settings = [f"{name}={value}" for name, value in chunk.items()]
    return ":".join([f"select={copies}", *settings])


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
