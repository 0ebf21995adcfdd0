"""Finds the runs that a job's id stands for."""

from django.db.models import F, Q, QuerySet
from django.http import Http404

from jobs import present
from jobs.models import Cluster, Job, PendingJob, User
from jobs.models.compiled_once import Limit, compiled_once
from jobs.models.job_filters import on_clusters
from jobs.models.plain_queries import any_where
from jobs.sums.spreading import QUARTER_HOUR

# A job that scrontab repeats has thousands of runs under one id.
MAX_OTHER_RUNS = 20
_MOST_ZONES_DIFFER_SECONDS = 26 * 3600


def runs_named(viewer: User, clusters: list[Cluster], job_id: str) -> Q:
    """Return the filter for a job's visible runs.

    An array's task also answers to a number of its own, which the name of its log may have.
    """
    visible = viewer.access.visible & Q(cluster__in=clusters)
    named = visible & Q(job_id=job_id)
    if not job_id.isdecimal() or any_where(Job, named):
        return named
    if any_where(Job, visible & Q(array_id=job_id)):
        return named
    # The first condition is that of the index on raw ids.
    return visible & ~Q(raw_id=F("job_id")) & Q(raw_id=job_id)


@compiled_once
def _latest_first(runs: Q, limit: Limit) -> QuerySet[Job]:
    return Job.objects.filter(runs).order_by("-submit", "-rerun_start")[: limit.rows]


def latest_runs(runs: Q, clusters: list[Cluster]) -> list[Job]:
    return on_clusters(_latest_first(runs, Limit(MAX_OTHER_RUNS)), clusters)


def latest_run(runs: Q, clusters: list[Cluster]) -> Job | None:
    return next(iter(on_clusters(_latest_first(runs, Limit(1)), clusters)), None)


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


def pick_run(runs: Q, cluster: Cluster, run_label: str) -> Job:
    """Return the run with this label, or the latest if the label is blank."""
    if run_label:
        submit, _, rerun_start = run_label.partition("-")
        try:
            runs = _submitted_at(int(submit), runs & Q(rerun_start=int(rerun_start or 0)))
        except ValueError:
            raise Http404 from None
    job = latest_run(runs, [cluster])
    if job is None:
        raise Http404
    return job


def _submitted_at(submit: int, runs: Q) -> Q:
    """A link may date from before the cluster's zone was corrected, which moved local times."""
    exact = runs & Q(submit=submit)
    if any_where(Job, exact) or not 0 < submit < present.now() + _MOST_ZONES_DIFFER_SECONDS:
        return exact
    shifts = range(-_MOST_ZONES_DIFFER_SECONDS, _MOST_ZONES_DIFFER_SECONDS + 1, QUARTER_HOUR)
    moved = runs & ~Q(read_in_zone="") & Q(submit__in=[submit + shift for shift in shifts])
    return moved if Job.objects.filter(moved).count() == 1 else exact


def chosen_run(viewer: User, cluster: Cluster, job_id: str, run_label: str) -> Job:
    return pick_run(runs_named(viewer, [cluster], job_id), cluster, run_label)
