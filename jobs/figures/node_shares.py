"""Shares a node's meter among the runs that were on the node together.

At each moment the node's power goes to the runs by their cores. A run's meter gives only its mean
power, so where shorter runs with meters lie inside it, theirs tell when that power was drawn.
A run's share depends only on the runs that overlap it.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

# Sums of whole numbers come out the same whichever other runs were read.
_SCALE = 2**60
_THOUSANDTHS = 1000


class Stay(NamedTuple):
    """A run's time on each one of its nodes, with its cores and its reading for one node."""

    start: int
    until: int
    pk: int
    cores: float
    joules: float | None

    @property
    def seconds(self) -> int:
        return self.until - self.start

    @property
    def weight(self) -> int:
        return max(round(self.cores * _THOUSANDTHS), 1)


def shares_of_node(stays: Sequence[Stay]) -> dict[int, float]:
    """Return the share of its own reading that falls to each run that has one."""
    clock = _seconds_per_weight(stays)
    metered = sorted((stay for stay in stays if stay.joules), key=_earliest_and_longest)
    starts = [stay.start for stay in metered]
    # What a run of weight 1 would have been given, had it been there for all of each stay.
    joules_per_weight: dict[int, float] = {}
    shares = {}
    for stay in sorted(metered, key=attrgetter("seconds")):
        joules = stay.joules or 0
        rest_joules = joules
        rest_seconds = stay.seconds
        rest_clock = clock[stay.until] - clock[stay.start]
        given = 0.0
        for inner in _stays_inside(stay, metered, starts):
            given += joules_per_weight[inner.pk]
            rest_joules -= inner.joules or 0
            rest_seconds -= inner.seconds
            rest_clock -= clock[inner.until] - clock[inner.start]

        if rest_seconds and rest_joules > 0:
            given += rest_joules / rest_seconds * rest_clock / _SCALE
        else:
            # The inner readings leave nothing over, so they give the shape and not the amount.
            given *= joules / (joules - rest_joules)
        joules_per_weight[stay.pk] = given
        shares[stay.pk] = given * stay.weight / joules
    return shares


def _earliest_and_longest(stay: Stay) -> tuple[int, int, float]:
    return stay.start, -stay.until, stay.joules or 0


def _seconds_per_weight(stays: Sequence[Stay]) -> dict[int, int]:
    """Return a clock, read at each start and end, that runs slower the fuller the node is."""
    changes: dict[int, int] = defaultdict(int)
    for stay in stays:
        changes[stay.start] += stay.weight
        changes[stay.until] -= stay.weight
    moments = sorted(changes)
    clock = dict.fromkeys(moments, 0)
    weight = 0
    for since, before in pairwise(moments):
        weight += changes[since]
        passed = (before - since) * _SCALE // weight if weight else 0
        clock[before] = clock[since] + passed
    return clock


def _stays_inside(outer: Stay, metered: Sequence[Stay], starts: Sequence[int]) -> Iterator[Stay]:
    """Yield shorter stays that lie within this one, and do not overlap each other."""
    place = bisect_left(starts, outer.start)
    while place < len(starts) and starts[place] < outer.until:
        stay = metered[place]
        if stay.until <= outer.until and stay.seconds < outer.seconds:
            yield stay
            place = bisect_left(starts, stay.until, place)
        else:
            place += 1
