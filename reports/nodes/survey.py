"""Counts and judges every node from a list of runs. Import it late, as it loads numpy."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

import numpy as np

from reports.nodes.arrays import Array, EndedRuns
from reports.nodes.blame import blamed_streaks
from reports.nodes.episodes import NO_TRIALS, Streak, Trials, crashes_among, tally_of, trials_of
from reports.nodes.expectation import failure_shares_elsewhere
from reports.nodes.placement import nodes_in_list
from reports.nodes.runs import MOST_NODES_JUDGED, Row, TrialRow
from reports.nodes.verdicts import Episode, Tally, Verdict, suspects_among


class WideRuns:
    """Runs on many nodes. They are counted a whole node list at a time, which keeps it quick."""

    def __init__(self) -> None:
        self.runs: Counter[str] = Counter()
        self.failed: Counter[str] = Counter()
        self._nodes_by_user: dict[str, set[str]] = defaultdict(set)

    def add(self, user: str, has_failed: bool, nodes: set[str]) -> None:
        self.runs.update(nodes)
        if has_failed:
            self.failed.update(nodes)
        self._nodes_by_user[user].update(nodes)

    def users_of(self, node: str) -> set[str]:
        return {user for user, nodes in self._nodes_by_user.items() if node in nodes}


class Survey:
    def __init__(self, rows: Iterable[Row]) -> None:
        runs = EndedRuns(rows)
        self._runs = runs
        self._wide = WideRuns()
        by_place = np.argsort(runs.place)
        runs_of_places = _in_parts(by_place, sizes=np.bincount(runs.place))
        runs_by_node = defaultdict(list)
        is_wide = np.zeros(len(runs), bool)
        for node_list, runs_there in zip(runs.node_lists, runs_of_places, strict=True):
            nodes = nodes_in_list(node_list)
            if len(nodes) > MOST_NODES_JUDGED:
                is_wide[runs_there] = True
                for run in runs_there:
                    self._wide.add(runs.user[run], runs.has_failed[run], nodes)
            else:
                for node in nodes:
                    runs_by_node[node].append(runs_there)
        self._trials_by_node = _trials_by_node(runs, is_wide, runs_by_node)

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """Every node's, the worst first."""
        blamed = blamed_streaks(self._trials_by_node, self._runs)
        verdicts = [
            Verdict(
                node=node,
                tally=self._tally(node),
                wide_runs=self._wide.runs[node],
                episodes=[_episode_of(streak) for streak in blamed.get(node, [])],
            )
            for node in self._trials_by_node.keys() | self._wide.runs.keys()
        ]
        return sorted(verdicts, key=_worst_first)

    @property
    def suspects(self) -> list[Verdict]:
        return suspects_among(self.verdicts)

    def trials_of(self, node: str) -> list[TrialRow]:
        """A node that only wide runs were on has none."""
        rows: list[TrialRow] = self._trials_by_node.get(node, NO_TRIALS).tolist()
        return rows

    def _tally(self, node: str) -> Tally:
        trials = self._trials_by_node.get(node, NO_TRIALS)
        tally = tally_of(trials)
        if node not in self._wide.runs:
            return tally
        tally.runs += self._wide.runs[node]
        tally.failed += self._wide.failed[node]
        # A wide run would have ended as it did on any other node.
        tally.expected_failed += self._wide.failed[node]
        tally.users = len(set(trials["user"]) | self._wide.users_of(node))
        return tally


def _trials_by_node(
    runs: EndedRuns, is_wide: Array, runs_by_node: dict[str, list[Array]]
) -> dict[str, Trials]:
    """`runs_by_node` holds positions in `runs`. All nodes' trials are worked out in one go."""
    if not runs_by_node:
        return {}
    runs_of_nodes = [np.sort(np.concatenate(parts)) for parts in runs_by_node.values()]
    sizes = np.array([len(its_runs) for its_runs in runs_of_nodes])
    run_of_trial = np.concatenate(runs_of_nodes)
    node_of_trial = np.repeat(np.arange(len(sizes)), sizes)
    failure_shares = failure_shares_elsewhere(runs, is_wide, run_of_trial, node_of_trial)
    trials = trials_of(runs, run_of_trial, failure_shares)
    return dict(zip(runs_by_node, _in_parts(trials, sizes), strict=True))


def _in_parts(items: Array, sizes: Array) -> list[Array]:
    edges = [0, *sizes.cumsum().tolist()]
    return [items[first:after_last] for first, after_last in pairwise(edges)]


def _episode_of(streak: Streak) -> Episode:
    crashes = crashes_among(streak.trials)
    return Episode(
        since=int(crashes["until"][0]),
        until=int(crashes["until"][-1]),
        tally=tally_of(streak.trials),
        people_affected=len(set(crashes["user"])),
        is_over=streak.is_over,
    )


def _worst_first(verdict: Verdict) -> tuple[bool, bool, int, str]:
    is_sound = not verdict.episodes
    return (is_sound, verdict.has_recovered, -round(verdict.tally.excess_failures), verdict.node)
