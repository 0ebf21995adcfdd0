"""Removes false runs, and keeps files from bringing them or a corrected ending back."""

from collections.abc import Iterable, Sequence

from jobs.figures.pricing import MICRO
from jobs.models import Cluster, DiscardedRecord, User
from jobs.sources.records import Run
from jobs.storing import table
from jobs.storing.history import note_change


def discard(cluster: Cluster, runs: Iterable[Run], cause: DiscardedRecord.Cause) -> None:
    DiscardedRecord.objects.bulk_create(
        DiscardedRecord(
            cluster=cluster,
            job_id=run.job_id,
            submit=run.submit,
            user=run.user,
            end=run.end,
            cause=cause,
        )
        for run in runs
    )


def without_discarded(cluster: Cluster, runs: Sequence[Run]) -> Sequence[Run]:
    discarded = set(cluster.discarded_records.values_list("job_id", "submit", "end", "user"))
    if not discarded:
        return runs
    # A file may have no column for the user.
    discarded |= {(job_id, submit, end, "") for job_id, submit, end, _user in discarded}
    return [run for run in runs if (run.job_id, run.submit, run.end, run.user) not in discarded]


def remove_runs(cluster: Cluster, pks: Sequence[int], by: User | None) -> None:
    """Take runs out of the sums and the table, and note each in the cluster's history."""
    with table.locked(cluster) as cluster:
        false_runs = table.stored_with_pks(pks)
        batch = table.Batch(cluster)
        for stored in false_runs:
            batch.remove(stored)
            note_change(cluster, _removal_in_words(stored), by)
        batch.write()
        discard(cluster, [stored.run for stored in false_runs], DiscardedRecord.Cause.REMOVED)


def _removal_in_words(stored: table.StoredRun) -> str:
    run = stored.run
    service_units = (stored.figures.charge_micro_su or 0) / MICRO
    return (
        f"Removed a run of job {run.job_id} by {run.user or 'an unknown user'}, "
        f"which charged {service_units:,.2f} SU to {run.account or 'no account'}."
    )
