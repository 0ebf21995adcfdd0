"""A run's use over time: the one thing that a page asks of a server other than the database."""

from contextlib import closing
from dataclasses import replace

from django.db.models import Q

from jobs import present
from jobs.figures.gpu_findings import GpuFinding
from jobs.models import Job, JobSeries, PrometheusStatus
from jobs.models.plain_queries import any_where
from jobs.polling.session import prometheus_for
from jobs.sources.prometheus.series import MAX_LINES, Series, fetch
from jobs.storing.runs import runs_of
from jobs.units import GIB
from reports.display import charts
from reports.periods import local

TIMEOUT_SECONDS = 10
DAY = 86400


def may_have_series(job: Job) -> bool:
    return _can_fetch(job) or any_where(JobSeries, Q(job=job))


def series_of(job: Job) -> dict[str, Series]:
    """Return the run's series by kind, or raise SourceError if Prometheus cannot answer."""
    kept = _kept_series(job)
    if kept or not _can_fetch(job):
        return kept
    [(run, _)] = runs_of(Job.objects.filter(pk=job.pk))
    prometheus = replace(prometheus_for(job.cluster), timeout_seconds=TIMEOUT_SECONDS)
    with closing(prometheus):
        found = fetch(prometheus, run)
    # Until its summary is final, the last samples may still be on their way.
    is_final = job.has_ended and job.prometheus_status != PrometheusStatus.DUE
    if is_final and found.by_kind and not found.lacks_refused_gpus:
        JobSeries.objects.update_or_create(job=job, defaults={"series": found.by_kind})
    return found.by_kind


def _can_fetch(job: Job) -> bool:
    is_retained = job.until > present.now() - job.cluster.retention_days * DAY
    return bool(job.cluster.prometheus_url and job.start and is_retained)


def _kept_series(job: Job) -> dict[str, Series]:
    kept = JobSeries.objects.filter(job=job).first()
    if kept is None:
        return {}
    by_kind: dict[str, Series] = kept.series
    return by_kind


def charts_of(job: Job) -> list[charts.Chart]:
    found = series_of(job)
    kinds = [kind for kind in _DRAWINGS if kind in found]
    main_kind = _KIND_THAT_SHOWS.get(job.gpu_finding)
    kinds.sort(key=lambda kind: kind != main_kind)
    return [_DRAWINGS[kind](job, found[kind]) for kind in kinds]


def _cpu_chart(job: Job, series: Series) -> charts.Chart:
    return _chart(
        job,
        series,
        title="How many cores were busy?",
        unit=_per_node("cores", job),
        limit_name="Asked for",
        limit=(job.cores or 0) / (job.nodes or 1),
    )


def _memory_chart(job: Job, series: Series) -> charts.Chart:
    return _chart(
        job,
        series,
        title="How much memory was in use?",
        unit=_per_node("GiB", job),
        unit_size=GIB,
        limit_name="Asked for",
        limit=job.node_memory_limit_bytes,
    )


def _gpu_chart(job: Job, series: Series) -> charts.Chart:
    return _chart(
        job,
        series,
        title="How busy were the GPUs?",
        unit="% of each GPU",
        limit_name="Fully busy",
        limit=100,
    )


def _gpu_memory_chart(job: Job, series: Series) -> charts.Chart:
    capacity_bytes = None
    if job.gpu_memory_efficiency and job.gpu_memory_used_bytes and job.gpus:
        capacity_bytes = job.gpu_memory_used_bytes / job.gpu_memory_efficiency / job.gpus
    return _chart(
        job,
        series,
        title="How much GPU memory was in use?",
        unit="GiB per GPU",
        unit_size=GIB,
        limit_name="Capacity",
        limit=capacity_bytes,
    )


def _gpu_power_chart(job: Job, series: Series) -> charts.Chart:
    title = "How much power did the GPUs draw?"
    return _chart(job, series, title=title, unit="W per card", limit_name="", limit=None)


_DRAWINGS = {
    "gpu": _gpu_chart,
    "gpu_memory": _gpu_memory_chart,
    "gpu_power": _gpu_power_chart,
    "cpu": _cpu_chart,
    "memory": _memory_chart,
}
# The chart that shows a finding comes first.
_KIND_THAT_SHOWS: dict[str, str] = {
    GpuFinding.HUNG: "gpu_power",
    GpuFinding.MEMORY_FULL: "gpu_memory",
    GpuFinding.STARVED: "cpu",
}


def _per_node(unit: str, job: Job) -> str:
    return f"{unit} per node" if (job.nodes or 1) > 1 else unit


def _chart(
    job: Job,
    series: Series,
    *,
    title: str,
    unit: str,
    unit_size: int = 1,
    limit_name: str,
    limit: float | None,
) -> charts.Chart:
    times = [f"{local(time, job.cluster):%Y-%m-%d %H:%M:%S}" for time in series["times"]]
    lines = {}
    for name, line in series["lines"].items():
        if series["count"] > MAX_LINES:
            name = f"{name} of {series['count']:,}"
        lines[name] = [None if value is None else value / unit_size for value in line]
    limit_line = None
    if limit:
        limit_line = (limit_name, [limit / unit_size] * len(times))
    return charts.over_time(title, unit, times, lines=lines, limit=limit_line)
