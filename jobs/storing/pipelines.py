"""Gathers tasks into pipeline runs and sums their steps, in whatever order they were stored."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

from django.db.models import Count, Max, Min, Q, QuerySet, Sum
from django.db.models.functions import Coalesce

from jobs.figures.pipeline_task import run_id_in
from jobs.models import Cluster, Job, PipelineStep
from jobs.models.job import has_failed_for_good
from jobs.models.job_filters import IS_UNFINISHED, WAIT_SECONDS
from jobs.storing.attempts import link_attempts
from jobs.storing.tally import Change

# Where a tool gives its run no id, a pause this long, with no task waiting or running, ends it.
PAUSE_BETWEEN_RUNS_SECONDS = 3 * 3600


@dataclass(slots=True)
class _Burst:
    """Tasks that follow one another without a long pause."""

    first_submit: int
    first_start: int
    last_until: int

    def absorb(self, later: "_Burst") -> None:
        self.first_start = min(self.first_start, later.first_start)
        self.last_until = max(self.last_until, later.last_until)

    @property
    def bounds(self) -> tuple[int, int]:
        # A resized job can start before it was submitted.
        return min(self.first_submit, self.first_start), self.last_until


def group_tasks(cluster: Cluster, changes: Sequence[Change]) -> None:
    """Bring up to date the pipeline runs that these changed runs are tasks of."""
    bursts_by_pipeline = defaultdict(list)
    for run, figures, _ in changes:
        if figures.pipeline_key:
            burst = _Burst(run.submit, first_start=run.start or run.until, last_until=run.until)
            bursts_by_pipeline[run.user, figures.pipeline_key].append(burst)

    for (user, key), changed in bursts_by_pipeline.items():
        tasks = Job.objects.filter(cluster=cluster, user=user, pipeline_key=key)
        steps = PipelineStep.objects.filter(cluster=cluster, user=user, pipeline_key=key)
        has_run_id = bool(run_id_in(key))
        stored = _bursts_of(steps if has_run_id else _near(steps, changed))
        for burst in _joined(changed + stored, has_run_id):
            pipeline_run = run_id_in(key) or _made_up_id(user, key, burst)
            its_tasks = tasks.filter(until__range=burst.bounds)
            its_tasks.exclude(pipeline_run=pipeline_run).update(pipeline_run=pipeline_run)
            link_attempts(its_tasks)
            steps.filter(last_until__range=burst.bounds).delete()
            PipelineStep.objects.bulk_create(_steps_of(its_tasks))


def _near(steps: QuerySet[PipelineStep], bursts: list[_Burst]) -> QuerySet[PipelineStep]:
    """Return every step of each pipeline run that comes within a pause of these bursts."""
    since = min(burst.first_submit for burst in bursts) - PAUSE_BETWEEN_RUNS_SECONDS
    before = max(burst.last_until for burst in bursts) + PAUSE_BETWEEN_RUNS_SECONDS
    nearby = steps.filter(last_until__gte=since, first_submit__lte=before)
    return steps.filter(pipeline_run__in=nearby.values("pipeline_run"))


def _bursts_of(steps: QuerySet[PipelineStep]) -> list[_Burst]:
    rows = steps.values("pipeline_run").annotate(
        submit=Min("first_submit"), start=Min("first_start"), until=Max("last_until")
    )
    return [
        _Burst(row["submit"], first_start=row["start"], last_until=row["until"]) for row in rows
    ]


def _joined(bursts: list[_Burst], has_run_id: bool) -> list[_Burst]:
    joined: list[_Burst] = []
    for burst in sorted(bursts, key=lambda burst: burst.first_submit):
        if joined and (has_run_id or _follows_closely(burst, joined[-1])):
            joined[-1].absorb(burst)
        else:
            joined.append(burst)
    return joined


def _follows_closely(burst: _Burst, earlier: _Burst) -> bool:
    return burst.first_submit - earlier.last_until <= PAUSE_BETWEEN_RUNS_SECONDS


def _made_up_id(user: str, key: str, burst: _Burst) -> str:
    """Tasks are polled in the order in which they start, so the first start soon settles."""
    return sha256(f"{user} {key} {burst.first_start}".encode()).hexdigest()[:12]


def _steps_of(tasks: QuerySet[Job]) -> list[PipelineStep]:
    steps = tasks.values(
        "cluster_id", "user", "account", "pipeline_key", "pipeline_run", "workload"
    ).annotate(
        first_submit=Min("submit"),
        first_start=Min(Coalesce("start", "until")),
        last_until=Max("until"),
        jobs=Count("job_id", distinct=True),
        failed=Count("pk", filter=has_failed_for_good()),
        retries=Count("job_id", distinct=True, filter=Q(first_attempt_id__isnull=False)),
        lost=Count("pk", filter=Q(was_retried=False)),
        maybe_lost=Count("pk", filter=Q(was_retried=None) & has_failed_for_good()),
        running=Count("pk", filter=IS_UNFINISHED),
        waited_seconds=Sum(WAIT_SECONDS, default=0),
        ran_seconds=Sum("elapsed_seconds", default=0),
        charge_micro_su=Sum("charge_micro_su"),
        task_folder=Max("work_dir"),
    )
    return [PipelineStep(**step) for step in steps]
