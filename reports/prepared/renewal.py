"""Brings preparations up to date in place, at a cost that follows the runs that changed."""

from collections.abc import Collection

from django.db.models import Min, Q

from jobs import present
from jobs.models import Cluster, Revision
from reports.models.prepared import Preparation
from reports.prepared.preparations import latest_revision


def earliest_missed_end(preparations: Collection[Preparation]) -> int | None:
    """Return a moment before which no run that has changed since ends. None if none has changed."""
    is_missed = Q(pk__in=[])
    for preparation in preparations:
        is_missed |= Q(cluster=preparation.cluster_id, pk__gt=preparation.revision)
    missed = Revision.objects.filter(is_missed)
    earliest: int | None = missed.aggregate(earliest=Min("earliest_until"))["earliest"]
    return earliest


class Renewal:
    """Make it before looking for usable preparations, so that it cannot revive a stale one."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._began_at = present.now()
        self._revision = latest_revision(cluster)

    def missed_workloads(self, preparations: Collection[Preparation]) -> set[tuple[str, str]]:
        """Return the login and the name of each workload whose runs have changed since."""
        earliest = min(preparation.revision for preparation in preparations)
        missed = self._cluster.revisions.filter(pk__gt=earliest)
        workloads: set[tuple[str, str]] = set()
        for changed in missed.values_list("workloads", flat=True).iterator(1):
            workloads.update((user, workload) for user, workload in changed)
        return workloads

    def finish(self, preparations: Collection[Preparation]) -> None:
        renewed = Preparation.objects.filter(pk__in=[each.pk for each in preparations])
        renewed.update(prepared_at=self._began_at, revision=self._revision)
