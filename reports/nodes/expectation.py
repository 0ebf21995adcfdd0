"""How often each kind of work fails away from a node, which is what to expect of it there."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from reports.nodes.runs import EndedRun, Work

# What to expect with nothing to go by.
_USUAL_FAILURE_SHARE = 0.1
# Without a cap, one array, or one node that swallows jobs, would outvote all the rest.
_MOST_VOTES_OF_A_BALLOT = 5

_Group = tuple[str, ...]


class Ballot(NamedTuple):
    """What the runs of one piece of work, on one list of nodes, say of how often it fails."""

    work: Work
    votes: int
    for_failure: float


def ballots_of(runs_in_one_place: Iterable[EndedRun]) -> list[Ballot]:
    failures_by_work = defaultdict(list)
    for run in runs_in_one_place:
        failures_by_work[run.work].append(run.has_failed)
    ballots = []
    for work, failures in failures_by_work.items():
        votes = min(len(failures), _MOST_VOTES_OF_A_BALLOT)
        failure_share = failures.count(True) / len(failures)
        ballots.append(Ballot(work, votes, for_failure=votes * failure_share))
    return ballots


class Votes:
    """Ballots, added up for each group that their work belongs to."""

    def __init__(self, ballots: Iterable[Ballot]) -> None:
        self.count: dict[_Group, int] = defaultdict(int)
        self.for_failure: dict[_Group, float] = defaultdict(float)
        for work, votes, for_failure in ballots:
            for group in _groups_of(work):
                self.count[group] += votes
                self.for_failure[group] += for_failure


def _groups_of(work: Work) -> tuple[_Group, ...]:
    """From the widest to the narrowest: the cluster, the queue, the person, and the work itself."""
    return ((), (work.queue,), (work.queue, work.user), work)


def failure_shares_elsewhere(
    ballots_of_node: Sequence[Ballot], everywhere: Votes
) -> dict[Work, float]:
    """Each group's share counts as one more vote in the next, so rare work leans on its kin."""
    here = Votes(ballots_of_node)
    shares = {}
    for ballot in ballots_of_node:
        share = _USUAL_FAILURE_SHARE
        for group in _groups_of(ballot.work):
            votes = everywhere.count[group] - here.count[group]
            for_failure = everywhere.for_failure[group] - here.for_failure[group]
            share = (for_failure + share) / (votes + 1)
        # Taking one sum from another can leave a hair below zero.
        shares[ballot.work] = max(share, 0)
    return shares
