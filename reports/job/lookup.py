"""Finds the runs that a job's id stands for."""

from django.db.models import F, Q, QuerySet
from django.http import Http404

from jobs.models import Cluster, Job, User


def runs_named(viewer: User, clusters: list[Cluster], job_id: str) -> QuerySet[Job]:
    """Return a job's visible runs, latest first. An array task also answers to its own number, as in its log's name."""
    visible = Job.objects.visible_to(viewer).filter(cluster__in=clusters).select_related("cluster")
    latest_first = visible.order_by("-submit", "-until", "-rerun_start")
    named = latest_first.filter(job_id=job_id)
    if named or not job_id.isdecimal() or visible.filter(array_id=job_id).exists():
        return named
    return latest_first.filter(~Q(raw_id=F("job_id")), raw_id=job_id)


def part_of(viewer: User, clusters: list[Cluster], job_id: str) -> Job | None:
    """Return a task of the array, or the first component of the heterogeneous job, that has this number."""
    visible = Job.objects.visible_to(viewer).filter(cluster__in=clusters)
    return next(
        iter(visible.filter(Q(array_id=job_id.partition("_[")[0]) | Q(job_id=f"{job_id}+0"))[:1]),
        None,
    )


def pick_run(runs: list[Job], run: str) -> Job:
    for job in runs:
        if run in ("", job.run):
            return job
    raise Http404


def chosen_run(viewer: User, cluster: Cluster, job_id: str, run: str) -> Job:
    return pick_run(list(runs_named(viewer, [cluster], job_id)), run)
