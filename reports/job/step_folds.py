"""The tasks of a pipeline run, folded step by step. Those of a very large run are prepared."""

from dataclasses import dataclass

from django.db.models import QuerySet, Sum

from jobs.models import Cluster, Job, PipelineStep, User
from reports.job.folds import Fold, folded
from reports.job.listing import MANY_RUNS
from reports.periods import Period
from reports.prepared.answers import Question
from reports.prepared.preparations import ALL_TIME

# An answer is about a whole pipeline run, whenever that began, and its key is the run's id.
_STEP_FOLDS = Question("step folds", dict[str, Fold])


@dataclass(frozen=True)
class StepFolds:
    by_workload: dict[str, Fold]
    prepared_at: int | None = None


def fold_steps(tasks: QuerySet[Job]) -> StepFolds:
    folds = folded(tasks.values("workload"))
    workloads = Job.objects.filter(pk__in=folds).values_list("pk", "workload")
    return StepFolds({workload: folds[pk] for pk, workload in workloads})


def prepare_step_folds(cluster: Cluster, period: Period) -> None:
    """Prepare the very large pipeline runs that were going in the period."""
    since, _ = period.bounds(cluster.zone)
    steps = PipelineStep.objects.filter(cluster=cluster, last_until__gte=since)
    sizes = steps.values("user", "pipeline_run").annotate(size=Sum("jobs"))
    large_runs = sizes.filter(size__gt=MANY_RUNS).values_list("user", "pipeline_run")
    with _STEP_FOLDS.preparing(cluster, ALL_TIME) as draft:
        for login, pipeline_run in large_runs:
            tasks = cluster.jobs.filter(user=login, pipeline_run=pipeline_run)
            folds = fold_steps(tasks).by_workload
            draft.add(folds, user=login, account=_only_account(tasks), key=pipeline_run)


def _only_account(tasks: QuerySet[Job]) -> str:
    """Return "" if the tasks were charged to several."""
    accounts: list[str] = list(tasks.values_list("account", flat=True).distinct())
    if len(accounts) != 1:
        return ""
    return accounts[0]


def prepared_step_folds(
    viewer: User, cluster: Cluster, login: str, pipeline_run: str
) -> StepFolds | None:
    prepared = _STEP_FOLDS.answer(viewer, cluster, ALL_TIME, user=login, key=pipeline_run)
    if prepared is None:
        return None
    return StepFolds(prepared.value, prepared.prepared_at)
