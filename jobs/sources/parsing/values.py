"""Numbers, sizes and durations as schedulers and spreadsheets spell them."""

import re
from functools import lru_cache

MIB = 2**20
GIB = 2**30
MAX_COUNT = 2**32
MAX_BYTES = 2**54
MAX_SECONDS = 10**13
EARLIEST_EPOCH, LATEST_EPOCH = 315532800, 4102444800  # 1980 and 2100

ABSENT = frozenset({"", "Unknown", "None", "N/A", "(null)", "NONE", "INVALID", "UNKNOWN"})
NO_LIMIT = ABSENT | {"UNLIMITED", "Partition_Limit", "INFINITY", "INFINITE", "NOT_SET"}
BINARY_UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40, "P": 2**50}

SECONDS_INTO_HOUR = {f":{second // 60:02}:{second % 60:02}": second for second in range(3600)}

_HOURS = {
    f"{hour // 24}-{hour % 24:02}".removeprefix("0-"): hour * 3600 for hour in range(100 * 24)
}
_MILLISECONDS = {f".{count:03}": count / 1000 for count in range(1000)}
_SIZE = re.compile(r"(\d{1,20}(?:[.,]\d{1,20})?)([KMGTP]?)", re.ASCII)
_COUNT = re.compile(r"(\d{1,12})(?:[.,]0+)?|(\d{1,6}(?:[.,]\d{1,6})?)([KM])", re.ASCII)
_DURATION = re.compile(r"(?:(\d{1,8})-)?(?:(\d{1,9}):)?(\d{1,9}):(\d\d(?:[.,]\d{1,9})?)", re.ASCII)


class BadValueError(ValueError):
    """Keeps the text, so that a reader can name the field that held it."""

    def __init__(self, text: str, problem: str) -> None:
        super().__init__(f"{text[:60]!r} {problem}")
        self.text = text


@lru_cache(maxsize=4096)
def count(text: str) -> int | None:
    """Read a whole number. Without --noconvert, sacct prints 2048 nodes as 2K."""
    if text in ABSENT:
        return None
    number = whole_number(text)
    if number > MAX_COUNT:
        raise BadValueError(text, "is too large")
    return number


def whole_number(text: str) -> int:
    if text.isascii() and text.isdigit() and len(text) < 19:
        return int(text)
    match = _COUNT.fullmatch(text)
    if not match:
        raise BadValueError(text, "is not a whole number")
    return (
        int(match[1])
        if match[1]
        else round(float(match[2].replace(",", ".")) * BINARY_UNITS[match[3]])
    )


@lru_cache(maxsize=256)
def size_bytes(text: str, bare_unit: int = 1) -> int | None:
    """Read a Slurm size such as 62.50G. A number with no letter is in `bare_unit`."""
    if text in ABSENT:
        return None
    if text[-1] == "K" and len(text) < 13 and text[:-1].isdecimal():
        return int(text[:-1]) * 1024  # how nearly every peak is spelled
    match = _SIZE.fullmatch(text)
    if not match:
        raise BadValueError(text, "is not a size")
    number, letter = match.groups()
    unit = BINARY_UNITS[letter] if letter else bare_unit
    return bounded_bytes(
        text, int(number) * unit if number.isdigit() else float(number.replace(",", ".")) * unit
    )


def bounded_bytes(text: str, amount: float) -> int:
    if not 0 <= amount <= MAX_BYTES:
        raise BadValueError(text, "is more memory than any cluster has")
    return round(amount)


@lru_cache(maxsize=256)
def duration_seconds(text: str) -> float | None:
    """Read Slurm's [D-][HH:]MM:SS[.mmm]."""
    if text in NO_LIMIT:
        return None
    # The two spellings that nearly every line has are looked up, not parsed.
    if text[:-6] in _HOURS and text[-6:] in SECONDS_INTO_HOUR:
        return _HOURS[text[:-6]] + SECONDS_INTO_HOUR[text[-6:]]
    if text[5:] in _MILLISECONDS and ":" + text[:5] in SECONDS_INTO_HOUR:
        return SECONDS_INTO_HOUR[":" + text[:5]] + _MILLISECONDS[text[5:]]
    match = _DURATION.fullmatch(text)
    if not match:
        raise BadValueError(text, "is not a duration")
    days, hours, minutes, seconds = match.groups()
    whole = int(days or 0) * 86400 + int(hours or 0) * 3600 + int(minutes) * 60
    return whole + (int(seconds) if len(seconds) == 2 else float(seconds.replace(",", ".")))


def bounded_epoch(text: str, seconds: float) -> int:
    if not EARLIEST_EPOCH <= seconds < LATEST_EPOCH:
        raise BadValueError(text, "is not a time between 1980 and 2100")
    return int(seconds)


def storable(value: object) -> str:
    """Return a JSON value as text. JSON can spell NUL and half a character; databases cannot."""
    if value is None:
        return ""
    return str(value).replace("\0", "\ufffd").encode(errors="replace").decode()
