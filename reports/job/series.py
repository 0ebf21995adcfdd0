"""A run's use over time: the one thing that a page asks of a server other than the database."""

from contextlib import closing
from dataclasses import replace
from typing import cast

from jobs.models import Job, JobSeries, PrometheusStatus
from jobs.polling.session import prometheus_for
from jobs.sources import present
from jobs.sources.prometheus import series
from jobs.sources.prometheus.series import Series
from jobs.storing.runs import runs_of

TIMEOUT_SECONDS = 10


def can_fetch(job: Job) -> bool:
    is_retained = job.until > present.now() - job.cluster.retention_days * 86400
    return bool(job.cluster.prometheus_url and job.start and is_retained)


def may_have_series(job: Job) -> bool:
    return can_fetch(job) or JobSeries.objects.filter(job=job).exists()


def series_of(job: Job) -> dict[str, Series]:
    """Raises SourceError if Prometheus cannot answer."""
    if kept := JobSeries.objects.filter(job=job).first():
        return cast(dict[str, Series], kept.series)
    if not can_fetch(job):
        return {}
    [(run, _)] = runs_of(Job.objects.filter(pk=job.pk))
    with closing(
        replace(prometheus_for(job.cluster), timeout_seconds=TIMEOUT_SECONDS)
    ) as prometheus:
        found = series.fetch(prometheus, run)
    # Until its summary is final, the last samples may still be on their way.
    if found and job.has_ended and job.prometheus_status != PrometheusStatus.DUE:
        JobSeries.objects.get_or_create(job=job, defaults={"series": found})
    return found
