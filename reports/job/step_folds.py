"""The tasks of a pipeline run, folded step by step. Those of a very large run are prepared."""

from collections import defaultdict
from dataclasses import asdict, dataclass

from django.db.models import QuerySet, Sum

from jobs import present
from jobs.models import Cluster, Job, PipelineStep
from reports.job.folds import Fold, folded
from reports.models.prepared_answers import MANY_RUNS, PreparedAnswer
from reports.periods import Period

_STEPS = PreparedAnswer.Question.STEPS
# An answer is about whole pipeline runs, whenever they began.
_ALL_TIME = Period()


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
    now = present.now()
    since, _ = period.bounds(cluster.zone)
    steps = PipelineStep.objects.filter(cluster=cluster, last_until__gte=since)
    sizes = steps.values("user", "pipeline_run").annotate(size=Sum("tasks"))

    runs_by_login: dict[str, dict[str, object]] = defaultdict(dict)
    for login, pipeline_run in sizes.filter(size__gt=MANY_RUNS).values_list("user", "pipeline_run"):
        tasks = cluster.jobs.filter(user=login, pipeline_run=pipeline_run)
        runs_by_login[login][pipeline_run] = asdict(fold_steps(tasks))["by_workload"]
    answers = [
        PreparedAnswer(question=_STEPS, subject=login, answer=runs)
        for login, runs in runs_by_login.items()
    ]
    PreparedAnswer.objects.filter(question=_STEPS).replace(cluster, _ALL_TIME, now, answers)


def prepared_step_folds(cluster: Cluster, login: str, pipeline_run: str) -> StepFolds | None:
    """This passes no gate, so ask only for a viewer who may see every task of the run."""
    usable = PreparedAnswer.objects.usable(cluster, _ALL_TIME)
    prepared = usable.filter(question=_STEPS, subject=login).first()
    if prepared is None or pipeline_run not in prepared.answer:
        return None
    folds = {workload: Fold(**fold) for workload, fold in prepared.answer[pipeline_run].items()}
    return StepFolds(folds, prepared.prepared_at)
