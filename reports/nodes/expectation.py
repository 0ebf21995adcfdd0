"""How often each kind of work fails away from a node, which is what to expect of it there."""

import numpy as np

from reports.nodes.arrays import Array, EndedRuns

# What to expect with nothing to go by.
_USUAL_FAILURE_SHARE = 0.1
# The runs of one work in one place share this many votes. Without a cap, one array, or one node
# that swallows jobs, would outvote all the rest.
_MOST_VOTES_OF_A_BALLOT = 5


def failure_shares_elsewhere(
    runs: EndedRuns, is_wide: Array, run_of_trial: Array, node_of_trial: Array
) -> Array:
    """Return for each trial how often the same work failed in runs that were not on its node.

    Each group's share counts as one more vote in the next, so rare work leans on its kin.
    """
    ballot = _numbered_pairs(runs.place, runs.work)
    runs_in_ballot = np.bincount(ballot)[ballot]
    votes = np.minimum(runs_in_ballot, _MOST_VOTES_OF_A_BALLOT) / runs_in_ballot
    votes[is_wide] = 0
    votes_for_failure = votes * runs.has_failed

    def elsewhere(amounts: Array, group: Array, group_on_node: Array) -> Array:
        everywhere = np.bincount(group, amounts)[group[run_of_trial]]
        here = np.bincount(group_on_node, amounts[run_of_trial])[group_on_node]
        # Taking one sum from another can leave a hair below zero.
        return np.asarray(np.maximum(everywhere - here, 0))

    shares = np.full(len(run_of_trial), _USUAL_FAILURE_SHARE)
    whole_cluster = np.zeros(len(runs), int)
    for group in (whole_cluster, runs.queue, runs.user_in_queue, runs.work):
        group_on_node = _numbered_pairs(node_of_trial, group[run_of_trial])
        for_failure = elsewhere(votes_for_failure, group, group_on_node) + shares
        shares = for_failure / (elsewhere(votes, group, group_on_node) + 1)
    return shares


def _numbered_pairs(first: Array, second: Array) -> Array:
    """Give equal pairs the same number, counting from 0."""
    keys = first * (second.max(initial=0) + 1) + second
    return np.unique_inverse(keys).inverse_indices
