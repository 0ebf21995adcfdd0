"""A pipeline run as the command, the API and the CSV give it. These keys are public."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q

from jobs.models import Cluster, User
from reports.periods import Period, local
from reports.pipelines.advice import RunAdvice, advise
from reports.pipelines.runs import StepOfRun, Tasks, pipeline_runs_in


@dataclass
class StepRow:
    name: str | None
    jobs: int
    failed: int
    service_units: float | None
    tasks: int
    lost_tasks: int | None


@dataclass
class PipelineRow:
    cluster: str
    pipeline: str
    tool: str
    user: str
    directory: str | None
    start: datetime | None
    end: datetime | None
    jobs: int
    failed: int
    service_units: float | None
    avoidable_service_units: float | None
    saved_service_units: float
    config: str | None
    steps: list[StepRow]
    tasks: int
    lost_tasks: int | None


def pipeline_rows(
    viewer: User, clusters: Iterable[Cluster], period: Period, user: str = ""
) -> list[PipelineRow]:
    steps = viewer.access.visible
    if user:
        steps &= Q(user=user)
    runs = pipeline_runs_in(steps, clusters, period)
    return [_row_of(advice) for advice in advise(viewer, runs)]


def _row_of(advice: RunAdvice) -> PipelineRow:
    run = advice.run
    total = advice.total
    config = advice.config
    return PipelineRow(
        cluster=run.cluster.name,
        pipeline=run.pipeline,
        tool=run.tool.value,
        user=run.user,
        directory=run.directory or None,
        start=local(run.start, run.cluster),
        end=None if run.running else local(run.until, run.cluster),
        jobs=run.jobs,
        failed=run.failed,
        service_units=run.service_units,
        avoidable_service_units=total.avoidable_service_units,
        saved_service_units=total.saved_service_units,
        config="\n".join(config.lines) + "\n" if config else None,
        steps=[_step_row_of(step) for step in run.steps],
        tasks=run.tasks,
        lost_tasks=_lost_tasks(run),
    )


def _step_row_of(step: StepOfRun) -> StepRow:
    return StepRow(
        name=step.name,
        jobs=step.jobs,
        failed=step.failed,
        service_units=step.service_units,
        tasks=step.tasks,
        lost_tasks=_lost_tasks(step),
    )


def _lost_tasks(tasks: Tasks) -> int | None:
    if not tasks.lost and (tasks.maybe_lost or tasks.tool.hides_failures):
        return None
    return tasks.lost
