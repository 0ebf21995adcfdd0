"""Reads the request out of a job script. The script is parsed, never run."""

import re
import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator

from jobs.models import Cluster
from jobs.sources import gridengine, pbs
from jobs.sources.records import ReadOptions, Scheduler
from reports.cost import sbatch
from reports.cost.requests import JobRequest, amount, array_tasks, checked_seconds
from reports.errors import BadRequestError

MAX_SCRIPT_CHARACTERS = 2**16
_DIRECTIVE = re.compile(r"(\s*)(#SBATCH(?=\s)|#PBS(?=\s)|#\$(?=[\s-]))(.*)")
_PREFIXES: dict[str, str] = {
    Scheduler.SLURM: "#SBATCH",
    Scheduler.PBS: "#PBS",
    Scheduler.GRID_ENGINE: "#$",
}


def read_script(script: str, cluster: Cluster) -> JobRequest:
    if len(script) > MAX_SCRIPT_CHARACTERS:
        raise BadRequestError(
            "script",
            f"it is longer than {MAX_SCRIPT_CHARACTERS:,} characters; paste just the top of it",
        )
    lines = textwrap.dedent("\n".join(script.lstrip("\ufeff").splitlines())).splitlines()
    prefixes = [match[2] for match in map(_DIRECTIVE.fullmatch, lines) if match]
    if not prefixes:
        raise BadRequestError("script", "it has no #SBATCH, #PBS or #$ lines")
    own = _PREFIXES[cluster.scheduler]
    prefix = own if own in prefixes else Counter(prefixes).most_common(1)[0][0]
    words, remarks = _directives(lines, prefix)
    if "hetjob" in words or "packjob" in words:
        raise BadRequestError(
            "script", "this is a heterogeneous job; price each component on its own"
        )
    try:
        if prefix == "#SBATCH":
            request = sbatch.read_options(list(_options(words)))
        else:
            request = _pbs(words) if prefix == "#PBS" else _grid_engine(words, cluster.read_options)
    except ValueError as error:
        raise BadRequestError("script", str(error)) from None
    request.remarks += remarks
    return request


def _directives(lines: list[str], prefix: str) -> tuple[list[str], list[str]]:
    """Return the words that the scheduler would read, and a remark on each kind of line that it would not."""
    words: list[str] = []
    ignored: dict[str, int] = {}
    has_begun = False
    for number, line in enumerate(lines, 1):
        if not (match := _DIRECTIVE.fullmatch(line)):
            has_begun |= bool(line.strip()) and not line.lstrip().startswith("#")
        elif match[2] != prefix:
            ignored.setdefault(f"only its {prefix} lines are read", number)
        elif has_begun and prefix != "#$":
            ignored.setdefault(
                f"the scheduler reads no {prefix} line after the first command", number
            )
        elif match[1] and prefix == "#SBATCH":
            ignored.setdefault("sbatch reads no line that is indented", number)
        else:
            try:
                words += shlex.split(match[3], comments=True)
            except ValueError:
                raise BadRequestError("script", f"a quote is not closed in {line[:80]!r}") from None
    return words, [f"Line {number} was left out: {why}." for why, number in ignored.items()]


def _options(words: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each option with its value, however that is attached: -c4, -c 4, --time=5 or --time 5."""
    for word, following in zip(words, [*words[1:], "-"], strict=False):
        if word.startswith("-"):
            name, value = (
                word[2:].partition("=")[::2] if word.startswith("--") else (word[1:2], word[2:])
            )
            yield name, value or ("" if following.startswith("-") else following)


def _pbs(words: list[str]) -> JobRequest:
    pairs = list(_options(words))
    given = dict(pairs)
    wanted = dict(
        item.partition("=")[::2]
        for name, value in pairs
        if name == "l"
        for item in value.split(",")
    )
    chunks = pbs.read_chunks(wanted.get("select") or wanted.get("nodes", ""))
    cores = amount("ncpus", wanted.get("ncpus") or wanted.get("procs") or chunks.cores or 1)
    array = given.get("J") or given.get("t")
    return JobRequest(
        queue=given.get("q", "").partition("@")[0],
        cores=cores,
        nodes=chunks.count or None
        if "nodes" in wanted or "scatter" in wanted.get("place", "")
        else None,
        pieces=chunks.count or None,
        memory_bytes=pbs.size_bytes(wanted.get("mem", "0")) or chunks.memory_bytes or None,
        memory_per_core_bytes=pbs.size_bytes(wanted.get("pmem", "0")) or None,
        gpus=amount("ngpus", wanted.get("ngpus", chunks.gpus), 0),
        seconds=checked_seconds("walltime", pbs.duration_seconds(wanted["walltime"]))
        if "walltime" in wanted
        else None,
        array_tasks=array_tasks("array", array) if array else 1,
        account=given.get("A") or given.get("P", ""),
    )


def _grid_engine(words: list[str], options: ReadOptions) -> JobRequest:
    def after(flag: str, offset: int = 1) -> str:
        places = [
            index + offset
            for index, word in enumerate(words)
            if word == flag and index + offset < len(words)
        ]
        return words[places[-1]] if places else ""

    wanted = gridengine.hard_requests(" ".join(words))
    resource = gridengine.memory_resource(wanted, options)
    memory = gridengine.size_bytes(wanted[resource]) if resource else None
    # Of a range of slots, the largest is what may be charged.
    slots = max(
        (amount("-pe", part) for part in re.split("[-,]", after("-pe", 2)) if part), default=1
    )
    return JobRequest(
        queue=after("-q").partition("@")[0].split(",")[0],
        cores=slots,
        memory_bytes=memory if options.memory_is_per_job else None,
        memory_per_core_bytes=None if options.memory_is_per_job else memory,
        gpus=gridengine.gpu_count(wanted, options),
        seconds=checked_seconds("h_rt", gridengine.duration_seconds(wanted["h_rt"]))
        if "h_rt" in wanted
        else None,
        array_tasks=array_tasks("-t", after("-t")) if after("-t") else 1,
        account=after("-P") or after("-A"),
    )
