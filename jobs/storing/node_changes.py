"""Notes where runs came or went, on a cluster whose nodes have meters."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from django.db.models import QuerySet

from jobs.models import Cluster, Job
from jobs.sources.records import Run
from jobs.sources.slurm import hostlist
from jobs.storing.tally import Change


def metered_runs(cluster: Cluster) -> QuerySet[Job]:
    return Job.objects.filter(cluster=cluster, accounted_joules__isnull=False)


@lru_cache(maxsize=8192)
def nodes_in(node_list: str) -> frozenset[str]:
    try:
        return frozenset(hostlist.expand(node_list))
    except ValueError:
        return frozenset()


def note_node_changes(cluster: Cluster, changes: Sequence[Change]) -> None:
    """Call this while the cluster is `locked`. `sharing.share_meters` does the work."""
    if not metered_runs(cluster).exists():
        return
    on_nodes = [change for change in changes if change.run.start and change.run.node_list]
    balance: Counter[object] = Counter()
    for change in on_nodes:
        balance[_stay_of(change.run)] += change.sign
    runs = [change.run for change in on_nodes if balance[_stay_of(change.run)]]
    if runs:
        cluster.node_changes.create(
            since=min(run.start or run.until for run in runs),
            before=max(run.until for run in runs),
            nodes=sorted({node for run in runs for node in nodes_in(run.node_list)}),
        )


def _stay_of(run: Run) -> object:
    """A run that has only grown longer is no change. Its neighbours end after it is confirmed."""
    return run.key, run.start, run.end, run.node_list, run.cores, run.accounted_joules
