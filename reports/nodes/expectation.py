"""How often each kind of work fails away from a node, which is what to expect of it there."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from reports.nodes.runs import EndedRun, Work

# What to expect with nothing to go by.
_USUAL_FAILURE_SHARE = 0.1
_MOST_VOTES_OF_A_PLACE = 5

_Group = tuple[str, ...]


class Votes:
    """Each run is a vote on how often its work fails, but one place has only so many votes.

    Otherwise one array, or one node that swallows jobs, would outvote the rest.
    """

    def __init__(self, runs: Iterable[EndedRun]) -> None:
        self.count: Counter[_Group] = Counter()
        self.for_failure: dict[_Group, float] = defaultdict(float)
        outcomes = defaultdict(list)
        for run in runs:
            outcomes[run.work, run.node_list].append(run.has_failed)
        for (work, _), failures in outcomes.items():
            votes = min(len(failures), _MOST_VOTES_OF_A_PLACE)
            for_failure = votes * failures.count(True) / len(failures)
            for group in _groups_of(work):
                self.count[group] += votes
                self.for_failure[group] += for_failure


def _groups_of(work: Work) -> tuple[_Group, ...]:
    """From the widest to the narrowest: the cluster, the queue, the person, and the work itself."""
    return ((), (work.queue,), (work.queue, work.user), work)


def failure_shares_elsewhere(
    runs_on_node: Collection[EndedRun], everywhere: Votes
) -> dict[Work, float]:
    """Each group's share counts as one more vote in the next, so rare work leans on its kin."""
    here = Votes(runs_on_node)
    shares = {}
    for work in {run.work for run in runs_on_node}:
        share = _USUAL_FAILURE_SHARE
        for group in _groups_of(work):
            votes = everywhere.count[group] - here.count[group]
            failed = everywhere.for_failure[group] - here.for_failure[group]
            share = (failed + share) / (votes + 1)
        shares[work] = share
    return shares
