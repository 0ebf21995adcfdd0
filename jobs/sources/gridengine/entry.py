"""One line of Grid Engine's accounting file: classic, Univa or JSON."""

import json
import re
from typing import Any

from jobs.sources.parsing.values import MAX_COUNT, BadValueError, bounded_epoch, storable

MIN_FIELDS = 43
MAX_FIELDS = 500

_NUMBER = r"-?\d+(?:\.\d*)?(?:[eE][+-]?\d+)?"
# Nothing is quoted. A colon in the name or the category is told by the types of the other fields.
_CLASSIC = re.compile(
    rf"""
    (?P<qname>[^:]*) : (?P<hostname>[^:]*) : (?P<group>[^:]*) : (?P<owner>[^:]*)
    : (?P<job_name>.{{0,1024}}?) : (?P<job_number>\d+) : (?P<account>[^:]*) : (?P<priority>-?\d+)
    : (?P<submission_time>\d+) : (?P<start_time>\d+) : (?P<end_time>\d+)
    : (?P<failed>\d+) : (?P<exit_status>-?\d+) : (?P<ru_wallclock>{_NUMBER})
    : (?P<ru_utime>{_NUMBER}) : (?P<ru_stime>{_NUMBER}) (?::{_NUMBER}){{15}}
    : (?P<project>[^:]*) : [^:]* : (?P<granted_pe>[^:]*) : (?P<slots>\d+) : (?P<task_number>\d+)
    : (?P<cpu>{_NUMBER}) : {_NUMBER} : {_NUMBER} : (?P<category>.*?) : {_NUMBER}
    : (?P<pe_taskid>NONE|\d+\.[^:]*[A-Za-z][^:]*|[A-Za-z][^:]*) : (?P<maxvmem>{_NUMBER})
    (?: :\d+ :\d+                                           # from 6.2: the reservation
        (?: :[^:]*                                          # Univa: the job's class, and more
            (?: :(?P<deleted_by>[^:]*) :(?P<maxrss>{_NUMBER}) (?: :[^:]* :[^:]* :(?P<cwd>[^:]*))? )?
            (?: :.*)?
        )?
    )?
    """,
    re.ASCII | re.VERBOSE,
)
# What the reporting file, or grep over several files, puts before a record.
_PREFIX = re.compile(r"^(\d{9,16}:acct|([^:]*/)?accounting[\d.-]*(\.gz)?):")
# Times are in seconds, milliseconds or microseconds, by release. Their size tells which.
_LEAST_MILLISECONDS = 10**11
_LEAST_MICROSECONDS = 10**14
_MOST_MICROSECONDS = 10**17


def is_entry(line: str) -> bool:
    if line.startswith("{"):
        return '"job_number"' in line and '"qname"' in line
    return MIN_FIELDS <= line.count(":") + 1 < MAX_FIELDS and _CLASSIC.fullmatch(line) is not None


def may_be_cut(line: str) -> bool:
    """Whether a line with no newline stops in a figure of memory, which may have lost digits."""
    match = _CLASSIC.fullmatch(line) if is_entry(line) else None
    return match is not None and len(line) in (match.end("maxvmem"), match.end("maxrss"))


class Entry:
    def __init__(self, line: str) -> None:
        self.fields = _json_fields(line) if line.startswith("{") else _classic_fields(line)

    def text(self, key: str) -> str:
        value = self.fields.get(key)
        return "" if value == "NONE" else storable(value)

    def any_number(self, key: str) -> float:
        try:
            return float(self.fields.get(key) or 0)
        except ValueError:
            raise BadValueError(self.text(key), f"is not a number, as {key} must be") from None

    def number(self, key: str, at_most: float = MAX_COUNT) -> float:
        value = self.any_number(key)
        if not abs(value) <= at_most:
            raise BadValueError(self.text(key), f"is out of range for {key}")
        return value

    def amount(self, key: str, at_most: float = MAX_COUNT) -> float:
        """Return a figure of use, or 0 where a counter has overflowed."""
        value = self.any_number(key)
        return value if 0 <= value <= at_most else 0

    def time(self, key: str) -> int | None:
        value = self.number(key, _MOST_MICROSECONDS)
        if not value:
            return None
        if value > _LEAST_MICROSECONDS:
            value /= 10**6
        elif value > _LEAST_MILLISECONDS:
            value /= 10**3
        return bounded_epoch(str(self.fields[key]), value)


def _json_fields(line: str) -> dict[str, Any]:
    try:
        fields: dict[str, Any] = json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"the JSON is damaged or cut short at character {error.colno}") from None
    # The manual and the source spell this differently.
    fields.setdefault("pe_taskid", fields.get("pe_task_id"))
    usage = fields.get("usage", {})
    # The first releases of Open Cluster Scheduler 9 have "usage" where later ones have "eusage".
    for group in ("rusage", "usage", "eusage"):
        fields.update(usage.get(group, {}))
    return fields


def _classic_fields(line: str) -> dict[str, Any]:
    found = line.count(":") + 1
    if found < MIN_FIELDS:
        raise ValueError(
            f"too few fields: {found} where a Grid Engine record has at least {MIN_FIELDS}"
        )
    if found >= MAX_FIELDS:
        raise ValueError(f"too many fields for a Grid Engine record: {found:,}")
    match = _CLASSIC.fullmatch(_PREFIX.sub("", line)) or _CLASSIC.fullmatch(line)
    if not match:
        raise ValueError("its fields do not have the types of a Grid Engine record")
    return match.groupdict()
