"""One entry of a PBS accounting log: `date time;kind;job id;key=value key=value ...`."""

import re
from datetime import datetime, tzinfo
from functools import cached_property

from jobs.sources.parsing.values import BadValueError, bounded_epoch, count
from jobs.sources.pbs.values import duration_seconds, size_bytes

QUEUED = "Q"
STARTED = "S"
ENDED = "E"
REQUEUED = "R"
DELETED = "D"
ABORTED = "A"
# A job that gives nodes back runs in phases. Its E entry repeats what it held at first.
PHASE_ENDED = "u"
PHASE_STARTED = "c"
LAST_PHASE_ENDED = "e"

ENTRY = re.compile(
    r"(?P<stamp>\d\d/\d\d/\d{4} \d\d:\d\d:\d\d)(?:\.\d+)?"
    r";(?P<kind>[A-Za-z]);(?P<id>[^;]*);(?P<message>.*)",
    re.DOTALL,
)
_QUOTED_VALUE = re.compile(r"""=("[^"]*"|'[^']*')""")
_PAIR = re.compile(r"""(?:^|(?<=\s))([\w.-]+)=(?:"([^"]*)"|'([^']*)'|(\S*))""")
_ID = re.compile(r"(?P<number>\d+)(\[(?P<task>\d*)\]|-(?P<old_task>\d+))?([.@].*)?", re.ASCII)


class Entry:
    def __init__(self, text: str) -> None:
        match = ENTRY.match(text)
        if not match:
            raise ValueError("it is not a PBS accounting record")
        self.text = text
        self.stamp = match["stamp"]
        self.kind = match["kind"]
        self.full_id = match["id"]
        self.message = match["message"]
        if ";" in self.message and ENTRY.search(_QUOTED_VALUE.sub("", self.message)):
            raise ValueError("it is cut short, and another record follows on the same line")

    @property
    def is_of_whole_array(self) -> bool:
        return "[]" in self.full_id

    def ids(self) -> tuple[str, str]:
        """Return the id as users know it, such as 123_4, and the job's number."""
        match = _ID.fullmatch(self.full_id)
        if not match:
            raise BadValueError(self.full_id, "is not a job id")
        number = match["number"]
        if task := match["task"] or match["old_task"]:
            return f"{number}_{task}", number
        return number, number

    def logged_at(self, zone: tzinfo) -> int:
        """The stamp is in the server's local time, unlike the times in the message."""
        moment = datetime.strptime(self.stamp, "%m/%d/%Y %H:%M:%S").replace(tzinfo=zone)
        return bounded_epoch(self.stamp, moment.timestamp())

    @cached_property
    def values(self) -> dict[str, str]:
        return {
            key: bare or double_quoted or single_quoted
            for key, double_quoted, single_quoted, bare in _PAIR.findall(self.message)
        }

    def get(self, key: str) -> str:
        return self.values.get(key, "")

    def number(self, key: str) -> int | None:
        return count(self.values.get(key, ""))

    def time(self, key: str) -> int | None:
        seconds = self.number(key)
        return bounded_epoch(self.values[key], seconds) if seconds else None

    def seconds(self, key: str) -> int | None:
        return duration_seconds(self.values[key]) if key in self.values else None

    def size_bytes(self, key: str) -> int:
        return size_bytes(self.values[key]) if key in self.values else 0
