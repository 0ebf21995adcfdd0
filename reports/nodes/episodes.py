"""Finds the streaks of runs in which a node killed those of several people.

Each run is weighed by the logarithm of how much likelier its ending is on a bad node than on a
sound one. Summing the weights in order of time (a CUSUM) shows where trouble starts and ends.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from reports.nodes.arrays import Array, EndedRuns
from reports.nodes.runs import FEWEST_PEOPLE
from reports.nodes.verdicts import Tally

# A bad node is taken to kill this share of the runs that would otherwise have succeeded.
_KILLED_SHARE = 0.5
# Work that has never failed still can, so that no single failure is proof.
_LEAST_FAILURE_SHARE = 0.02
# One person's runs tend to fail together, so however many they are, they weigh no more than this.
_MOST_WEIGHT_OF_A_PERSON = 8.0
_LEAST_STRENGTH = 7.0
# About ten runs in a row that succeed.
_WEIGHT_OF_A_RECOVERY = 6.9


# A trial is a run on one node. `failure_share` is how often the same work fails elsewhere.
TRIAL = [
    ("pk", int),
    ("until", int),
    ("user", object),
    ("place", int),
    ("has_failed", bool),
    ("has_crashed", bool),
    ("failure_share", float),
    ("weight", float),
]
# An array of `TRIAL`, in order of their ends.
Trials = Array
NO_TRIALS: Trials = np.zeros(0, TRIAL)


def trials_of(runs: EndedRuns, run_of_trial: Array, failure_shares: Array) -> Trials:
    trials = np.zeros(len(run_of_trial), TRIAL)
    trials["pk"] = runs.pk[run_of_trial]
    trials["until"] = runs.until[run_of_trial]
    trials["user"] = runs.user[run_of_trial]
    trials["place"] = runs.place[run_of_trial]
    trials["has_failed"] = runs.has_failed[run_of_trial]
    trials["has_crashed"] = runs.has_crashed[run_of_trial]
    trials["failure_share"] = failure_shares

    if_sound = np.maximum(failure_shares, _LEAST_FAILURE_SHARE)
    if_bad = if_sound + (1 - if_sound) * _KILLED_SHARE
    trials["weight"] = np.select(
        [trials["has_crashed"], trials["has_failed"]],
        [np.log(if_bad / if_sound), 0],
        default=math.log(1 - _KILLED_SHARE),
    )
    return trials


def crashes_among(trials: Trials) -> Trials:
    crashes: Trials = trials[trials["has_crashed"]]
    return crashes


def tally_of(trials: Trials) -> Tally:
    return Tally(
        runs=len(trials),
        failed=int(np.count_nonzero(trials["has_failed"])),
        expected_failed=float(trials["failure_share"].sum()),
        users=len(set(trials["user"].tolist())),
    )


@dataclass
class Streak:
    """The trials from one crash to another."""

    trials: Trials
    # The node has since run enough work well to show that the trouble has passed.
    is_over: bool


def strength_needed(runs_in_all: int) -> float:
    """The more runs there are, the more streaks of bad luck, so the more it takes."""
    return max(_LEAST_STRENGTH, math.log(runs_in_all + 1) - 1)


def strong_streaks(trials: Trials, needed: float) -> Iterator[Streak]:
    users = trials["user"].tolist()
    weights = trials["weight"].tolist()
    for span, is_over in _rises(weights):
        if _strength(users[span], weights[span]) >= needed:
            yield Streak(trials[span], is_over)


def _strength(users: list[str], weights: list[float]) -> float:
    """Add up each person's evidence, but for the strongest: nobody accuses a node alone."""
    if len(users) < FEWEST_PEOPLE:
        return 0
    by_person: dict[str, float] = defaultdict(float)
    for user, weight in zip(users, weights, strict=True):
        by_person[user] += weight
    accusers = [weight for weight in by_person.values() if weight > 0]
    if len(accusers) < FEWEST_PEOPLE:
        return 0
    capped = [min(weight, _MOST_WEIGHT_OF_A_PERSON) for weight in by_person.values()]
    return sum(capped) - max(capped)


def _rises(weights: list[float]) -> Iterator[tuple[slice, bool]]:
    """Yield each span from where the sum starts to rise to its peak, and whether it fell again."""
    first = 0
    last = 0
    total = 0.0
    peak = 0.0
    for position, weight in enumerate(weights):
        total += weight
        if total > peak:
            peak = total
            last = position
        if total > 0 and total > peak - _WEIGHT_OF_A_RECOVERY:
            continue
        if peak:
            yield slice(first, last + 1), True
        first = position + 1
        total = 0.0
        peak = 0.0
    if peak:
        yield slice(first, last + 1), False
