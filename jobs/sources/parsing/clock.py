"""Timestamps in a cluster's local time, as Slurm prints them and as spreadsheets save them."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cached_property
from itertools import product
from zoneinfo import ZoneInfo

from jobs.sources.errors import SourceError
from jobs.sources.parsing.values import ABSENT, SECONDS_INTO_HOUR, BadValueError, bounded_epoch

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_STAMP = re.compile(
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?P<mark>[-/. ])(?P<b>\d{1,2}|[a-z]{3,9}),?[-/. ](?P<c>\d{1,4})"
    r"(?:(?:T|,? +)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r"\s?(?P<half>[ap]m)?\s?(?P<offset>Z|UTC|[+-]\d\d:?\d\d)?)?",
    re.IGNORECASE | re.ASCII,
)
_OFFSET = re.compile(r"(Z|UTC|[+-]\d\d:?\d\d)$", re.IGNORECASE)
_DAY_AND_MONTH = re.compile(
    r"(?<![\d/-])(\d\d?)[/-](\d\d?)[/-](?:\d{4}|\d\d),? +\d\d?:\d\d", re.ASCII
)


class Clock:
    """Turns one file's timestamps into epoch seconds."""

    def __init__(
        self, zone: ZoneInfo, date_order: str = "", lines: Callable[[], Iterable[str]] = tuple
    ) -> None:
        self.zone, self._given_order, self._lines = zone, date_order, lines
        self._hour_starts: dict[str, int] = {}
        self._repeated_hours_seen = 0

    def read(self, text: str) -> int | None:
        """Return the time, taking the first where the clocks went back and it happened twice."""
        try:
            return self._hour_starts[text[:13]] + SECONDS_INTO_HOUR[text[13:]]
        except KeyError:
            return self._readings(text)[0]

    def latest(self, text: str) -> int | None:
        return self._readings(text)[-1]

    def zone_needed_for(self, text: str) -> str:
        """Return the zone's name, or "" if the time does not depend on it."""
        is_plain = text[13:] in SECONDS_INTO_HOUR
        return self.zone.key if is_plain or not (text.isdigit() or _OFFSET.search(text)) else ""

    def read_run(
        self, submit: str, eligible: str, start: str, end: str, held_seconds: int | None
    ) -> tuple[int | None, ...]:
        """Return a run's four times. In a repeated hour, its duration and their order tell which is meant."""
        seen, read = self._repeated_hours_seen, self.read
        submitted = read(submit)
        times = (
            submitted,
            submitted if eligible == submit else read(eligible),
            read(start),
            read(end),
        )
        if seen == self._repeated_hours_seen:
            return times

        def misfit(times: tuple[int | None, ...]) -> tuple[int, int, int]:
            known = [time for time in times if time is not None]
            began, ended = times[2:]
            gap = (
                abs(ended - began - held_seconds)
                if began and ended and held_seconds is not None
                else 0
            )
            return known != sorted(known), gap, known[-1] - known[0]

        return min(product(*map(self._readings, (submit, eligible, start, end))), key=misfit)

    def _readings(self, text: str) -> tuple[int | None, ...]:
        if text in ABSENT or text == "0":
            return (None,)
        if text.isascii() and text.isdigit() and len(text) < 19:
            return (bounded_epoch(text, int(text)),)
        moment = self._parse(text)
        first, second = (
            bounded_epoch(text, moment.replace(fold=fold).timestamp()) for fold in (0, 1)
        )
        if first != second:
            self._repeated_hours_seen += 1
            return min(first, second), max(first, second)
        # Some zones change their clocks by half an hour, so both ends of the hour must agree.
        edges = moment.replace(minute=0, second=0), moment.replace(minute=59, second=59, fold=1)
        if text[13:] in SECONDS_INTO_HOUR and edges[0].utcoffset() == edges[1].utcoffset():
            self._hour_starts[text[:13]] = first - SECONDS_INTO_HOUR[text[13:]]
        return (first,)

    def _parse(self, text: str) -> datetime:
        match = _STAMP.fullmatch(text.replace("\u202f", " "))
        if not match:
            raise BadValueError(text, "is not a date and time")
        if match["second"] is None:
            raise SourceError(
                f"the time {text!r} has no seconds, as happens when a spreadsheet saves a file. "
                "Load the scheduler's own output instead"
            )
        hour = int(match["hour"])
        if match["half"]:
            hour = hour % 12 + (12 if match["half"].lower() == "pm" else 0)
        try:
            year, month, day = self._year_month_day(match)
            moment = datetime(
                year, month, day, hour, int(match["minute"]), int(match["second"]), tzinfo=self.zone
            )
            if offset := match["offset"]:
                offset = offset.upper().replace("UTC", "Z")
                return datetime.fromisoformat(moment.replace(tzinfo=None).isoformat() + offset)
        except ValueError:
            raise BadValueError(text, "is not a date and time") from None
        return moment

    def _year_month_day(self, match: re.Match[str]) -> tuple[int, int, int]:
        a, b, c = match["a"], match["b"], match["c"]
        if a.isdigit() and len(a) == 4:
            year, month, day = a, b, c
        elif b.isalpha() or (a.isdigit() and self._day_comes_first(match)):
            day, month, year = a, b, c
        else:
            month, day, year = a, b, c
        month_number = _MONTHS.index(month[:3].lower()) + 1 if month.isalpha() else int(month)
        return int(year) + (2000 if len(year) == 2 else 0), month_number, int(day)

    def _day_comes_first(self, match: re.Match[str]) -> bool:
        # No locale writes the month first with dots.
        order = self._given_order or ("dmy" if match["mark"] == "." else self._order_in_file)
        if not order:
            raise SourceError(
                f"nothing in the file settles whether {match[0]!r} has the day or the month first. "
                "Add --date-order dmy or --date-order mdy"
            )
        return order == "dmy"

    @cached_property
    def _order_in_file(self) -> str:
        orders = {
            order
            for line in self._lines()
            for first, second in _DAY_AND_MONTH.findall(line)
            for order, day in (("dmy", first), ("mdy", second))
            if int(day) > 12
        }
        return orders.pop() if len(orders) == 1 else ""
