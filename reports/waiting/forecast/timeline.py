"""A cluster's jobs as columns of numbers, and what stood true of them at any moment.

Everything here counts only what happened before the moment that is asked about. That is why a
replay, which holds the whole history, cannot see the future.
"""

import math
from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from reports.waiting.outlook import Forecast

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]

# The time of what has not happened. It is above every real time, so a group and a time can share
# one number that sorts by both.
NEVER = 2**36
GROUP_STRIDE = 2 * NEVER
# No question looks further back than this time, nor past this many ended runs. So a poll reads a
# bounded part of the history, however busy the cluster is.
LOOKBACK_SECONDS = 14 * 86400
LOOKBACK_RUNS = 20_000


class Origin(IntEnum):
    RUN = 0
    QUEUE = 1
    IMAGINED = 2


@dataclass(frozen=True)
class Timeline:
    """One row for each run or waiting job, in the order in which they became eligible."""

    # That of the run, or of the waiting job.
    pk: Integers
    origin: Integers
    eligible: Integers
    start: Integers
    # When it stopped waiting, by starting or by being cancelled.
    left_queue: Integers
    end: Integers
    # A waiting array is one row for many tasks. A job that is only imagined has none.
    tasks: Integers
    cores: Integers
    gpus: Integers
    memory_mib: Integers
    limit_seconds: Integers
    # Names are held as numbers.
    user: Integers
    queue: Integers
    qos: Integers

    def rows_eligible(self, since: int, before: int) -> Integers:
        return np.flatnonzero((self.eligible >= since) & (self.eligible < before))

    def joined_by(self, other: "Timeline") -> "Timeline":
        columns = {
            field.name: np.concatenate([getattr(self, field.name), getattr(other, field.name)])
            for field in fields(self)
        }
        return Timeline(**columns).only(np.argsort(columns["eligible"], kind="stable"))

    def only(self, rows: Integers) -> "Timeline":
        return Timeline(**{field.name: getattr(self, field.name)[rows] for field in fields(self)})

    @cached_property
    def cores_class(self) -> Integers:
        """Jobs of one class are within a factor of two in cores."""
        return np.log2(np.maximum(self.cores, 1)).astype(np.int64)

    @cached_property
    def limit_class(self) -> Integers:
        """Jobs of one class are within a factor of four in time limit."""
        return np.log2(np.maximum(self.limit_seconds, 1)).astype(np.int64) // 2

    @cached_property
    def kind(self) -> Integers:
        """Jobs of one kind are similar: in one queue and class, and alike in having GPUs."""
        has_gpus = np.minimum(self.gpus, 1)
        return groups_by(self.queue, has_gpus, self.cores_class, self.limit_class)


def groups_by(*columns: Integers) -> Integers:
    """Number the rows so that those which agree in every column share a number."""
    groups = np.zeros_like(columns[0])
    for column in columns:
        _, groups = np.unique(groups * GROUP_STRIDE + column, return_inverse=True)
    return groups


class Events:
    """One event of each row, such as its start, sorted by group and then by time."""

    def __init__(self, groups: Integers, times: Integers) -> None:
        keys = groups * GROUP_STRIDE + times
        self.rows = np.argsort(keys, kind="stable")
        self._keys = keys[self.rows]

    def place(self, groups: Integers, moments: Integers | int) -> Integers:
        """Return where in `rows` each group's events reach each moment."""
        return np.searchsorted(self._keys, groups * GROUP_STRIDE + moments)

    def total(self, amounts: Integers, first: Integers, after_last: Integers) -> Integers:
        """Add up the rows' amounts between two places."""
        running_total = np.concatenate([[0], np.cumsum(amounts[self.rows])])
        return np.asarray(running_total[after_last] - running_total[first])


@dataclass(frozen=True)
class Questions:
    """Each asks how much longer one row of a timeline will wait, at one moment."""

    timeline: Timeline
    rows: Integers
    moments: Integers

    @classmethod
    def on_arrival(cls, timeline: Timeline, rows: Integers) -> "Questions":
        return cls(timeline, rows, timeline.eligible[rows])

    @classmethod
    def at(cls, timeline: Timeline, rows: Integers, moment: int) -> "Questions":
        return cls(timeline, rows, np.full_like(rows, moment))

    @property
    def waited_seconds(self) -> Integers:
        return self.moments - self.timeline.eligible[self.rows]

    @cached_property
    def horizons(self) -> Integers:
        """The earliest time that each question looks back to."""
        ends = np.sort(self.timeline.end)
        places = np.searchsorted(ends, self.moments) - LOOKBACK_RUNS
        by_runs = np.where(places >= 0, ends[np.maximum(places, 0)], 0)
        return np.asarray(np.maximum(by_runs, self.moments - LOOKBACK_SECONDS))

    def only(self, places: Integers) -> "Questions":
        return Questions(self.timeline, self.rows[places], self.moments[places])

    def on_shorter_timeline(self) -> "Questions":
        """Drop the jobs that ended long before these arrived, or that came afterwards."""
        jobs = self.timeline
        since = jobs.eligible[self.rows].min() - LOOKBACK_SECONDS
        kept = np.flatnonzero((jobs.end >= since) & (jobs.eligible <= self.moments.max()))
        return Questions(jobs.only(kept), np.searchsorted(kept, self.rows), self.moments)


@dataclass(frozen=True)
class Forecasts:
    """The wait that is left, for each of some questions. NaN is no answer."""

    median_seconds: Floats
    # Nine waits in ten should be within this.
    bound_seconds: Floats

    @classmethod
    def unanswered(cls, count: int) -> "Forecasts":
        return cls(np.full(count, np.nan), np.full(count, np.nan))

    def each(self) -> list[Forecast | None]:
        pairs = zip(self.median_seconds.tolist(), self.bound_seconds.tolist(), strict=True)
        return [
            None if math.isnan(median) else Forecast(round(median), round(bound))
            for median, bound in pairs
        ]

    def fill(self, places: Integers, answers: "Forecasts") -> None:
        self.median_seconds[places] = answers.median_seconds
        self.bound_seconds[places] = answers.bound_seconds


def to_scale(seconds: Integers | Floats) -> Floats:
    """On this scale an error is a factor, and less than a minute hardly counts."""
    return np.log(seconds + 60.0)


def from_scale(values: Floats) -> Floats:
    return np.asarray(np.maximum(np.exp(values) - 60, 0))


class Before:
    """The events that came before each question's moment, in the group of its own row."""

    def __init__(self, questions: Questions, groups: Integers, times: Integers) -> None:
        self._questions = questions
        self._groups = groups[questions.rows]
        self._events = Events(groups, times)
        self._first = self._events.place(self._groups, 0)
        self._now = self._events.place(self._groups, questions.moments)

    def total(self, amounts: Integers) -> Integers:
        return self._events.total(amounts, self._first, self._now)

    def recent_total(self, amounts: Integers, seconds: int) -> Integers:
        since = np.maximum(self._questions.moments - seconds, self._questions.horizons)
        return self._events.total(amounts, self._events.place(self._groups, since), self._now)

    def latest(self, values: Integers, count: int) -> Floats:
        """Return a line for each question: its latest events' values, filled up with NaN."""
        places = self._now[:, np.newaxis] - np.arange(1, count + 1)
        first_recent = self._events.place(self._groups, self._questions.horizons)
        is_recent = places >= first_recent[:, np.newaxis]
        found = values[self._events.rows][np.maximum(places, 0)]
        return np.where(is_recent, found, np.nan)

    def total_up_to_own(self, amounts: Integers) -> Integers:
        """Add up the events before the row's own, in which those of one second have an order."""
        place_of_row = np.argsort(self._events.rows)
        return self._events.total(amounts, self._first, place_of_row[self._questions.rows])


def quantile_of_lines(lines: Floats, share: float) -> Floats:
    """Return each line's value at a share, leaving out NaN. numpy's nanquantile is far slower."""
    known = np.count_nonzero(~np.isnan(lines), axis=1)
    ranks = np.maximum(np.ceil(share * known).astype(np.int64) - 1, 0)
    return np.asarray(np.sort(lines, axis=1)[np.arange(len(lines)), ranks])
