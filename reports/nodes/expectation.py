"""How often each kind of work fails away from a node, which is what to expect of it there."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from reports.nodes.runs import EndedRun, Work

# What to expect with nothing to go by.
_USUAL_FAILURE_SHARE = 0.1
# Without a cap, one array, or one node that swallows jobs, would outvote all the rest.
_MOST_VOTES_OF_A_BALLOT = 5


@dataclass(slots=True, eq=False)
class Votes:
    """What the ballots of one group of work add up to."""

    count: int = 0
    for_failure: float = 0


class Ballot(NamedTuple):
    """What the runs of one piece of work, on one list of nodes, say of how often it fails."""

    work: Work
    votes: int
    for_failure: float
    # From the widest to the narrowest: the cluster, the queue, the person, and the work itself.
    groups: tuple[Votes, ...]


class BallotBox:
    """Adds up a whole cluster's ballots, for each group that their work belongs to."""

    def __init__(self) -> None:
        self._votes: dict[tuple[str, ...], Votes] = defaultdict(Votes)
        self._groups_of = cache(self._find_groups_of)

    def _find_groups_of(self, work: Work) -> tuple[Votes, ...]:
        names = ((), (work.queue,), (work.queue, work.user), work)
        return tuple(self._votes[name] for name in names)

    def cast(self, runs_in_one_place: Iterable[EndedRun]) -> list[Ballot]:
        failures_by_work = defaultdict(list)
        for run in runs_in_one_place:
            failures_by_work[run.work].append(run.has_failed)
        ballots = []
        for work, failures in failures_by_work.items():
            votes = min(len(failures), _MOST_VOTES_OF_A_BALLOT)
            for_failure = votes * (failures.count(True) / len(failures))
            groups = self._groups_of(work)
            for group in groups:
                group.count += votes
                group.for_failure += for_failure
            ballots.append(Ballot(work, votes, for_failure, groups))
        return ballots


def failure_shares_elsewhere(ballots_of_node: Sequence[Ballot]) -> dict[Work, float]:
    """Each group's share counts as one more vote in the next, so rare work leans on its kin.

    Every ballot of the cluster must have been cast.
    """
    votes_here: dict[Votes, int] = defaultdict(int)
    for_failure_here: dict[Votes, float] = defaultdict(float)
    for ballot in ballots_of_node:
        for group in ballot.groups:
            votes_here[group] += ballot.votes
            for_failure_here[group] += ballot.for_failure

    shares = {}
    for ballot in ballots_of_node:
        share = _USUAL_FAILURE_SHARE
        for group in ballot.groups:
            votes = group.count - votes_here[group]
            for_failure = group.for_failure - for_failure_here[group]
            share = (for_failure + share) / (votes + 1)
        # Taking one sum from another can leave a hair below zero.
        shares[ballot.work] = max(share, 0)
    return shares
