"""Sizes, durations and placements as PBS spells them."""

import re
from dataclasses import dataclass

from jobs.sources.parsing.values import MAX_COUNT, BadValueError, bounded_bytes, count
from jobs.units import BINARY_UNITS

_WORD_BYTES = 8
_SIZE = re.compile(
    r"(?P<number>\d{1,20}(\.\d{1,9})?)(?P<prefix>[kmgtp]?)(?P<unit>[bw]?)", re.IGNORECASE | re.ASCII
)
_DURATION = re.compile(
    r"((((?P<days>\d{1,4}):)?(?P<hours>\d{1,9}):)?(?P<minutes>\d{1,9}):)?"
    r"(?P<seconds>\d{1,12})(\.\d*)?",
    re.ASCII,
)
_GRES_GPU = re.compile(r"(?<![\w-])gpus?([:+=](?P<count>\d+))?(?![\w-])", re.IGNORECASE | re.ASCII)


@dataclass
class Chunks:
    """The total of a request that is made in parts."""

    count: int = 0
    cores: int = 0
    gpus: int = 0
    memory_bytes: int = 0


def size_bytes(text: str) -> int:
    match = _SIZE.fullmatch(text)
    if not match:
        raise BadValueError(text, "is not a size")
    amount = float(match["number"]) * BINARY_UNITS[match["prefix"].upper()]
    if match["unit"].lower() == "w":
        amount *= _WORD_BYTES
    return bounded_bytes(text, amount)


def duration_seconds(text: str) -> int:
    """Read [[[DD:]HH:]MM:]SS: 3:00 is three minutes, and 3 is three seconds."""
    match = _DURATION.fullmatch(text)
    if not match:
        raise BadValueError(text, "is not a duration")
    hours = int(match["days"] or 0) * 24 + int(match["hours"] or 0)
    minutes = hours * 60 + int(match["minutes"] or 0)
    return minutes * 60 + int(match["seconds"])


def read_chunks(text: str) -> Chunks:
    """Add up `select=2:ncpus=4:mem=8gb+...` or Torque's `nodes=2:ppn=4:gpus=1+...`."""
    request, _, for_every_chunk = text.partition("#")
    total = Chunks()
    for chunk in filter(None, request.split("+")):
        first, _, _ = chunk.partition(":")
        copies = _amount(first) if first.isdigit() else 1
        parts = [*for_every_chunk.split(":"), *chunk.split(":")]
        amounts = dict(part.split("=", 1) for part in parts if "=" in part)
        total.count += copies
        total.cores += copies * _amount(amounts.get("ncpus") or amounts.get("ppn", "1"))
        gpus = amounts.get("ngpus") or amounts.get("gpus") or amounts.get("gpu", "0")
        total.gpus += copies * _amount(gpus)
        total.memory_bytes += copies * size_bytes(amounts.get("mem", "0"))
    if max(total.count, total.cores, total.gpus) > MAX_COUNT:
        raise BadValueError(text, "asks for more than any cluster has")
    return total


def gpus_in_chunks(text: str) -> int:
    if "gpu" not in text:
        return 0
    return read_chunks(text).gpus


def gpus_in_gres(text: str) -> int:
    """Count the GPUs in Moab's generic resources, such as gpu, gpus:2 or matlab%gpu+2."""
    return sum(_amount(match["count"] or "1") for match in _GRES_GPU.finditer(text))


def cores_by_host(exec_host: str) -> dict[str, int]:
    """Count each host's cores in a/0*48+b/0*48, a/0-15+b/0,2,4-7 or a/5+a/6."""
    cores: dict[str, int] = {}
    for entry in filter(None, exec_host.split("+")):
        host, _, slots = entry.partition("/")
        cores[host] = cores.get(host, 0) + _slot_count(slots)
    return cores


def _slot_count(slots: str) -> int:
    _, star, copies = slots.partition("*")
    if star:
        return _amount(copies)
    total = 0
    for span in slots.split(","):
        first, _, last = span.partition("-")
        total += abs(_amount(last or first) - _amount(first)) + 1
    return total


def _amount(text: str) -> int:
    return count(text) or 0
