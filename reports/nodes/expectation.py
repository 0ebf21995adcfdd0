"""How often each kind of work fails away from a node, which is what to expect of it there."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from reports.nodes.runs import EndedRun, Work

# What to expect with nothing to go by.
_USUAL_FAILURE_SHARE = 0.1

_Group = tuple[str, ...]


class Votes:
    """Each piece of work casts one vote for each place where it ran: the share that failed there.

    Counting runs instead would let one array, or one node that swallows jobs, outvote the rest.
    """

    def __init__(self, runs: Iterable[EndedRun]) -> None:
        self.count: Counter[_Group] = Counter()
        self.failure_shares: dict[_Group, float] = defaultdict(float)
        outcomes = defaultdict(list)
        for run in runs:
            outcomes[run.work, run.node_list].append(run.has_failed)
        for (work, _), failures in outcomes.items():
            share = failures.count(True) / len(failures)
            for group in _groups_of(work):
                self.count[group] += 1
                self.failure_shares[group] += share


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
            failed = everywhere.failure_shares[group] - here.failure_shares[group]
            share = (failed + share) / (votes + 1)
        shares[work] = share
    return shares
