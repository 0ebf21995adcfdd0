"""Work that follows an upgrade or a change of settings. It goes on where a crash left it."""

from django.db.models import QuerySet

from jobs.models import Cluster, Job, PipelineStep, Rebuild
from jobs.models.programs import Renaming
from jobs.storing import derived, revisions, table
from jobs.storing.head_jobs import mark_head_jobs
from jobs.storing.repricing import reprice
from jobs.storing.runs import revise_runs
from jobs.storing.sharing import share_meters
from jobs.storing.table import Batch, locked
from jobs.storing.zones import move_misread_runs


def catch_up(cluster: Cluster) -> int:
    """Do whatever is marked as outstanding, and return how many runs came out different."""
    cluster.refresh_from_db()
    revisions.delete_old_revisions(cluster)
    changed = 0
    if cluster.rollups_are_stale or Rebuild.objects.filter(cluster=cluster).exists():
        changed = rebuild(cluster)
        cluster.refresh_from_db()
    share_meters(cluster)
    return changed + reprice(cluster) + _name_programs_again(cluster)


def is_behind(cluster: Cluster) -> bool:
    """Tell whether some stored charges or sums have yet to follow a change."""
    return cluster.rollups_are_stale or cluster.repricings.exists()


def rebuild(cluster: Cluster) -> int:
    """Work out every run's figures and every sum again, latest runs first.

    Runs can be stored meanwhile. Return how many came out different.
    """
    _start_rebuild(cluster)
    move_misread_runs(cluster)
    changed = _sum_again(cluster)
    # This comes last, because until then a task could be taken for its pipeline's head job.
    mark_head_jobs(PipelineStep.objects.filter(cluster=cluster))
    _finish_rebuild(cluster)
    return changed


def _name_programs_again(cluster: Cluster) -> int:
    """It changes no charge, so nothing waits for it."""
    changed = 0
    marks = Renaming.objects.filter(cluster=cluster)
    while marks.exists():
        with locked(cluster):
            # Under the lock, no edit can move the mark back between reading and writing it.
            waiting = cluster.jobs.filter(pk__gt=marks.values("after_job")[:1]).order_by("pk")
            pks = list(waiting.values_list("pk", flat=True)[: table.BATCH_RUNS])
            if pks:
                changed += revise_runs(cluster, pks)
                marks.update(after_job=max(pks))
            else:
                marks.delete()
    return changed


def _start_rebuild(cluster: Cluster) -> None:
    with locked(cluster) as cluster:
        Cluster.objects.filter(pk=cluster.pk).update(rollups_are_stale=True)
        if _progress_of(cluster):
            return
        derived.clear(cluster)
        revisions.note_that_every_run_may_differ(cluster)
        cluster.repricings.all().delete()
        Renaming.objects.filter(cluster=cluster).delete()
        Rebuild.objects.update_or_create(
            cluster=cluster,
            defaults={"timezone": cluster.timezone, "lowest_summed_pk": table.highest_pk() + 1},
        )


def _sum_again(cluster: Cluster) -> int:
    changed = 0
    while True:
        with locked(cluster) as current:
            progress = _progress_of(current)
            if progress is None:
                return changed
            waiting = _runs_not_summed(current, progress).order_by("-pk")
            pks = list(waiting.values_list("pk", flat=True)[: table.BATCH_RUNS])
            if not pks:
                return changed
            batch = Batch(current)
            for stored in table.stored_with_pks(pks):
                batch.rebuild(stored)
            changed += batch.write()
            progress.lowest_summed_pk = min(pks)
            progress.save()


def _finish_rebuild(cluster: Cluster) -> None:
    with locked(cluster) as current:
        progress = _progress_of(current)
        if progress and not _runs_not_summed(current, progress).exists():
            progress.delete()
            revisions.note_that_every_run_may_differ(cluster)
            Cluster.objects.filter(pk=cluster.pk).update(rollups_are_stale=False)


def _progress_of(cluster: Cluster) -> Rebuild | None:
    """Return None if another process has finished it, or if the zone has changed meanwhile."""
    return Rebuild.objects.filter(cluster=cluster, timezone=cluster.timezone).first()


def _runs_not_summed(cluster: Cluster, progress: Rebuild) -> QuerySet[Job]:
    return cluster.jobs.filter(pk__lt=progress.lowest_summed_pk)
