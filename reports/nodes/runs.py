"""The little that judging nodes needs to know of each run."""

from functools import cache
from sys import intern
from typing import NamedTuple

from django.db.models import QuerySet

from jobs.models import Cluster, Job
from jobs.sources.records import FAILED_STATES, State

# A node can cause these. It cannot make a person cancel a job, or the scheduler preempt one.
CRASHED_STATES = frozenset({State.FAILED, State.NODE_FAIL, State.BOOT_FAIL})
# The failure of a wider run says next to nothing about any one of its nodes.
MOST_NODES_JUDGED = 32


class Work(NamedTuple):
    """Runs of the same work are expected to fail equally often on every node."""

    queue: str
    user: str
    workload: str


class EndedRun(NamedTuple):
    """`until` is when it ended."""

    pk: int
    until: int
    state: str
    node_list: str
    work: Work

    @property
    def user(self) -> str:
        return self.work.user

    @property
    def has_failed(self) -> bool:
        return self.state in FAILED_STATES

    @property
    def has_crashed(self) -> bool:
        return self.state in CRASHED_STATES


def ended_on_nodes(cluster: Cluster, since: int, before: int) -> QuerySet[Job]:
    """Everyone's runs count towards a verdict. The callers decide who may see what of it."""
    ended = cluster.jobs.filter(until__gte=since, until__lt=before).exclude(outcome="")
    return ended.exclude(node_list="")


def read_runs(jobs: QuerySet[Job]) -> list[EndedRun]:
    """Runs share their equal values, which keeps a busy month small in memory."""
    shared_work = cache(Work)
    rows = jobs.values_list("pk", "until", "state", "node_list", "queue", "user", "workload")
    return [
        EndedRun(pk, until, intern(state), intern(node_list), shared_work(queue, user, workload))
        for pk, until, state, node_list, queue, user, workload in rows.iterator()
    ]
