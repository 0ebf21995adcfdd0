"""Tells which scheduler a script is for, and hands it to that scheduler's reader."""

import re
import textwrap
from collections import Counter

from jobs.models import Cluster
from jobs.sources.parsing.text import TextFile
from jobs.sources.records import Scheduler
from reports.cost.requests import JobRequest
from reports.cost.scripts import gridengine, pbs, slurm
from reports.cost.scripts.directives import GRID_ENGINE, PBS, SBATCH, prefix_of
from reports.errors import BadRequestError

MAX_SCRIPT_CHARACTERS = 2**16
_TOO_LONG = f"it is longer than {MAX_SCRIPT_CHARACTERS:,} characters; paste just the top of it"
_PREFIXES: dict[str, str] = {
    Scheduler.SLURM: SBATCH,
    Scheduler.PBS: PBS,
    Scheduler.GRID_ENGINE: GRID_ENGINE,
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
    if len(script) > MAX_SCRIPT_CHARACTERS:
        raise BadRequestError("script", _TOO_LONG)
    try:
        request = _read(_lines(script), cluster)
    except ValueError as error:
        raise BadRequestError("script", str(error)) from None
    if "\r\n" in script:
        request.problems.append("The script has Windows line breaks. Convert it with dos2unix.")
    if queue and request.queue and queue != request.queue:
        request.remarks.append(
            f"The script names the {request.queue[:40]} queue, but {queue[:40]} was chosen."
        )
    request.queue = queue or request.queue
    request.qos = qos or request.qos
    return request


def _lines(script: str) -> list[str]:
    """A script that was copied from a web page may be indented as a whole."""
    text = re.sub(r"\r\n?", "\n", script.lstrip("\ufeff"))
    return textwrap.dedent(text).split("\n")


def _read(lines: list[str], cluster: Cluster) -> JobRequest:
    prefix = _chosen_prefix(lines, cluster)
    if prefix == SBATCH:
        return slurm.read(lines)
    if prefix == PBS:
        return pbs.read(lines)
    return gridengine.read(lines, cluster.read_options)


def _chosen_prefix(lines: list[str], cluster: Cluster) -> str:
    """Prefer the cluster's own scheduler, and then the one with the most lines."""
    counts = Counter(prefix for prefix in map(prefix_of, lines) if prefix in _PREFIXES.values())
    if not counts:
        raise BadRequestError("script", "it has no #SBATCH, #PBS or #$ lines")
    own = _PREFIXES[cluster.scheduler]
    if own in counts:
        return own
    return max(counts, key=lambda prefix: counts[prefix])
