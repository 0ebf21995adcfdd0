"""Shares the meters among the runs of a load as they pass, so that most are written only once.

`sharing.share_meters` then corrects those that have neighbours which were not seen here.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from math import inf
from operator import attrgetter

from jobs.figures.node_shares import Meters, Placed, nodes_in
from jobs.sources.errors import SourceError
from jobs.sources.records import Record, Run

# A smaller load is likely to lack its runs' neighbours, and is quick to write again.
_RUNS_AT_ONCE = 1000
# sacct lists runs as they were submitted, so a later one seldom starts before all of this many.
_LATEST_RUNS = 200
# A file in another order would be held back whole.
_MOST_RUNS_HELD = 16_000

_start = attrgetter("start")


def with_first_shares(records: Iterable[Record]) -> Iterator[Record]:
    """Yield the same records, but hold a metered run back until its neighbours have passed."""
    held = _HeldRuns()
    runs: list[Run] = []
    try:
        for record in records:
            if not isinstance(record, Run):
                yield record
                continue
            runs.append(record)
            if len(runs) == _RUNS_AT_ONCE:
                yield from held.take(runs)
                runs = []
    except SourceError:
        yield from held.take_last(runs)
        raise
    yield from held.take_last(runs)


class _HeldRuns:
    """Its methods yield the runs that need be held no longer."""

    def __init__(self) -> None:
        self._numbers = count()
        self._by_number: dict[int, Run] = {}
        self._meters = Meters()
        # The meters have been followed up to this moment, and these runs start after it.
        self._reached = 0
        self._waiting: list[Placed] = []

    def take(self, runs: Sequence[Run]) -> Iterator[Run]:
        if not self._by_number and not any(run.accounted_joules for run in runs):
            yield from runs
            return
        moment = min(run.start or run.until for run in runs[-_LATEST_RUNS:])
        is_full = max(len(self._by_number), len(self._waiting)) > _MOST_RUNS_HELD
        if is_full or moment < self._reached:
            # With every node emptied, the meters can begin anew at any time.
            yield from self._follow_meters(inf)
            self._reached = 0
        yield from self._hold(runs)
        yield from self._follow_meters(moment)
        self._reached = moment

    def take_last(self, runs: Sequence[Run]) -> Iterator[Run]:
        if not self._reached and not self._by_number:
            yield from runs
            return
        yield from self._hold(runs)
        yield from self._follow_meters(inf)

    def _hold(self, runs: Sequence[Run]) -> Iterator[Run]:
        for run, number in zip(runs, self._numbers, strict=False):
            start = run.start
            if not start or not self._reached <= start < run.until or not nodes_in(run.node_list):
                yield run
                continue
            joules = run.accounted_joules
            self._waiting.append(Placed(number, start, run.until, run.node_list, run.cores, joules))
            if joules:
                self._by_number[number] = run
            else:
                yield run

    def _follow_meters(self, until: float) -> Iterator[Run]:
        self._waiting.sort(key=_start)
        started = bisect_left(self._waiting, until, key=_start)
        for placed, share in self._meters.shares(self._waiting[:started], until):
            run = self._by_number.pop(placed.pk)
            run.node_share = share
            yield run
        del self._waiting[:started]
