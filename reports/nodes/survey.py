"""Counts and judges every node from a list of runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

from reports.nodes.blame import blamed_streaks
from reports.nodes.episodes import Streak, Trial
from reports.nodes.expectation import Ballot, BallotBox, failure_shares_elsewhere
from reports.nodes.placement import nodes_in_list
from reports.nodes.runs import MOST_NODES_JUDGED, EndedRun

_in_order_of_ending = attrgetter("until", "pk")


@dataclass
class Tally:
    """`expected_failed` is how many would have failed, going by the same work on other nodes."""

    runs: int
    failed: int
    expected_failed: float
    users: int

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> "Tally":
        failures = [trial for trial in trials if trial.run.has_failed]
        return cls(
            runs=len(trials),
            failed=len(failures),
            expected_failed=sum(trial.failure_share for trial in trials),
            users=len({trial.run.user for trial in trials}),
        )

    @property
    def excess_failures(self) -> float:
        return self.failed - self.expected_failed


@dataclass
class Episode:
    """A time in which a node killed runs. `since` and `until` are its first and last crashes."""

    since: int
    until: int
    tally: Tally
    people_affected: int
    is_over: bool

    @classmethod
    def of(cls, streak: Streak) -> "Episode":
        crashes = streak.crashes
        return cls(
            since=crashes[0].until,
            until=crashes[-1].until,
            tally=Tally.of(streak.trials),
            people_affected=len({run.user for run in crashes}),
            is_over=streak.is_over,
        )

    def covers(self, moment: int) -> bool:
        """One that is not over covers the crashes that came after it was worked out, too."""
        return self.since <= moment and (moment <= self.until or not self.is_over)


@dataclass
class Verdict:
    node: str
    tally: Tally
    # Of the runs in the tally, those that were on too many nodes to be evidence.
    wide_runs: int
    # A node with any is suspect.
    episodes: list[Episode]

    @property
    def has_recovered(self) -> bool:
        return bool(self.episodes) and self.episodes[-1].is_over


class WideRuns:
    """Runs on many nodes. They are counted a whole node list at a time, which keeps it quick."""

    def __init__(self) -> None:
        self.runs: Counter[str] = Counter()
        self.failed: Counter[str] = Counter()
        self._nodes_by_user: dict[str, set[str]] = defaultdict(set)

    def add(self, run: EndedRun, nodes: set[str]) -> None:
        self.runs.update(nodes)
        if run.has_failed:
            self.failed.update(nodes)
        self._nodes_by_user[run.user].update(nodes)

    def users_of(self, node: str) -> set[str]:
        return {user for user, nodes in self._nodes_by_user.items() if node in nodes}


class Survey:
    def __init__(self, runs: Iterable[EndedRun]) -> None:
        self._runs = sorted(runs, key=_in_order_of_ending)
        self._wide = WideRuns()
        self._runs_by_node: dict[str, list[EndedRun]] = defaultdict(list)
        self._ballot_box = BallotBox()
        self._ballots_by_node: dict[str, list[Ballot]] = defaultdict(list)
        runs_by_place = defaultdict(list)
        for run in self._runs:
            runs_by_place[run.node_list].append(run)
        for node_list, runs_there in runs_by_place.items():
            self._place(runs_there, nodes_in_list(node_list))

    def _place(self, runs: list[EndedRun], nodes: set[str]) -> None:
        if len(nodes) > MOST_NODES_JUDGED:
            for run in runs:
                self._wide.add(run, nodes)
            return
        ballots = self._ballot_box.cast(runs)
        for node in nodes:
            self._runs_by_node[node] += runs
            self._ballots_by_node[node] += ballots

    @cached_property
    def trials_by_node(self) -> dict[str, list[Trial]]:
        trials_by_node = {}
        for node, runs in self._runs_by_node.items():
            shares = failure_shares_elsewhere(self._ballots_by_node[node])
            in_order = sorted(runs, key=_in_order_of_ending)
            trials_by_node[node] = [Trial(run, shares[run.work]) for run in in_order]
        return trials_by_node

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """Every node's, the worst first."""
        blamed = blamed_streaks(self.trials_by_node, self._runs)
        verdicts = [
            Verdict(
                node=node,
                tally=self._tally(node),
                wide_runs=self._wide.runs[node],
                episodes=[Episode.of(streak) for streak in blamed.get(node, [])],
            )
            for node in self._runs_by_node.keys() | self._wide.runs.keys()
        ]
        return sorted(verdicts, key=_worst_first)

    @property
    def suspects(self) -> list[Verdict]:
        return suspects_among(self.verdicts)

    def _tally(self, node: str) -> Tally:
        trials = self.trials_by_node.get(node, [])
        tally = Tally.of(trials)
        tally.runs += self._wide.runs[node]
        tally.failed += self._wide.failed[node]
        # A wide run would have ended as it did on any other node.
        tally.expected_failed += self._wide.failed[node]
        tally.users = len({trial.run.user for trial in trials} | self._wide.users_of(node))
        return tally


def suspects_among(verdicts: Iterable[Verdict]) -> list[Verdict]:
    return [verdict for verdict in verdicts if verdict.episodes]


def _worst_first(verdict: Verdict) -> tuple[bool, bool, int, str]:
    is_sound = not verdict.episodes
    return (is_sound, verdict.has_recovered, -round(verdict.tally.excess_failures), verdict.node)
