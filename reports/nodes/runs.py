"""The little that judging nodes needs to know of each run."""

from collections.abc import Iterator

from django.db.models import QuerySet

from jobs.models import Cluster, Job
from jobs.sources.records import State

# A node can cause these. It cannot make a person cancel a job, or the scheduler preempt one.
CRASHED_STATES = frozenset({State.FAILED, State.NODE_FAIL, State.BOOT_FAIL})
# The failure of a wider run says next to nothing about any one of its nodes.
MOST_NODES_JUDGED = 32
FEWEST_PEOPLE = 3

_ROW_COLUMNS = ("pk", "until", "state", "node_list", "queue", "user", "workload")
Row = tuple[int, int, str, str, str, str, str]
# A trial is a run on one node, as `episodes.TRIAL` describes it.
TrialRow = tuple[int, int, str, int, bool, bool, float, float]


def ended_on_nodes(cluster: Cluster, since: int, before: int) -> QuerySet[Job]:
    """Everyone's runs count towards a verdict. The callers decide who may see what of it."""
    ended = cluster.jobs.filter(until__gte=since, until__lt=before).exclude(outcome="")
    return ended.exclude(node_list="")


def read_runs(jobs: QuerySet[Job]) -> Iterator[Row]:
    return jobs.values_list(*_ROW_COLUMNS).iterator()
