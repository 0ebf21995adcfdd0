"""The request in a script's #SBATCH lines."""

import math
import re
from collections.abc import Iterator

from jobs.sources.slurm import hostlist
from jobs.sources.slurm.sbatch_options import LEFT_OUT, read_options
from jobs.units import MIB
from reports.cost import requests
from reports.cost.requests import JobRequest
from reports.cost.scripts import pbs
from reports.cost.scripts.directives import PBS, SBATCH, prefix_of, read_directives
from reports.errors import BadRequestError

_Values = dict[str, str]

MAX_WORDS = 2000
MAX_OPTION_CHARACTERS = 20_000
_MEMORY_OPTIONS = ("mem", "mem-per-cpu", "mem-per-gpu")
_NO_TIME_LIMIT = ("0", "-1", "infinite", "unlimited")
# 3 and 3:00 are three minutes, while 1-3 is a day and three hours.
_TIME_SPELLINGS = (
    r"(?P<minutes>\d{1,9})(?::(?P<seconds>\d{1,9}))?",
    r"(?P<hours>\d{1,9}):(?P<minutes>\d{1,9}):(?P<seconds>\d{1,9})",
    r"(?P<days>\d{1,5})-(?P<hours>\d{1,9})(?::(?P<minutes>\d{1,9})(?::(?P<seconds>\d{1,9}))?)?",
)
_GRES_PREFIX = re.compile(r"^gres[:/]")


def read(lines: list[str]) -> JobRequest:
    directives = read_directives(lines, SBATCH, also_read=PBS)
    _refuse_what_cannot_be_priced(directives.words)
    options = read_options(directives.words)
    request = JobRequest(
        remarks=directives.remarks + options.remarks,
        problems=directives.problems + options.problems,
    )
    values = options.values
    if "ignore-pbs" not in values and PBS in map(prefix_of, lines):
        values = _from_pbs_lines(lines, values, request) | values
    values |= _from_tres_per_task(values.get("tres-per-task", ""), request)

    request.name = values.get("job-name", "")
    request.work_dir = values.get("chdir", "")
    _read_queue_and_time(values, request)
    _read_nodes(values, request)
    _read_tasks(values, request)
    _read_sockets_and_threads(values, request)
    _read_memory(values, request)
    _read_gpus(values, request)
    request.problems += _contradictions(request)
    for name in values:
        if name in LEFT_OUT:
            request.leave_out(f"--{name}")
    return request


def _refuse_what_cannot_be_priced(words: list[str]) -> None:
    if sum(map(len, words)) > MAX_OPTION_CHARACTERS or len(words) > MAX_WORDS:
        raise BadRequestError(
            "script",
            f"its #SBATCH lines have more than {MAX_WORDS:,} words "
            f"or {MAX_OPTION_CHARACTERS:,} characters",
        )
    if "hetjob" in words or "packjob" in words:
        raise BadRequestError(
            "script", "this is a heterogeneous job; price each component on its own"
        )


def _amount(values: _Values, name: str) -> int | None:
    if name not in values:
        return None
    return requests.amount(f"--{name}", values[name])


def _from_pbs_lines(lines: list[str], own: _Values, request: JobRequest) -> _Values:
    """sbatch reads #PBS lines too, as options that the #SBATCH lines override."""
    pbs_request = pbs.read([line if prefix_of(line) != SBATCH else "" for line in lines])
    options: dict[str, object] = {
        "job-name": pbs_request.name,
        "partition": pbs_request.queue,
        "account": pbs_request.account,
        "nodes": pbs_request.tasks,
        "ntasks": pbs_request.cores,
    }
    if pbs_request.seconds:
        options["time"] = f"0:{pbs_request.seconds}"
    if pbs_request.array_tasks > 1:
        options["array"] = f"1-{pbs_request.array_tasks}"
    if pbs_request.gpus:
        options["gpus"] = pbs_request.gpus
    if pbs_request.memory_bytes and not own.keys() & _MEMORY_OPTIONS:
        options["mem"] = pbs_request.memory_bytes // MIB
    request.remarks += ["sbatch reads #PBS lines too, so they are counted.", *pbs_request.remarks]
    return {name: str(value) for name, value in options.items() if value}


def _from_tres_per_task(text: str, request: JobRequest) -> _Values:
    """Spell --tres-per-task=cpu=4,gres/gpu:a100=1 as the two options that it stands for."""
    values = {}
    for entry in filter(None, text.split(",")):
        resource, _, count = _GRES_PREFIX.sub("", entry).replace("=", ":").partition(":")
        if resource in ("cpu", "gpu"):
            values[f"{resource}s-per-task"] = count
        else:
            request.leave_out(f"--tres-per-task={entry}")
    return values


def _read_queue_and_time(values: _Values, request: JobRequest) -> None:
    request.queue, *request.other_queues = values.get("partition", "").split(",")
    if request.other_queues:
        request.remarks.append("It may run in any queue that it names. This is for the first.")
    request.qos = values.get("qos", "").partition(",")[0].lower()
    request.account = values.get("account", "").lower()
    if "array" in values:
        request.array_tasks = requests.array_tasks("--array", values["array"])
    if values.get("time", "0").lower() not in _NO_TIME_LIMIT:
        request.seconds = _seconds(values["time"])


def _seconds(text: str) -> int:
    for spelling in _TIME_SPELLINGS:
        match = re.fullmatch(spelling, text, re.ASCII)
        if match:
            whole_minutes = math.ceil(requests.seconds_in(match) / 60)
            return requests.checked_seconds("--time", whole_minutes * 60)
    raise BadRequestError("--time", f"{text[:40]!r} is not a time such as 30, 2:30:00 or 1-12")


def _read_nodes(values: _Values, request: JobRequest) -> None:
    if "nodes" in values:
        # Besides a number, it takes a range such as 2-4 or 2-8:2, or a list such as 2,4,8.
        counts = re.split(r"[-,]", values["nodes"].partition(":")[0])
        sizes = [requests.amount("--nodes", count) for count in counts]
        request.nodes = min(sizes)
        if max(sizes) > min(sizes) and "use-min-nodes" not in values:
            request.most_nodes = max(sizes)
    node_list = values.get("nodelist", "")
    if "/" in node_list:
        request.leave_out("The file of nodes")
    else:
        request.named_nodes = len(set(hostlist.expand(node_list)))
    # With a value, such as --exclusive=user, the job keeps others away but is given no more.
    request.whole_nodes = values.get("exclusive") in ("", "topo")


def _read_tasks(values: _Values, request: JobRequest) -> None:
    request.tasks = _amount(values, "ntasks")
    request.tasks_per_node = _amount(values, "ntasks-per-node") or _amount(values, "tasks-per-node")
    request.tasks_per_gpu = _amount(values, "ntasks-per-gpu")
    request.cores_per_task = _amount(values, "cpus-per-task")
    request.cores_per_gpu = _amount(values, "cpus-per-gpu")
    request.fewest_cores_per_node = _amount(values, "mincpus")


def _read_sockets_and_threads(values: _Values, request: JobRequest) -> None:
    """Read -B SOCKETS:CORES:THREADS, the three options that it stands for, and --hint."""
    names = ("sockets-per-node", "cores-per-socket", "threads-per-core")
    parts = values.get("extra-node-info", "").split(":")
    layout = {name: part for name, part in zip(names, parts, strict=False) if part.isdigit()}
    layout |= {name: values[name] for name in names if name in values}

    hint = values.get("hint", "")
    if hint in ("nomultithread", "compute_bound") or _amount(layout, "threads-per-core") == 1:
        request.one_thread_per_core = True
    elif hint not in ("", "multithread"):
        request.leave_out(f"--hint={hint}")

    # With no count of tasks, sbatch starts one on each thread that the layout describes.
    sets_tasks = "extra-node-info" in values or ("nodes" in values and not request.most_nodes)
    if layout and sets_tasks and not request.tasks and not request.tasks_per_node:
        request.tasks_per_node = math.prod(_amount(layout, name) or 1 for name in names)


def _read_memory(values: _Values, request: JobRequest) -> None:
    given = [name for name in values if name in _MEMORY_OPTIONS]
    if not given:
        return
    name = given[-1]
    if len(given) > 1:
        request.problems.append(
            f"sbatch takes only one of --{' and --'.join(given)}. This is for --{name}."
        )
    size = requests.memory_bytes(f"--{name}", values[name], bare_unit="M")
    whole_mib = math.ceil(size / MIB)
    if "." in values[name]:
        request.problems.append(f"sbatch takes no fraction in --{name}. Write {whole_mib}M.")
    if size == 0:
        request.all_node_memory = True
    elif name == "mem":
        request.memory_per_node_bytes = whole_mib * MIB
    elif name == "mem-per-cpu":
        request.memory_per_core_bytes = whole_mib * MIB
    else:
        request.memory_per_gpu_bytes = whole_mib * MIB


def _read_gpus(values: _Values, request: JobRequest) -> None:
    in_gres = []
    for entry in filter(None, values.get("gres", "").split(",")):
        resource, _, gpus = _GRES_PREFIX.sub("", entry).replace("=", ":").partition(":")
        if resource == "gpu":
            in_gres.append(gpus or "1")
        elif resource != "none":
            request.leave_out(f"--gres={entry}")
    request.gpus = _gpus(values.get("gpus", ""), request)
    request.gpus_per_node = _gpus(values.get("gpus-per-node") or ",".join(in_gres), request)
    request.gpus_per_task = _gpus(values.get("gpus-per-task", ""), request)


def _gpus(text: str, request: JobRequest) -> int | None:
    """Add up a list such as 2, a100, a100:2 or a100:1,v100:1, and note the model that it names."""
    total = 0
    for entry in filter(None, text.split(",")):
        model, _, count = entry.rpartition(":")
        if not model and entry[0].isalpha():
            model = entry
            count = "1"
        total += requests.amount("--gpus", count, at_least=0)
        request.gpu_type = request.gpu_type or model
        if model and model != request.gpu_type:
            request.remarks.append(f"Every GPU is priced as a {request.gpu_type[:40]}.")
    return total or None


def _contradictions(request: JobRequest) -> Iterator[str]:
    if request.cores_per_task and request.cores_per_gpu:
        yield "sbatch takes --cpus-per-task or --cpus-per-gpu, not both."
    if request.tasks_per_node and request.tasks_per_gpu:
        yield "sbatch takes --ntasks-per-node or --ntasks-per-gpu, not both."
    if request.gpus and request.nodes and request.gpus < request.nodes:
        yield "Every node needs a GPU, and --gpus is less than --nodes."
    if request.tasks:
        yield from _contradictions_of_tasks(request, request.tasks)


def _contradictions_of_tasks(request: JobRequest, tasks: int) -> Iterator[str]:
    most_nodes = request.most_nodes or request.nodes
    if most_nodes and request.tasks_per_node and tasks > most_nodes * request.tasks_per_node:
        yield "--ntasks is more than --nodes times --ntasks-per-node."
    if request.gpus and request.gpus_per_task and request.gpus != tasks * request.gpus_per_task:
        yield "--gpus must equal --ntasks times --gpus-per-task."
    if request.tasks_per_gpu and not request.gpus and tasks % request.tasks_per_gpu:
        yield "--ntasks must be a multiple of --ntasks-per-gpu."
