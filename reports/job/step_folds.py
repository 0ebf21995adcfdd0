"""The tasks of a pipeline run, folded step by step. Those of a very large run are prepared."""

from dataclasses import dataclass, replace

from django.db.models import Case, QuerySet, Sum, When

from jobs.models import Cluster, Job, PipelineStep, User
from jobs.models.job import has_failed_for_good
from jobs.sources.records import State
from reports.energy.footprint import SummedColumns, summed_columns
from reports.job.folds import Fold, folded
from reports.job.listing import MANY_RUNS
from reports.periods import Period
from reports.prepared.answers import Question, only_account
from reports.prepared.preparations import ALL_TIME

FAILURES_SHOWN = 10
# A pipeline that loses a task cancels others, which are no cause of the trouble.
_GRAVEST_FIRST = Case(
    When(was_retried=False, state=State.CANCELLED, then=1),
    When(was_retried=False, then=0),
    When(was_retried=None, then=2),
    default=3,
)


@dataclass(frozen=True)
class StepFolds:
    """All that takes a reading of every task."""

    by_workload: dict[str, Fold]
    energy: SummedColumns
    # Only a prepared answer has these two.
    gravest_failure_pks: list[int] | None = None
    prepared_at: int | None = None


# An answer is about a whole pipeline run, whenever that began, and its key is the run's id.
_STEP_FOLDS = Question("step folds", StepFolds)


def fold_steps(tasks: QuerySet[Job]) -> StepFolds:
    folds = folded(tasks.values("workload"))
    workloads = Job.objects.filter(pk__in=folds).values_list("pk", "workload")
    return StepFolds(
        by_workload={workload: folds[pk] for pk, workload in workloads},
        energy=tasks.aggregate(**summed_columns()),
    )


def gravest_failures(tasks: QuerySet[Job]) -> QuerySet[Job]:
    failed = tasks.filter(has_failed_for_good())
    return failed.order_by(_GRAVEST_FIRST, "until", "pk")[:FAILURES_SHOWN]


def prepare_step_folds(cluster: Cluster, period: Period) -> None:
    """Prepare the very large pipeline runs that were going in the period."""
    since, _ = period.bounds(cluster.zone)
    steps = PipelineStep.objects.filter(cluster=cluster, last_until__gte=since)
    sizes = steps.values("user", "pipeline_run").annotate(size=Sum("jobs"))
    large_runs = sizes.filter(size__gt=MANY_RUNS).values_list("user", "pipeline_run")
    with _STEP_FOLDS.preparing(cluster, ALL_TIME) as draft:
        for login, pipeline_run in large_runs:
            tasks = cluster.jobs.filter(user=login, pipeline_run=pipeline_run)
            failure_pks = list(gravest_failures(tasks).values_list("pk", flat=True))
            folds = replace(fold_steps(tasks), gravest_failure_pks=failure_pks)
            draft.add(folds, user=login, account=only_account(tasks), key=pipeline_run)


def prepared_step_folds(
    viewer: User, cluster: Cluster, login: str, pipeline_run: str
) -> StepFolds | None:
    prepared = _STEP_FOLDS.answer(viewer, cluster, ALL_TIME, user=login, key=pipeline_run)
    if prepared is None:
        return None
    return replace(prepared.value, prepared_at=prepared.prepared_at)
