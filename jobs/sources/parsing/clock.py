"""Timestamps to epoch seconds, also in the hour that happens twice when the clocks go back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import product, starmap
from zoneinfo import ZoneInfo

from jobs.sources.parsing.dates import DateParser, has_offset
from jobs.sources.parsing.values import ABSENT, SECONDS_INTO_HOUR, UNSET_32_BITS, bounded_epoch

# The length of "2026-01-31T09", which ":MM:SS" follows.
_HOUR_END = 13
_EPOCH_DIGITS = 10
# In another zone than the one it was printed in, an unset time is out by up to a day.
_DAY_SECONDS = 86400


@dataclass(slots=True)
class RunTimes:
    submit: int | None
    eligible: int | None
    start: int | None
    end: int | None


class Clock:
    """Turns one file's timestamps into epoch seconds."""

    def __init__(
        self, zone: ZoneInfo, date_order: str = "", lines: Callable[[], Iterable[str]] = tuple
    ) -> None:
        self.zone = zone
        self._parser = DateParser(zone, date_order, lines)
        # Each local hour is parsed once, unless the clocks change in it.
        self._hour_starts: dict[str, int] = {}
        self._repeated_times_seen = 0

    def read(self, text: str) -> int | None:
        """Return the time, taking the first where it happened twice."""
        if len(text) == _EPOCH_DIGITS and text.isdecimal():
            return _epoch(text, int(text))
        try:
            return self._hour_starts[text[:_HOUR_END]] + SECONDS_INTO_HOUR[text[_HOUR_END:]]
        except KeyError:
            # The hour is new, or the time is written in another way.
            pass
        return self._readings(text)[0]

    def latest(self, text: str) -> int | None:
        """Return the time, taking the second where it happened twice."""
        return self._readings(text)[-1]

    def zone_needed_for(self, text: str) -> str:
        """Return the zone's name, or "" if the time does not depend on it."""
        if text[_HOUR_END:] in SECONDS_INTO_HOUR:
            return self.zone.key
        if text.isdigit() or has_offset(text):
            return ""
        return self.zone.key

    def read_run(
        self, submit: str, eligible: str, start: str, end: str, held_seconds: int | None
    ) -> RunTimes:
        """In a repeated hour, the order of a run's times and its duration tell which is meant."""
        seen_before = self._repeated_times_seen
        submitted_at = self.read(submit)
        eligible_at = submitted_at if eligible == submit else self.read(eligible)
        times = RunTimes(submitted_at, eligible_at, self.read(start), self.read(end))
        if self._repeated_times_seen == seen_before:
            return times
        readings = [self._readings(text) for text in (submit, eligible, start, end)]
        candidates = starmap(RunTimes, product(*readings))
        return min(candidates, key=lambda candidate: _misfit(candidate, held_seconds))

    def _readings(self, text: str) -> list[int | None]:
        """Return every time that the text can mean, earliest first."""
        if text.isdecimal() and len(text) <= 20:
            return [_epoch(text, int(text))]
        if text in ABSENT:
            return [None]
        moment = self._parser.parse(text)
        first = _epoch(text, moment.timestamp())
        second = _epoch(text, moment.replace(fold=1).timestamp())
        if first is None or second is None:
            return [None]
        if first != second:
            self._repeated_times_seen += 1
            return [min(first, second), max(first, second)]
        if text[_HOUR_END:] in SECONDS_INTO_HOUR and _is_in_steady_hour(moment):
            self._hour_starts[text[:_HOUR_END]] = first - SECONDS_INTO_HOUR[text[_HOUR_END:]]
        return [first]


def _epoch(text: str, seconds: float) -> int | None:
    """Slurm's unset times are 0 and the end of 32 bits, which print as 1970 and 2106."""
    if abs(seconds) < _DAY_SECONDS or abs(seconds - UNSET_32_BITS) < _DAY_SECONDS:
        return None
    return bounded_epoch(text, seconds)


def _is_in_steady_hour(moment: datetime) -> bool:
    """Some zones change their clocks by half an hour, so both ends of the hour must agree."""
    hour_start = moment.replace(minute=0, second=0)
    hour_end = moment.replace(minute=59, second=59, fold=1)
    return hour_start.utcoffset() == hour_end.utcoffset()


def _misfit(times: RunTimes, held_seconds: int | None) -> tuple[bool, int, int]:
    """Rank a reading: in order first, then true to the duration, then the shortest."""
    in_turn = (times.submit, times.eligible, times.start, times.end)
    known = [time for time in in_turn if time is not None]
    is_out_of_order = known != sorted(known)
    unexplained_seconds = 0
    if times.start and times.end and held_seconds is not None:
        unexplained_seconds = abs(times.end - times.start - held_seconds)
    return is_out_of_order, unexplained_seconds, known[-1] - known[0]
