"""Reads the request out of a job script. The script is parsed, never run."""

import re
import shlex
from collections.abc import Iterator

from jobs.sources import gridengine, pbs
from jobs.sources.records import ReadOptions
from reports.array_ranges import task_ranges
from reports.cost.requests import Request, amount, checked_seconds, memory_bytes
from reports.errors import BadRequestError

MAX_SCRIPT_CHARACTERS = 2**16
_DIRECTIVE = re.compile(r"\s*#(SBATCH|PBS|\$)\s(.*)")
_SBATCH_SHORT = {"p": "partition", "n": "ntasks", "c": "cpus-per-task", "N": "nodes", "t": "time", "a": "array"}
_SBATCH_SHORT |= {"G": "gpus", "q": "qos", "A": "account"}


def read_script(script: str, options: ReadOptions) -> Request:
    if len(script) > MAX_SCRIPT_CHARACTERS:
        raise BadRequestError(
            "script", f"it is longer than {MAX_SCRIPT_CHARACTERS:,} characters; paste just the top of it"
        )
    kind, words = "", []
    for line in script.lstrip("\ufeff").splitlines():
        if (match := _DIRECTIVE.fullmatch(line)) and kind in ("", match[1]):
            kind = match[1]
            try:
                words += shlex.split(match[2], comments=True)
            except ValueError:
                raise BadRequestError("script", f"a quote is not closed in {line[:80]!r}") from None
        elif kind in ("SBATCH", "PBS") and line.strip() and not line.lstrip().startswith("#"):
            break  # these two schedulers read no directives after the first command
    if not kind:
        raise BadRequestError("script", "it has no #SBATCH, #PBS or #$ lines")
    try:
        return _slurm(words) if kind == "SBATCH" else _pbs(words) if kind == "PBS" else _grid_engine(words, options)
    except ValueError as error:
        raise BadRequestError("script", str(error)) from None


def _options(words: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each option with its value, however that is attached: -c4, -c 4, --time=5 or --time 5."""
    for word, following in zip(words, [*words[1:], "-"], strict=True):
        if word.startswith("-"):
            name, value = word[2:].partition("=")[::2] if word.startswith("--") else (word[1:2], word[2:])
            yield name, value or ("" if following.startswith("-") else following)


def _array_tasks(field: str, text: str) -> int:
    ranges = task_ranges(text)
    if not all(ranges):
        raise BadRequestError(field, f"{text[:40]!r} is not a list of tasks such as 1-100 or 0-8:2,20")
    return amount(field, sum(len(tasks or ()) for tasks in ranges))


def _slurm_seconds(text: str) -> int:
    """sbatch reads 3 and 3:00 as three minutes, and 1-3 as a day and three hours."""
    match = re.fullmatch(r"(?:(\d{1,5})-)?(\d{1,9}(?::\d{1,9}){0,2})", text, re.ASCII)
    if not match:
        raise BadRequestError("--time", f"{text[:40]!r} is not a time such as 30, 2:30:00 or 1-12")
    parts = [int(part) for part in match[2].split(":")]
    units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
    seconds = int(match[1] or 0) * 86400 + sum(part * unit for part, unit in zip(parts, units, strict=False))
    return checked_seconds("--time", -(-seconds // 60) * 60)


def _slurm(words: list[str]) -> Request:
    if "hetjob" in words or "packjob" in words:
        raise BadRequestError("script", "this is a heterogeneous job; price each component on its own")
    given = {_SBATCH_SHORT.get(name, name): value for name, value in _options(words)}

    def number(name: str) -> int | None:
        return amount(f"--{name}", given[name].partition("-")[0] or given[name]) if name in given else None

    def size(name: str) -> int | None:
        return memory_bytes(f"--{name}", given[name], "M") if name in given else None

    tasks, per_node = number("ntasks"), number("ntasks-per-node") or number("tasks-per-node")
    nodes = number("nodes") or (-(-tasks // per_node) if tasks and per_node else None)
    tasks = tasks or (nodes or 1) * (per_node or 1)
    gres = next(
        (entry[4:] or "1" for entry in given.get("gres", "").split(",") if entry.partition(":")[0] == "gpu"), ""
    )
    choices = (
        (given.get("gpus"), 1),
        (given.get("gpus-per-node") or gres, nodes or 1),
        (given.get("gpus-per-task"), tasks),
    )
    text, copies = next(((text, copies) for text, copies in choices if text), ("0", 1))
    gpu_type, _, count = text.rpartition(":") if ":" in text or text.isdigit() else (text, "", "1")
    gpus = amount("--gpus", count, 0) * copies
    tasks = max(tasks, gpus * (number("ntasks-per-gpu") or 0))
    return Request(
        queue=given.get("partition", "").split(",")[0],
        cores=amount("cores", (number("cpus-per-gpu") or 0) * gpus or tasks * (number("cpus-per-task") or 1)),
        nodes=nodes,
        memory_per_gpu_bytes=size("mem-per-gpu"),
        memory_per_core_bytes=size("mem-per-cpu"),
        memory_per_node_bytes=size("mem") or None,
        all_node_memory=size("mem") == 0,
        gpus=gpus,
        gpu_type=gpu_type,
        seconds=_slurm_seconds(given["time"]) if "time" in given else None,
        array_tasks=_array_tasks("--array", given["array"]) if "array" in given else 1,
        qos=given.get("qos", "").split(",")[0],
        account=given.get("account", ""),
        whole_nodes=given.get("exclusive") == "",
    )


def _pbs(words: list[str]) -> Request:
    pairs = list(_options(words))
    given = dict(pairs)
    wanted = dict(item.partition("=")[::2] for name, value in pairs if name == "l" for item in value.split(","))
    chunks = pbs.read_chunks(wanted.get("select") or wanted.get("nodes", ""))
    cores = amount("ncpus", wanted.get("ncpus") or wanted.get("procs") or chunks.cores or 1)
    array = given.get("J") or given.get("t")
    return Request(
        queue=given.get("q", "").partition("@")[0],
        cores=cores,
        nodes=chunks.count if "nodes" in wanted else None,
        memory_bytes=pbs.size_bytes(wanted.get("mem", "0")) or chunks.memory_bytes or None,
        memory_per_core_bytes=pbs.size_bytes(wanted.get("pmem", "0")) or None,
        gpus=amount("ngpus", wanted.get("ngpus", chunks.gpus), 0),
        seconds=checked_seconds("walltime", pbs.duration_seconds(wanted["walltime"])) if "walltime" in wanted else None,
        array_tasks=_array_tasks("array", array) if array else 1,
        account=given.get("A") or given.get("P", ""),
    )


def _grid_engine(words: list[str], options: ReadOptions) -> Request:
    def after(flag: str, offset: int = 1) -> str:
        places = [index + offset for index, word in enumerate(words) if word == flag and index + offset < len(words)]
        return words[places[-1]] if places else ""

    wanted = gridengine.hard_requests(" ".join(words))
    memory = next((gridengine.size_bytes(wanted[name]) for name in options.memory_resources if name in wanted), None)
    # Of a range of slots, the largest is what may be charged.
    slots = max((amount("-pe", part) for part in re.split("[-,]", after("-pe", 2)) if part), default=1)
    return Request(
        queue=after("-q").partition("@")[0].split(",")[0],
        cores=slots,
        memory_bytes=memory if options.memory_is_per_job else None,
        memory_per_core_bytes=None if options.memory_is_per_job else memory,
        gpus=amount(options.gpu_resource, wanted.get(options.gpu_resource, 0), 0),
        seconds=checked_seconds("h_rt", gridengine.duration_seconds(wanted["h_rt"])) if "h_rt" in wanted else None,
        array_tasks=_array_tasks("-t", after("-t")) if after("-t") else 1,
        account=after("-P") or after("-A"),
    )
