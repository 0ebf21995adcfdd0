"""Runs that accounting shows as going on far past their limit. Their end was probably lost."""

from collections.abc import Iterator

from django.db.models import F

from jobs.figures.pricing import MICRO
from jobs.models import Cluster, Job, JobQuerySet
from jobs.polling.findings import Finding, Level
from jobs.sources.records import Scheduler
from reports.display.formatting import counted, duration, service_units

# Schedulers let a job overrun a little, and can take long to kill one.
GRACE_SECONDS = 2 * 3600
MAX_NAMED = 5


def still_running(jobs: JobQuerySet) -> JobQuerySet:
    return _longer_than(1, jobs.unfinished())


def ended_late(jobs: JobQuerySet) -> JobQuerySet:
    """A runaway that was cancelled by hand has that moment as its end."""
    return _longer_than(2, jobs.ended())


def _longer_than(limits: int, jobs: JobQuerySet) -> JobQuerySet:
    allowed_seconds = F("time_limit_seconds") * limits + GRACE_SECONDS
    return jobs.filter(time_limit_seconds__gt=0, elapsed_seconds__gt=allowed_seconds)


def describe(runaways: JobQuerySet) -> str:
    """Name the costliest ones. Return nothing if there are none."""
    worst = list(runaways.order_by(F("charge_micro_su").desc(nulls_last=True))[:MAX_NAMED])
    if not worst:
        return ""
    count = len(worst) if len(worst) < MAX_NAMED else runaways.count()
    named = [_describe_one(job) for job in worst]
    if count > len(worst):
        named.append(f"and {count - len(worst):,} more")
    return f"{counted(count, 'runaway job')}: {'; '.join(named)}."


def _describe_one(job: Job) -> str:
    text = f"{job.job_id} shows {duration(job.elapsed_seconds)}"
    text += f" against a limit of {duration(job.time_limit_seconds)}"
    if job.charge_micro_su:
        text += f", for {service_units(job.charge_micro_su / MICRO)} in all"
    return text


def fix_for(cluster: Cluster) -> str:
    if cluster.scheduler != Scheduler.SLURM:
        return "Load the log that holds the end, or give the account a credit."
    return (
        "Mend it with `sacctmgr show runawayjobs` and load the job again if the cluster is not "
        "polled, or give the account a credit."
    )


def check_for_runaways(cluster: Cluster) -> Iterator[Finding]:
    description = describe(still_running(cluster.jobs.all()))
    if description:
        yield Finding(Level.WARNING, "runaway jobs", description, fix_for(cluster))
