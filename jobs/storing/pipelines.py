"""Gathers tasks into pipeline runs, whatever the order in which they were stored."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256

from django.db.models import Max, Min, QuerySet
from django.db.models.functions import Coalesce

from jobs.figures.kind import MAX_CONTROLLER_CORES, Kind, is_idle_head_job
from jobs.figures.workload import run_id_in
from jobs.models import Cluster, Job
from jobs.sources.records import Run

# Where a tool gives its run no id, a pause this long, with no task waiting or running, ends it.
PAUSE_BETWEEN_RUNS_SECONDS = 3 * 3600
# A head job submits its first task within this time of starting.
_HEAD_JOB_LEAD_SECONDS = 1800


@dataclass(slots=True)
class _Span:
    """Tasks that follow one another without a long pause."""

    first_submit: int
    first_start: int
    last_until: int
    # Its tasks are those that already carry one of these ids, and those with these keys.
    stored_ids: set[str] = field(default_factory=set)
    new_pks: list[int] = field(default_factory=list)

    def absorb(self, later: "_Span") -> None:
        self.first_start = min(self.first_start, later.first_start)
        self.last_until = max(self.last_until, later.last_until)
        self.stored_ids |= later.stored_ids
        self.new_pks += later.new_pks


def group_tasks(cluster: Cluster, runs: Sequence[Run]) -> None:
    """Bring up to date the pipeline runs that these newly stored runs may belong to."""
    if not runs:
        return
    since = min(run.submit for run in runs) - PAUSE_BETWEEN_RUNS_SECONDS
    before = max(run.until for run in runs) + PAUSE_BETWEEN_RUNS_SECONDS
    tasks = cluster.jobs.exclude(pipeline_key="")
    nearby = tasks.filter(until__gte=since, submit__lte=before)
    users = {run.user for run in runs}

    ids_by_pipeline = defaultdict(set)
    for task in nearby.values("user", "pipeline_key", "pipeline_run").distinct():
        if task["user"] in users:
            ids_by_pipeline[task["user"], task["pipeline_key"]].add(task["pipeline_run"])

    for (user, key), stored_ids in ids_by_pipeline.items():
        spans = _stored_spans(cluster, user, stored_ids)
        if None in stored_ids:
            spans += _new_spans(nearby.filter(user=user, pipeline_key=key))
        for span in _joined(spans, has_run_id=bool(run_id_in(key))):
            pipeline_run = _id_of(span, user, key)
            _label(cluster, user, span, pipeline_run)
            _mark_head_job(cluster, user, span, pipeline_run)


def _stored_spans(cluster: Cluster, user: str, ids: set[str | None]) -> list[_Span]:
    tasks = cluster.jobs.filter(user=user, pipeline_run__in=ids - {None})
    rows = tasks.values("pipeline_run").annotate(
        first_submit=Min("submit"),
        first_start=Min(Coalesce("start", "until")),
        last_until=Max("until"),
    )
    return [
        _Span(
            first_submit=row["first_submit"],
            first_start=row["first_start"],
            last_until=row["last_until"],
            stored_ids={row["pipeline_run"]},
        )
        for row in rows
    ]


def _new_spans(tasks: QuerySet[Job]) -> list[_Span]:
    rows = tasks.filter(pipeline_run=None).values_list("pk", "submit", "start", "until")
    return [
        _Span(first_submit=submit, first_start=start or until, last_until=until, new_pks=[pk])
        for pk, submit, start, until in rows
    ]


def _joined(spans: list[_Span], has_run_id: bool) -> list[_Span]:
    joined: list[_Span] = []
    for span in sorted(spans, key=lambda span: span.first_submit):
        if joined and (has_run_id or _follows_closely(span, joined[-1])):
            joined[-1].absorb(span)
        else:
            joined.append(span)
    return joined


def _follows_closely(span: _Span, earlier: _Span) -> bool:
    return span.first_submit - earlier.last_until <= PAUSE_BETWEEN_RUNS_SECONDS


def _id_of(span: _Span, user: str, key: str) -> str:
    """Tasks are polled in the order in which they start, so the first start soon settles."""
    made_from = f"{user} {key} {span.first_start}"
    return run_id_in(key) or sha256(made_from.encode()).hexdigest()[:12]


def _label(cluster: Cluster, user: str, span: _Span, pipeline_run: str) -> None:
    old_ids = span.stored_ids - {pipeline_run}
    cluster.jobs.filter(user=user, pipeline_run__in=old_ids).update(pipeline_run=pipeline_run)
    Job.objects.filter(pk__in=span.new_pks).update(pipeline_run=pipeline_run)


def _mark_head_job(cluster: Cluster, user: str, span: _Span, pipeline_run: str) -> None:
    """Find the small job that started just before the first task, in a folder above it."""
    candidates = cluster.jobs.filter(
        user=user,
        pipeline_key="",
        kind=Kind.BATCH,
        cores__lte=MAX_CONTROLLER_CORES,
        start__range=(span.first_submit - _HEAD_JOB_LEAD_SECONDS, span.first_submit),
        until__gt=span.first_start,
    )
    for job in candidates:
        if is_idle_head_job(job.busy_cores) and _may_run_from(job, cluster, pipeline_run):
            Job.objects.filter(pk=job.pk).update(heads_pipeline=True, kind=Kind.CONTROLLER)


def _may_run_from(job: Job, cluster: Cluster, pipeline_run: str) -> bool:
    tasks = cluster.jobs.filter(user=job.user, pipeline_run=pipeline_run)
    return tasks.filter(work_dir__startswith=job.work_dir).exists()
