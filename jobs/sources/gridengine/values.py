"""Sizes, durations and resource requests as Grid Engine spells them."""

import re
from itertools import pairwise

from jobs.sources.parsing.values import BadValueError, bounded_bytes
from jobs.sources.records import ReadOptions
from jobs.units import BINARY_UNITS

# Names that sites give the resource for memory. They count if none of the cluster's own is asked
# for. Where a site has both rmem and mem, the first is the real memory.
OTHER_MEMORY_RESOURCES = (
    "h_rss",
    "h_data",
    "rmem",
    "tmem",
    "mem",
    "mem_req",
    "mem_requested",
    "virtual_free",
    "vf",
    "mf",
    "s_vmem",
)

_NO_LIMIT = "INFINITY"
_UNITS = BINARY_UNITS | {"k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_SIZE = re.compile(r"(?P<number>\d{0,20}\.?\d{1,20})(?P<unit>[KMGTkmgt]?)", re.ASCII)
_DURATION = re.compile(
    r"((?P<hours>\d{0,9}):(?P<minutes>\d{0,9}):)?(?P<seconds>\d{0,12})(\.\d*)?", re.ASCII
)
_GPU_COUNT = re.compile(r"(?P<count>[0-9]{1,6})(\.0*)?")
# gpu=2(0 1) also names the cards.
_CARDS = re.compile(r"\([^()]*\)")


def size_bytes(text: str) -> int | None:
    """K, M, G and T are powers of 1024; in lower case, of 1000."""
    if text.upper() == _NO_LIMIT:
        return None
    match = _SIZE.fullmatch(text)
    if not match:
        raise BadValueError(text, "is not a size")
    return bounded_bytes(text, float(match["number"]) * _UNITS[match["unit"]])


def duration_seconds(text: str) -> int | None:
    """Read seconds, or hours:minutes:seconds with any part left blank."""
    if text.upper() == _NO_LIMIT:
        return None
    match = _DURATION.fullmatch(text)
    if not match or not text:
        raise BadValueError(text, "is not a duration")
    minutes = int(match["hours"] or 0) * 60 + int(match["minutes"] or 0)
    return minutes * 60 + int(match["seconds"] or 0)


def limit_seconds(requests: dict[str, str], name: str) -> int | None:
    return duration_seconds(requests.get(name, _NO_LIMIT)) or None


def hard_requests(options: str) -> dict[str, str]:
    """Return the resources of every -l that is not under -soft."""
    requests = {}
    is_hard = True
    for word, following in pairwise(_CARDS.sub("", options).split()):
        if word in ("-hard", "-soft"):
            is_hard = word == "-hard"
        elif word == "-l" and is_hard:
            for request in following.split(","):
                name, _, value = request.partition("=")
                requests[name] = value
    return requests


def memory_resource(requests: dict[str, str], options: ReadOptions) -> str:
    """Return the name of the resource that asks for memory, or ""."""
    for name in options.memory_resources:
        if name in requests and requests[name].upper() != _NO_LIMIT:
            return name
    for name in OTHER_MEMORY_RESOURCES:
        # A bare number is more likely a count of something else than a request in bytes.
        size = _SIZE.fullmatch(requests[name]) if name in requests else None
        if size and (size["unit"] or float(size["number"]) >= _UNITS["M"]):
            return name
    return ""


def gpu_count(requests: dict[str, str], options: ReadOptions) -> int:
    """A site may define the resource as a number or as a boolean, which is true if only named."""
    text = requests.get(options.gpu_resource, "0").lower()
    if number := _GPU_COUNT.fullmatch(text):
        return int(number["count"])
    return 1 if text in ("", "true") else 0
