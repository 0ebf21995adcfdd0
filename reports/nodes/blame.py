"""Decides which streaks of failures are a node's own doing."""

from collections.abc import Iterable, Mapping

import numpy as np

from reports.nodes.arrays import Array, EndedRuns
from reports.nodes.episodes import (
    Streak,
    Trials,
    crashes_among,
    strength_needed,
    strong_streaks,
)
from reports.nodes.runs import FEWEST_PEOPLE

# Runs that one outage kills do not all end in the same second.
_OUTAGE_MARGIN_SECONDS = 300


def blamed_streaks(
    trials_by_node: Mapping[str, Trials], all_runs: EndedRuns
) -> dict[str, list[Streak]]:
    """Return the streaks of each suspect node.

    A run on several nodes accuses them all. So nodes are taken from the most accused down, and a
    crash that a worse node explains is not held against its neighbours.
    """
    needed = strength_needed(len(all_runs))

    def accusing(trials: Trials) -> list[Streak]:
        strong = strong_streaks(trials, needed)
        return [streak for streak in strong if not _was_an_outage(streak, all_runs)]

    accusations = {}
    for node, trials in trials_by_node.items():
        if found := accusing(trials):
            accusations[node] = _weight_of(found)

    blamed = {}
    explained_by_weight: dict[int, float] = {}
    for node, weight in sorted(accusations.items(), key=lambda item: item[1], reverse=True):
        trials = trials_by_node[node]
        is_unexplained = [explained_by_weight.get(pk, 0) <= weight for pk in trials["pk"]]
        if found := accusing(trials[is_unexplained]):
            blamed[node] = found
        for streak in found:
            for pk in crashes_among(streak.trials)["pk"]:
                explained_by_weight.setdefault(pk, weight)
    return blamed


def _weight_of(found: Iterable[Streak]) -> float:
    return float(sum(streak.trials["weight"].sum() for streak in found))


def _was_an_outage(streak: Streak, runs: EndedRuns) -> bool:
    """When most people's runs crash on most other nodes too, the cause is something shared."""
    ends = streak.trials["until"]
    first = runs.until.searchsorted(ends[0] - _OUTAGE_MARGIN_SECONDS, "left")
    after_last = runs.until.searchsorted(ends[-1] + _OUTAGE_MARGIN_SECONDS, "right")
    meanwhile = np.arange(first, after_last)
    elsewhere = meanwhile[~np.isin(runs.place[meanwhile], streak.trials["place"])]
    has_crashed = runs.has_crashed[elsewhere]
    if not _most_crashed(has_crashed, groups=runs.place[elsewhere]):
        return False
    return _most_crashed(has_crashed, groups=runs.user[elsewhere])


def _most_crashed(has_crashed: Array, groups: Array) -> bool:
    """Whether most runs crashed in several groups, and those are most of the groups."""
    _, group, runs_in_group = np.unique(groups, return_inverse=True, return_counts=True)
    stricken = int(np.count_nonzero(np.bincount(group, has_crashed) > runs_in_group / 2))
    return stricken >= FEWEST_PEOPLE and stricken > len(runs_in_group) / 2
