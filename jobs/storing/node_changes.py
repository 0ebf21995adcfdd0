"""Notes where runs came or went, on a cluster whose nodes have meters."""

from collections.abc import Sequence

from django.db.models import QuerySet

from jobs.figures.node_shares import nodes_in
from jobs.models import Cluster, Job
from jobs.sources.records import Run
from jobs.storing.tally import Change


def metered_runs(cluster: Cluster) -> QuerySet[Job]:
    return Job.objects.filter(cluster=cluster, accounted_joules__isnull=False)


def note_node_changes(cluster: Cluster, changes: Sequence[Change]) -> None:
    """Call this while the cluster is `locked`. `sharing.share_meters` does the work."""
    if not metered_runs(cluster).exists():
        return
    # A stay that is both taken away and added has not changed.
    gone = {_stay_of(run) for run, _, sign in changes if sign < 0}
    runs = [run for run, _, _ in changes if run.start and run.node_list]
    if gone:
        unchanged = gone.intersection(_stay_of(run) for run, _, sign in changes if sign > 0)
        runs = [run for run in runs if _stay_of(run) not in unchanged]
    if runs:
        node_lists = {run.node_list for run in runs}
        cluster.node_changes.create(
            since=min(run.start or run.until for run in runs),
            before=max(run.until for run in runs),
            nodes=sorted({node for node_list in node_lists for node in nodes_in(node_list)}),
        )


def _stay_of(run: Run) -> object:
    """A run that has only grown longer is no change. Its neighbours end after it is confirmed."""
    return run.key, run.start, run.end, run.node_list, run.cores, run.accounted_joules
