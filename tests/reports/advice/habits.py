"""Workloads for the tests of advice."""

from django.db.models import Q

from reports.advice.workloads import workloads_in
from reports.periods import Period
from tests.support.data import HOUR, NOW, run, store


def habit(cluster, count=20, first_id=0, name="fit", hours_ago=200, **fields):
    """Store runs of one script, an hour apart."""
    runs = [
        run(str(first_id + n), name=name, start=NOW - (hours_ago - n) * HOUR, **fields)
        for n in range(count)
    ]
    store(cluster, *runs)


def only_workload(cluster, period=None):
    [workload] = workloads_in(Q(), [cluster], period or Period())
    return workload


def lines(cluster):
    snippet = only_workload(cluster).snippet
    return snippet.lines if snippet else []
