"""Finds the streaks of runs in which a node killed those of several people.

Each run is weighed by the logarithm of how much likelier its ending is on a bad node than on a
sound one. Summing the weights in order of time (a CUSUM) shows where trouble starts and ends.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from reports.nodes.runs import EndedRun

FEWEST_PEOPLE = 3
# A bad node is taken to kill this share of the runs that would otherwise have succeeded.
_KILLED_SHARE = 0.5
# Work that has never failed still can, so that no single failure is proof.
_LEAST_FAILURE_SHARE = 0.02
# One person's runs tend to fail together, so however many they are, they weigh no more than this.
_MOST_WEIGHT_OF_A_PERSON = 8.0
_LEAST_STRENGTH = 7.0
# About ten runs in a row that succeed.
_WEIGHT_OF_A_RECOVERY = 6.9


class Trial(NamedTuple):
    """A run on the node, and how often the same work fails elsewhere."""

    run: EndedRun
    failure_share: float

    @property
    def weight(self) -> float:
        if self.run.has_crashed:
            if_sound = max(self.failure_share, _LEAST_FAILURE_SHARE)
            if_bad = if_sound + (1 - if_sound) * _KILLED_SHARE
            return math.log(if_bad / if_sound)
        if self.run.has_failed:
            return 0
        return math.log(1 - _KILLED_SHARE)


@dataclass
class Streak:
    """Runs in order of their ends, from one crash to another."""

    trials: Sequence[Trial]
    # The node has since run enough work well to show that the trouble has passed.
    is_over: bool

    @property
    def crashes(self) -> list[EndedRun]:
        return [trial.run for trial in self.trials if trial.run.has_crashed]

    @cached_property
    def strength(self) -> float:
        """Add up each person's evidence, but for the strongest: nobody accuses a node alone."""
        by_person: dict[str, float] = defaultdict(float)
        for trial in self.trials:
            by_person[trial.run.user] += trial.weight
        accusers = [weight for weight in by_person.values() if weight > 0]
        if len(accusers) < FEWEST_PEOPLE:
            return 0
        weights = [min(weight, _MOST_WEIGHT_OF_A_PERSON) for weight in by_person.values()]
        return sum(weights) - max(weights)


def strength_needed(runs_in_all: int) -> float:
    """The more runs there are, the more streaks of bad luck, so the more it takes."""
    return max(_LEAST_STRENGTH, math.log(runs_in_all + 1) - 1)


def streaks(trials: Sequence[Trial]) -> Iterator[Streak]:
    """Yield each streak from where the sum of the weights starts to rise to where it peaks."""
    first = 0
    last = 0
    total = 0.0
    peak = 0.0
    for position, trial in enumerate(trials):
        total += trial.weight
        if total > peak:
            peak = total
            last = position
        if total > max(peak - _WEIGHT_OF_A_RECOVERY, 0):
            continue
        if peak:
            yield Streak(trials[first : last + 1], is_over=True)
        first = position + 1
        total = 0
        peak = 0
    if peak:
        yield Streak(trials[first : last + 1], is_over=False)
