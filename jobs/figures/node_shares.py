"""Shares a node's meter among the runs that were on the node together.

At each moment the node's power goes to the runs by their cores. A run's meter gives only its mean
power, so where shorter runs with meters lie inside it, theirs tell when that power was drawn.
A run's share depends only on the runs that overlap it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from heapq import heappop, heappush
from itertools import groupby
from math import fsum, inf
from operator import attrgetter

from jobs.sources.slurm import hostlist

# Sums of whole numbers come out the same whichever other runs were read.
_SCALE = 2**60
_THOUSANDTHS = 1000
_SHARE_DIGITS = 9


@dataclass(slots=True)
class Placed:
    """Where and when a run was. These are a Job's columns, but any unique number serves as `pk`."""

    pk: int
    start: int
    until: int
    node_list: str
    cores: int | None
    accounted_joules: int | None
    node_share: float | None = None


@lru_cache(maxsize=8192)
def nodes_in(node_list: str) -> frozenset[str]:
    try:
        return frozenset(hostlist.expand(node_list))
    except ValueError:
        return frozenset()


class _Node:
    """Its clock runs slower the fuller it is, and so counts the seconds for each unit of weight."""

    def __init__(self) -> None:
        self.stays: list[_Stay] = []
        self._weight = 0
        self._moment = 0
        self._clock = 0

    def add_weight(self, moment: int, weight: int) -> int:
        """Return what the clock then reads."""
        if self._weight:
            self._clock += (moment - self._moment) * _SCALE // self._weight
        self._moment = moment
        self._weight += weight
        return self._clock


class _Stay:
    """A run's time on one of its nodes. The rest is what the stays inside it do not cover."""

    def __init__(self, run: Placed, node: _Node, weight: int, joules: float) -> None:
        self._node = node
        self._weight = weight
        self._joules = self._rest_joules = joules
        self._until = run.until
        self._seconds = self._rest_seconds = run.until - run.start
        self._first_clock = node.add_weight(run.start, weight)
        self._inner_clock = 0
        self._inner_joules_per_weight = 0.0
        self._covered_until = run.start
        self._outer_stays: list[_Stay] = []
        if not joules:
            return
        for outer in node.stays:
            # The stays that count inside another do not overlap each other.
            is_inside = outer._covered_until <= run.start and run.until <= outer._until
            if is_inside and self._seconds < outer._seconds:
                outer._covered_until = run.until
                self._outer_stays.append(outer)
        node.stays.append(self)

    def end(self) -> float:
        """Return the share of its own reading that falls to it."""
        clock = self._node.add_weight(self._until, -self._weight) - self._first_clock
        if not self._joules:
            return 0
        self._node.stays.remove(self)

        # What a run of weight 1 would have been given, had it been there for all of this stay.
        joules_per_weight = self._inner_joules_per_weight
        if self._rest_seconds and self._rest_joules > 0:
            rest_clock = clock - self._inner_clock
            joules_per_weight += self._rest_joules / self._rest_seconds * rest_clock / _SCALE
        else:
            # The inner readings leave nothing over, so they give the shape and not the amount.
            joules_per_weight *= self._joules / (self._joules - self._rest_joules)

        for outer in self._outer_stays:
            outer._inner_joules_per_weight += joules_per_weight
            outer._inner_clock += clock
            outer._rest_joules -= self._joules
            outer._rest_seconds -= self._seconds
        return joules_per_weight * self._weight / self._joules


class Meters:
    """Follows the nodes through time, and remembers only the runs that are on them."""

    def __init__(self) -> None:
        self._nodes: dict[str, _Node] = defaultdict(_Node)
        # A heap. Of the runs that end together, the inner ones come first.
        self._running: list[tuple[int, int, int, Placed, list[_Stay]]] = []

    def shares(self, runs: Iterable[Placed], until: float = inf) -> Iterator[tuple[Placed, float]]:
        """Yield the metered runs that have ended by `until`, each with its share.

        The runs must come in the order of their starts, and each must have nodes and a length.
        """
        for start, starting in groupby(runs, attrgetter("start")):
            yield from self._end_runs(start)
            together = list(starting)
            if len(together) > 1:
                together.sort(key=_longest_first)
            for run in together:
                self._start(run)
        yield from self._end_runs(until)

    def _start(self, run: Placed) -> None:
        names = nodes_in(run.node_list)
        weight = round((run.cores or 1) / len(names) * _THOUSANDTHS) or 1
        joules = (run.accounted_joules or 0) / len(names)
        stays = [_Stay(run, self._nodes[name], weight, joules) for name in names]
        heappush(self._running, (run.until, -run.start, run.pk, run, stays))

    def _end_runs(self, moment: float) -> Iterator[tuple[Placed, float]]:
        while self._running and self._running[0][0] <= moment:
            _, _, _, run, stays = heappop(self._running)
            mean_share = fsum(map(_Stay.end, stays)) / len(stays)
            if run.accounted_joules:
                yield run, round(mean_share, _SHARE_DIGITS)


def _longest_first(run: Placed) -> tuple[int, float]:
    return -run.until, (run.accounted_joules or 0) / len(nodes_in(run.node_list))
