"""Finds the runs that a job's id stands for."""

from django.db.models import F, Q, QuerySet
from django.http import Http404

from jobs import present
from jobs.models import Cluster, Job, JobQuerySet, PendingJob, User
from jobs.sums.spreading import QUARTER_HOUR

# A job that scrontab repeats has thousands of runs under one id.
MAX_OTHER_RUNS = 20
_MOST_ZONES_DIFFER_SECONDS = 26 * 3600


def runs_named(viewer: User, clusters: list[Cluster], job_id: str) -> QuerySet[Job]:
    """Return a job's visible runs, latest first.

    An array's task also answers to a number of its own, which the name of its log may have.
    """
    visible = _runs_on(clusters).visible_to(viewer)
    latest_first = visible.order_by("-submit", "-rerun_start")
    named = latest_first.filter(job_id=job_id)
    if not job_id.isdecimal() or named.exists() or visible.filter(array_id=job_id).exists():
        return named
    # The first condition is that of the index on raw ids.
    return latest_first.filter(~Q(raw_id=F("job_id")), raw_id=job_id)


def _runs_on(clusters: list[Cluster]) -> JobQuerySet:
    if len(clusters) == 1:
        # These runs share the cluster that is at hand, and all that it has read.
        return clusters[0].jobs.all()
    return Job.objects.filter(cluster__in=clusters).select_related("cluster")


def part_of(viewer: User, clusters: list[Cluster], job_id: str) -> Job | None:
    """Return a task of the array with this number, or a heterogeneous job's first component."""
    array_id = job_id.partition("_[")[0]
    visible = Job.objects.visible_to(viewer).filter(cluster__in=clusters)
    parts = visible.filter(Q(array_id=array_id) | Q(job_id=f"{job_id}+0"))
    # `first` would sort every task of the array.
    return next(iter(parts[:1]), None)


def is_still_waiting(entries: list[PendingJob], latest: Job | None) -> bool:
    """The queue and the runs are polled apart, so an entry may be of a run that has started."""
    if not entries:
        return False
    return latest is None or (entries[0].submit or 0) > latest.submit


def pick_run(runs: QuerySet[Job], run_label: str) -> Job:
    """Return the run with this label, or the latest if the label is blank."""
    if run_label:
        submit, _, rerun_start = run_label.partition("-")
        try:
            runs = _submitted_at(int(submit), runs.filter(rerun_start=int(rerun_start or 0)))
        except ValueError:
            raise Http404 from None
    job = runs.first()
    if job is None:
        raise Http404
    return job


def _submitted_at(submit: int, runs: QuerySet[Job]) -> QuerySet[Job]:
    """A link may date from before the cluster's zone was corrected, which moved local times."""
    exact = runs.filter(submit=submit)
    if exact.exists() or not 0 < submit < present.now() + _MOST_ZONES_DIFFER_SECONDS:
        return exact
    shifts = range(-_MOST_ZONES_DIFFER_SECONDS, _MOST_ZONES_DIFFER_SECONDS + 1, QUARTER_HOUR)
    moved = runs.exclude(read_in_zone="").filter(submit__in=[submit + shift for shift in shifts])
    return moved if moved.count() == 1 else exact


def chosen_run(viewer: User, cluster: Cluster, job_id: str, run_label: str) -> Job:
    return pick_run(runs_named(viewer, [cluster], job_id), run_label)
