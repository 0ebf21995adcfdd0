"""Tells which scheduler a script is for, and hands it to that scheduler's reader."""

from collections import Counter

from jobs.models import Cluster
from jobs.sources.parsing.text import TextFile
from jobs.sources.records import Scheduler
from reports.cost.requests import JobRequest
from reports.cost.scripts import gridengine, pbs, slurm
from reports.cost.scripts.directives import GRID_ENGINE, PBS, SBATCH, plain_lines, prefix_of
from reports.errors import BadRequestError

MAX_SCRIPT_CHARACTERS = 2**16
_TOO_LONG = f"it is longer than {MAX_SCRIPT_CHARACTERS:,} characters; paste just the top of it"
_SCHEDULERS: dict[str, str] = {
    SBATCH: Scheduler.SLURM,
    PBS: Scheduler.PBS,
    GRID_ENGINE: Scheduler.GRID_ENGINE,
}


def script_text(content: bytes) -> str:
    """Keep Windows line breaks, as the estimate must say that they would be refused."""
    file = TextFile.of(content)
    # A few kilobytes of gzip can hold gigabytes, so no more is unpacked than the limit allows.
    if file.whole(MAX_SCRIPT_CHARACTERS) is None:
        raise BadRequestError("script", _TOO_LONG)
    line_break = "\r\n" if b"\r" in content else "\n"
    return line_break.join(file.lines())


def read_script(script: str, cluster: Cluster, *, queue: str = "", qos: str = "") -> JobRequest:
    """Return the script's request. As on a command line, `queue` and `qos` win over its own."""
    request = _read(script, cluster, _likeliest_scheduler(script, cluster))
    if queue and request.queue and queue != request.queue:
        request.remarks.append(
            f"The script names the {request.queue[:40]} queue, but {queue[:40]} was chosen."
        )
    if qos and request.qos and qos != request.qos:
        request.remarks.append(
            f"The script names the {request.qos[:40]} QOS, but {qos[:40]} was chosen."
        )
    request.queue = queue or request.queue
    request.qos = qos or request.qos
    return request


def read_as_submitted(script: str, cluster: Cluster) -> JobRequest:
    """Return what the cluster's own scheduler makes of the script, which may have no directives."""
    return _read(script, cluster, cluster.scheduler)


def schedulers_of(script: str) -> Counter[str]:
    """Count the directives that the script has for each scheduler."""
    prefixes = map(prefix_of, _lines(script))
    return Counter(_SCHEDULERS[prefix] for prefix in prefixes if prefix in _SCHEDULERS)


def _lines(script: str) -> list[str]:
    if len(script) > MAX_SCRIPT_CHARACTERS:
        raise BadRequestError("script", _TOO_LONG)
    return plain_lines(script)


def _read(script: str, cluster: Cluster, scheduler: str) -> JobRequest:
    lines = _lines(script)
    try:
        if scheduler == Scheduler.SLURM:
            request = slurm.read(lines)
        elif scheduler == Scheduler.PBS:
            request = pbs.read(lines)
        else:
            request = gridengine.read(lines, cluster.read_options)
    except ValueError as error:
        raise BadRequestError("script", str(error)) from None
    if "\r\n" in script:
        request.problems.append("The script has Windows line breaks. Convert it with dos2unix.")
    return request


def _likeliest_scheduler(script: str, cluster: Cluster) -> str:
    """Prefer the cluster's own scheduler, and then the one with the most lines."""
    counts = schedulers_of(script)
    if not counts:
        raise BadRequestError("script", "it has no #SBATCH, #PBS or #$ lines")
    if cluster.scheduler in counts:
        return cluster.scheduler
    return max(counts, key=lambda scheduler: counts[scheduler])
