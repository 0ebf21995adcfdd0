"""Notes which runs have changed, for the answers that were prepared from them."""

from collections.abc import Collection, Sequence

from jobs import present
from jobs.models import Cluster
from jobs.storing.tally import Change

# This is longer than any prepared answer is used.
_KEPT_SECONDS = 2 * 3600
# A run that ends changes these for all that shared its nodes, and no renewed answer reads them.
_ENERGY_COLUMNS = frozenset(
    {"node_share", "energy_joules", "energy_source", "measured_joules", "co2e_milligrams"}
)


def note_changed_runs(
    cluster: Cluster, changes: Sequence[Change], changed_columns: Collection[str]
) -> None:
    """Call this while the cluster is `locked`."""
    if _ENERGY_COLUMNS.issuperset(changed_columns):
        return
    workloads = {(change.run.user, change.figures.workload) for change in changes}
    cluster.revisions.create(
        made_at=present.now(),
        workloads=list(workloads),
        earliest_until=min(change.run.until for change in changes),
    )


def note_that_every_run_may_differ(cluster: Cluster) -> None:
    """Make every prepared answer stale. Call this while the cluster is `locked`."""
    cluster.revisions.all().delete()
    cluster.revisions.create(made_at=present.now(), reaches_every_run=True)


def delete_old_revisions(cluster: Cluster) -> None:
    old = cluster.revisions.filter(made_at__lt=present.now() - _KEPT_SECONDS)
    # On SQLite, even a delete that finds nothing would wait for the other writers.
    if old.exists():
        old.delete()
