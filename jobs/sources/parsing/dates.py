"""Dates as Slurm prints them and as spreadsheets save them. Day and month are never guessed."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime, tzinfo
from functools import cached_property

from jobs.sources.errors import SourceError
from jobs.sources.parsing.values import BadValueError

DAY_FIRST = "dmy"
MONTH_FIRST = "mdy"

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_OFFSET = r"Z|UTC|[+-]\d\d:?\d\d"
_STAMP = re.compile(
    r"(?P<left>\d{1,4}|[a-z]{3,9})(?P<mark>[-/. ])(?P<middle>\d{1,2}|[a-z]{3,9}),?[-/. ]"
    r"(?P<right>\d{1,4})"
    r"((T|,? +)(?P<hour>\d{1,2}):(?P<minute>\d\d)(:(?P<second>\d\d)([.,]\d+)?)?"
    rf"\s?(?P<half>[ap]m)?\s?(?P<offset>{_OFFSET})?)?",
    re.IGNORECASE | re.ASCII,
)
_ENDS_IN_OFFSET = re.compile(rf"({_OFFSET})$", re.IGNORECASE)
_DAY_AND_MONTH = re.compile(
    r"(?<![\d/-])(\d\d?)[/-](\d\d?)[/-](?:\d{4}|\d\d),? +\d\d?:\d\d", re.ASCII
)


def has_offset(text: str) -> bool:
    return _ENDS_IN_OFFSET.search(text) is not None


class DateParser:
    """Parses one file's dates. Its lines are searched only if the order of 01/02 is in doubt."""

    def __init__(self, zone: tzinfo, order: str, lines: Callable[[], Iterable[str]]) -> None:
        self._zone = zone
        self._given_order = order
        self._lines = lines

    def parse(self, text: str) -> datetime:
        stamp = _STAMP.fullmatch(text.replace("\u202f", " "))
        if not stamp:
            raise BadValueError(text, "is not a date and time")
        if stamp["second"] is None:
            raise SourceError(
                f"the time {text!r} has no seconds, as happens when a spreadsheet saves a file. "
                "Load the scheduler's own output instead"
            )
        try:
            return self._moment(stamp)
        except ValueError:
            raise BadValueError(text, "is not a date and time") from None

    def _moment(self, stamp: re.Match[str]) -> datetime:
        year, month, day = self._year_month_day(stamp)
        zone: tzinfo | None = self._zone
        if stamp["offset"]:
            zone = datetime.strptime(stamp["offset"].upper().replace("UTC", "Z"), "%z").tzinfo
        return datetime(
            year=int("20" + year if len(year) == 2 else year),
            month=_month_number(month),
            day=int(day),
            hour=_hour(stamp),
            minute=int(stamp["minute"]),
            second=int(stamp["second"]),
            tzinfo=zone,
        )

    def _year_month_day(self, stamp: re.Match[str]) -> tuple[str, str, str]:
        left, middle, right = stamp.group("left", "middle", "right")
        if left.isdigit() and len(left) == 4:
            return left, middle, right
        if middle.isalpha() or (left.isdigit() and self._order_of(stamp) == DAY_FIRST):
            return right, middle, left
        return right, left, middle

    def _order_of(self, stamp: re.Match[str]) -> str:
        if self._given_order:
            return self._given_order
        # No locale writes the month first with dots.
        if stamp["mark"] == ".":
            return DAY_FIRST
        if len(self._orders_in_file) == 1:
            return self._orders_in_file[0]
        raise SourceError(
            f"nothing in the file settles whether {stamp[0]!r} has the day or the month first. "
            "Add --date-order dmy or --date-order mdy"
        )

    @cached_property
    def _orders_in_file(self) -> list[str]:
        orders = set()
        for line in self._lines():
            for left, middle in _DAY_AND_MONTH.findall(line):
                if int(left) > 12:
                    orders.add(DAY_FIRST)
                if int(middle) > 12:
                    orders.add(MONTH_FIRST)
        return list(orders)


def _month_number(text: str) -> int:
    if text.isalpha():
        return _MONTHS.index(text[:3].lower()) + 1
    return int(text)


def _hour(stamp: re.Match[str]) -> int:
    hour = int(stamp["hour"])
    if stamp["half"] is None:
        return hour
    if stamp["half"].lower() == "pm":
        return hour % 12 + 12
    return hour % 12
