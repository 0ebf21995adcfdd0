"""Decides which streaks of failures are a node's own doing."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter

from reports.nodes.episodes import FEWEST_PEOPLE, Streak, Trial, streaks, strength_needed
from reports.nodes.runs import EndedRun

# Runs that one outage kills do not all end in the same second.
_OUTAGE_MARGIN_SECONDS = 300


def blamed_streaks(
    trials_by_node: Mapping[str, Sequence[Trial]], all_runs: Sequence[EndedRun]
) -> dict[str, list[Streak]]:
    """Return the streaks of each suspect node. All runs must be in order of their ends.

    A run on several nodes accuses them all. So nodes are taken from the most accused down, and a
    crash that a worse node explains is not held against its neighbours.
    """
    needed = strength_needed(len(all_runs))

    def accusing(trials: Sequence[Trial]) -> list[Streak]:
        strong = [streak for streak in streaks(trials) if streak.strength >= needed]
        return [streak for streak in strong if not _was_an_outage(streak, all_runs)]

    accusations = {}
    for node, trials in trials_by_node.items():
        if found := accusing(trials):
            accusations[node] = _weight_of(found)

    blamed = {}
    explained_by_weight: dict[int, float] = {}
    for node, weight in sorted(accusations.items(), key=lambda item: item[1], reverse=True):
        unexplained = [
            trial
            for trial in trials_by_node[node]
            if explained_by_weight.get(trial.run.pk, 0) <= weight
        ]
        if found := accusing(unexplained):
            blamed[node] = found
        for streak in found:
            for run in streak.crashes:
                explained_by_weight.setdefault(run.pk, weight)
    return blamed


def _weight_of(found: Iterable[Streak]) -> float:
    return sum(trial.weight for streak in found for trial in streak.trials)


def _was_an_outage(streak: Streak, all_runs: Sequence[EndedRun]) -> bool:
    """When most people's runs crash on most other nodes too, the cause is something shared."""
    since = streak.trials[0].run.until - _OUTAGE_MARGIN_SECONDS
    until = streak.trials[-1].run.until + _OUTAGE_MARGIN_SECONDS
    first = bisect_left(all_runs, since, key=attrgetter("until"))
    after_last = bisect_right(all_runs, until, key=attrgetter("until"))
    own_places = {trial.run.node_list for trial in streak.trials}
    elsewhere = [run for run in all_runs[first:after_last] if run.node_list not in own_places]
    if not _most_crashed(elsewhere, attrgetter("user")):
        return False
    return _most_crashed(elsewhere, attrgetter("node_list"))


def _most_crashed(runs: Iterable[EndedRun], group_of: Callable[[EndedRun], str]) -> bool:
    """Whether most runs crashed in several groups, and those are most of the groups."""
    groups = defaultdict(list)
    for run in runs:
        groups[group_of(run)].append(run.has_crashed)
    stricken = [ends for ends in groups.values() if ends.count(True) > ends.count(False)]
    return len(stricken) >= FEWEST_PEOPLE and len(stricken) > len(groups) / 2
