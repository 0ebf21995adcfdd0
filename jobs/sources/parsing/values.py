"""Numbers, sizes, durations and names as Slurm and spreadsheets spell them."""

import re
from functools import lru_cache

from jobs.units import BINARY_UNITS

MAX_COUNT = 2**32
MAX_BYTES = 2**54
MAX_SECONDS = 10**13
EARLIEST_EPOCH = 315532800  # 1980
LATEST_EPOCH = 4102444800  # 2100
# Slurm's own limit on a job's name, and Linux's on a path.
MAX_TEXT_CHARACTERS = 1024
MAX_PATH_CHARACTERS = 4096
# A job can escape its allocation, but not beyond the cores of the nodes that it is on.
MAX_CORES_OF_NODE = 1024

ABSENT = frozenset({"", "Unknown", "None", "N/A", "(null)", "NONE", "INVALID", "UNKNOWN"})
NO_LIMIT = ABSENT | {"UNLIMITED", "Partition_Limit", "INFINITY", "INFINITE", "NOT_SET"}

# Slurm keeps "not set" and "infinite" as the two largest numbers of 32 or 64 bits, and at times
# prints them as if they were figures.
UNSET_32_BITS = 2**32 - 2
UNSET_64_BITS = 2**63

# Looking up ":MM:SS", "D-HH" and ".mmm" is several times as fast as parsing them.
SECONDS_INTO_HOUR = {f":{second // 60:02}:{second % 60:02}": second for second in range(3600)}
_SECONDS_OF_HOURS = {
    f"{hour // 24}-{hour % 24:02}".removeprefix("0-"): hour * 3600 for hour in range(100 * 24)
}
_SECONDS_OF_MILLISECONDS = {f".{number:03}": number / 1000 for number in range(1000)}

_SIZE = re.compile(r"(\d{1,20}(?:[.,]\d{1,20})?)([KMGTPE]?)", re.ASCII)
_WHOLE_NUMBER = re.compile(r"(?P<digits>\d{1,20})([.,]0+)?", re.ASCII)
_SCALED_NUMBER = re.compile(r"(?P<number>\d{1,9}([.,]\d{1,6})?)(?P<unit>[KMGTPE])", re.ASCII)
_DURATION = re.compile(
    r"((?P<days>\d{1,18})-)?((?P<hours>\d{1,9}):)?"
    r"(?P<minutes>\d{1,9}):(?P<seconds>\d\d)(?P<fraction>[.,]\d{1,9})?",
    re.ASCII,
)
_PANDAS_DURATION = re.compile(r"(?P<days>\d{1,8}) days?(,? (?P<time>\d+:\d\d:[\d.]+))?", re.ASCII)


class BadValueError(ValueError):
    """Keeps the text, so that a reader can name the field that held it."""

    def __init__(self, text: str, problem: str) -> None:
        super().__init__(f"{text[:60]!r} {problem}")
        self.text = text


@lru_cache(maxsize=4096)
def count(text: str) -> int | None:
    """Read a whole number, or None where it is absent or unset."""
    if text in NO_LIMIT:
        return None
    number = whole_number(text)
    if UNSET_32_BITS <= number <= MAX_COUNT or number >= UNSET_64_BITS:
        return None
    if number > MAX_COUNT:
        raise BadValueError(text, "is too large")
    return number


def whole_number(text: str) -> int:
    if text.isascii() and text.isdigit() and len(text) <= 20:
        return int(text)
    if match := _WHOLE_NUMBER.fullmatch(text):
        return int(match["digits"])
    # Without --noconvert, sacct prints 2048 nodes as 2K.
    if match := _SCALED_NUMBER.fullmatch(text):
        return round(_decimal(match["number"]) * BINARY_UNITS[match["unit"]])
    raise BadValueError(text, "is not a whole number")


# A step of one task gives its peak twice, and idle steps give the same few sizes.
@lru_cache(maxsize=64)
def size_bytes(text: str, bare_unit: int = 1) -> int | None:
    """Read a Slurm size such as 62.50G. A number with no letter is in `bare_unit`."""
    # Nearly every size is a whole number of bytes, or of K.
    if len(text) < 13:
        if text.isdecimal() and bare_unit == 1:
            return int(text)
        kibibytes = text.removesuffix("K")
        if kibibytes != text and kibibytes.isdecimal():
            return int(kibibytes) * 1024
    match = _SIZE.fullmatch(text)
    if not match:
        # "?" is the unit that older releases print when they run out of letters.
        if text in NO_LIMIT or text.endswith("?"):
            return None
        raise BadValueError(text, "is not a size")
    number, letter = match.groups()
    unit = BINARY_UNITS[letter] if letter else bare_unit
    amount = round(_decimal(number) * unit)
    if amount >= UNSET_64_BITS:
        return None
    return bounded_bytes(text, amount)


def bounded_bytes(text: str, amount: float) -> int:
    if not 0 <= amount <= MAX_BYTES:
        raise BadValueError(text, "is more memory than any cluster has")
    return round(amount)


# A job's steps mostly repeat its own durations.
@lru_cache(maxsize=256)
def duration_seconds(text: str) -> float | None:
    """Read Slurm's [D-][HH:]MM:SS[.mmm]."""
    # Nearly every duration is [D-]HH:MM:SS or MM:SS.mmm.
    hours = _SECONDS_OF_HOURS.get(text[:-6])
    if hours is not None and (seconds := SECONDS_INTO_HOUR.get(text[-6:])) is not None:
        return hours + seconds
    fraction = _SECONDS_OF_MILLISECONDS.get(text[5:])
    if fraction is not None and (seconds := SECONDS_INTO_HOUR.get(":" + text[:5])) is not None:
        return seconds + fraction
    if text in NO_LIMIT:
        return None
    return _parsed_duration_seconds(text)


def _parsed_duration_seconds(text: str) -> float | None:
    if match := _PANDAS_DURATION.fullmatch(text):
        return _parsed_duration_seconds(f"{match['days']}-{match['time'] or '00:00:00'}")
    match = _DURATION.fullmatch(text)
    if not match:
        raise BadValueError(text, "is not a duration")
    hours = int(match["days"] or 0) * 24 + int(match["hours"] or 0)
    minutes = hours * 60 + int(match["minutes"])
    seconds = minutes * 60 + int(match["seconds"])
    if UNSET_32_BITS in (seconds, seconds - 1, minutes, minutes - 1) or seconds > MAX_SECONDS:
        return None
    if match["fraction"]:
        return seconds + _decimal(match["fraction"])
    return seconds


def _decimal(text: str) -> float:
    if text.isdigit():
        return int(text)
    return float(text.replace(",", "."))


def is_possible_cpu_time(cpu_seconds: float, elapsed_seconds: float, cores: int) -> bool:
    """Counters overflow, and schedulers then record years of CPU time for a minute's work."""
    # The minute allows for a run whose elapsed time was rounded down to nothing.
    return 0 <= cpu_seconds <= (elapsed_seconds + 60) * max(4 * cores, MAX_CORES_OF_NODE)


def bounded_epoch(text: str, seconds: float) -> int:
    if not EARLIEST_EPOCH <= seconds < LATEST_EPOCH:
        raise BadValueError(text, "is not a time between 1980 and 2100")
    return int(seconds)


def capped(text: str, max_characters: int = MAX_TEXT_CHARACTERS) -> str:
    """Cut text that a user chose, so that it cannot fill the memory or the database."""
    if len(text) <= max_characters:
        return text
    return text[: max_characters - 1] + "…"


def storable(value: object) -> str:
    """Return a JSON value as text. JSON can spell NUL and half a character; databases cannot."""
    if value is None:
        return ""
    return str(value).replace("\0", "\ufffd").encode(errors="replace").decode()
