"""Slurm leaves a billing of 0 out of AllocTRES, just as if it recorded no billing at all.

Only the cluster's other runs tell the two apart, and they may be loaded later.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from jobs.models import Cluster
from jobs.sources.records import Run
from jobs.storing import table

# No release of Slurm before 17.11 recorded billing.
FIRST_BILLING = int(datetime(2017, 11, 1, tzinfo=UTC).timestamp())


def note_free_runs(cluster: Cluster, runs: Sequence[Run]) -> None:
    """Give a billing of 0 to the runs that have one. Use this while locked, before storing them."""
    if not cluster.records_billing and any(run.billing for run in runs):
        cluster.records_billing = True
        Cluster.objects.filter(pk=cluster.pk).update(records_billing=True)
        _note_stored_free_runs(cluster)
    if not cluster.records_billing:
        return
    for run in runs:
        if run.omits_billing and run.submit >= FIRST_BILLING:
            run.billing = 0


def _note_stored_free_runs(cluster: Cluster) -> None:
    free = cluster.jobs.filter(omits_billing=True, billing=None, submit__gte=FIRST_BILLING)
    for pks in table.in_parts(list(free.values_list("pk", flat=True))):
        batch = table.Batch(cluster)
        for stored in table.stored_with_pks(pks):
            batch.update(stored, replace(stored.run, billing=0))
        batch.write()
