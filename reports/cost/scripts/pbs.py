"""The request in a script's #PBS lines, for OpenPBS, PBS Professional and Torque."""

from itertools import zip_longest

from jobs.sources import pbs
from reports.cost import requests
from reports.cost.requests import JobRequest
from reports.cost.scripts.directives import PBS, read_directives
from reports.errors import did_you_mean

_Resources = dict[str, str]

_PRICED = frozenset(
    """gpus mem mppdepth mppnppn mppwidth naccesspolicy ncpus ngpus nodes place pmem ppn procs
    pvmem qos select vmem walltime""".split()
)
_FREE = frozenset(
    """arch cput epilogue feature file filesystems host jobfs mpiprocs ompthreads other pcput
    prologue software storage wd""".split()
)
_WHOLE_NODE_WORDS = {"excl", "exclhost", "singlejob"}
_ONE_CHUNK_A_NODE_WORDS = {"scatter", "vscatter"}


def read(lines: list[str]) -> JobRequest:
    directives = read_directives(lines, PBS)
    options = _options(directives.words)
    last_values = dict(options)
    resources: _Resources = {}
    for letter, value in options:
        if letter == "l":
            resources |= _pairs(value, ",")

    request = JobRequest(
        name=last_values.get("N", ""),
        queue=last_values.get("q", "").partition("@")[0],
        qos=resources.get("qos", ""),
        account=last_values.get("A") or last_values.get("P", ""),
        whole_nodes="n" in last_values,
        remarks=directives.remarks,
        problems=directives.problems,
    )
    array = last_values.get("J") or last_values.get("t")
    if array:
        request.array_tasks = requests.array_tasks("array", array)
    if "walltime" in resources:
        seconds = pbs.duration_seconds(resources["walltime"])
        request.seconds = requests.checked_seconds("walltime", seconds)

    _read_totals(resources, request)
    _read_chunks(resources, request)
    _read_placement(resources, request)
    if "L" in last_values:
        _read_torque_tasks(last_values["L"], request)
    _remark_on_the_rest(resources, request)
    return request


def _options(words: list[str]) -> list[tuple[str, str]]:
    """Return each option's letter with its value, whether that is attached or follows."""
    joined = _with_lists_joined(words)
    options = []
    for word, following in zip_longest(joined, joined[1:], fillvalue=""):
        if not word.startswith("-"):
            continue
        value = word[2:]
        if not value and not following.startswith("-"):
            value = following
        options.append((word[1:2], value))
    return options


def _with_lists_joined(words: list[str]) -> list[str]:
    """A list of resources may go on after a comma and a space."""
    joined: list[str] = []
    for word in words:
        if joined and joined[-1].endswith(",") and not word.startswith("-"):
            joined[-1] += word
        else:
            joined.append(word)
    return joined


def _pairs(text: str, separator: str) -> _Resources:
    pairs = {}
    for entry in filter(None, text.split(separator)):
        name, _, value = entry.partition("=")
        pairs[name] = value
    return pairs


def _amount(resources: _Resources, *names: str, at_least: int = 1) -> int | None:
    """Return the first of the named resources that was asked for."""
    for name in names:
        if name in resources:
            return requests.amount(name, resources[name], at_least)
    return None


def _size_bytes(resources: _Resources, *names: str) -> int | None:
    for name in names:
        if name in resources:
            return pbs.size_bytes(resources[name]) or None
    return None


def _read_totals(resources: _Resources, request: JobRequest) -> None:
    request.cores = _amount(resources, "ncpus", "procs")
    # Torque may put a mode after the count, as in gpus=1:shared.
    counts = {name: value.partition(":")[0] for name, value in resources.items()}
    request.gpus = _amount(counts, "ngpus", "gpus", at_least=0)
    request.memory_bytes = _size_bytes(resources, "mem", "vmem")
    request.memory_per_core_bytes = _size_bytes(resources, "pmem", "pvmem")
    # A Cray counts processes, the threads of each, and the processes on a node.
    if "mppwidth" in resources:
        request.tasks = _amount(resources, "mppwidth")
        request.cores_per_task = _amount(resources, "mppdepth")
        request.tasks_per_node = _amount(resources, "mppnppn")


def _read_chunks(resources: _Resources, request: JobRequest) -> None:
    """Read select=2:ncpus=4:mem=8gb, or Torque's nodes=2:ppn=4. Chunks win over a total."""
    text = resources.get("select") or resources.get("nodes")
    if not text:
        return
    chunks = pbs.read_chunks(text)
    request.tasks = requests.amount("chunks", chunks.count)
    request.cores = requests.amount("ncpus", max(chunks.cores, request.cores or 0))
    request.gpus = chunks.gpus or request.gpus
    request.memory_bytes = request.memory_bytes or chunks.memory_bytes or None
    if "select" not in resources:
        request.nodes = chunks.count


def _read_placement(resources: _Resources, request: JobRequest) -> None:
    words = {*resources.get("place", "").split(":"), resources.get("naccesspolicy", "").lower()}
    if words & _WHOLE_NODE_WORDS:
        request.whole_nodes = True
    if words & _ONE_CHUNK_A_NODE_WORDS:
        request.nodes = request.tasks
    if "pack" in words:
        request.nodes = 1


def _read_torque_tasks(text: str, request: JobRequest) -> None:
    """Read Torque's -L tasks=4:lprocs=8:memory=16gb, whose amounts are for each task."""
    each = _pairs(text, ":")
    tasks = _amount(each, "tasks") or 1
    request.tasks = tasks
    if each.get("lprocs") == "all":
        request.nodes = tasks
        request.whole_nodes = True
    else:
        request.cores = tasks * (_amount(each, "lprocs") or 1)
    request.gpus = tasks * (_amount(each, "gpus", at_least=0) or 0)
    request.memory_bytes = tasks * (_size_bytes(each, "memory") or 0) or None
    if "place" in each:
        request.leave_out("place")


def _remark_on_the_rest(resources: _Resources, request: JobRequest) -> None:
    names = list(resources)
    chunks = resources.get("select") or resources.get("nodes", "")
    in_chunks = _pairs(chunks.replace("+", ":"), ":")
    names += [name for name, value in in_chunks.items() if value]
    for name in dict.fromkeys(names):
        # ppn means something only inside nodes=.
        is_misplaced = name == "ppn" and name in resources
        if is_misplaced or name not in _PRICED | _FREE:
            hint = did_you_mean(name.lower(), _PRICED - {name}, cutoff=0.75)
            request.leave_out(name, hint)
