"""What one pipeline run cost, which steps that went on, what failed, and how to fix it."""

from dataclasses import dataclass
from functools import cached_property

from django.db.models import Q, QuerySet

from jobs import present
from jobs.figures.pipeline_task import Tool, run_id_in, step_of
from jobs.models import Cluster, Job, PendingJob, User
from jobs.storing.pipelines import PAUSE_BETWEEN_RUNS_SECONDS
from reports.advice.charges import Charges
from reports.advice.wording import fix_of
from reports.advice.workloads import url_of
from reports.display.formatting import counted, percent, state_word
from reports.energy.footprint import Footprint
from reports.job.log_file import where_to_look
from reports.job.meters import BriefMeters
from reports.job.step_folds import (
    FAILURES_SHOWN,
    StepFolds,
    fold_steps,
    gravest_failures,
    prepared_step_folds,
)
from reports.job.table import mean_meters
from reports.notes.matching import RuleBook
from reports.periods import Period, local
from reports.pipelines.advice import RunAdvice, advise
from reports.pipelines.runs import PipelineRun, StepOfRun, pipeline_runs_in

_LOST_TASKS_NAMED = 2
_EARLIER_RUNS_COMPARED = 20
# Below this share of the charge, what was avoidable is not the headline.
_NOTABLE_SHARE = 0.05


@dataclass(frozen=True)
class Bar:
    """A step's place on the timeline, in percent of the whole run's time."""

    before: float
    waiting: float
    running: float


@dataclass(frozen=True)
class StepLine:
    step: StepOfRun
    url: str
    fix: str
    charges: Charges
    meters: BriefMeters
    has_gpus: bool
    bar: Bar
    # The same step in the previous run.
    earlier: StepOfRun | None


@dataclass(frozen=True)
class Failure:
    job: Job
    cause: str
    log: str

    @property
    def task(self) -> str:
        step = step_of(self.job.workload) or "an unnamed step"
        if not self.job.task_sample:
            return step
        return f"{step} ({self.job.task_sample})"


def find_run(viewer: User, cluster: Cluster, pipeline: str, user: str) -> PipelineRun | None:
    """Two people's runs can have the same id. With no user, return the latest that is visible."""
    steps = viewer.access.visible & Q(pipeline_run=pipeline)
    if user:
        steps &= Q(user=user)
    return next(iter(pipeline_runs_in(steps, [cluster], Period(), limit=1)), None)


@dataclass(frozen=True)
class PipelineReport:
    viewer: User
    run: PipelineRun

    @cached_property
    def advice(self) -> RunAdvice:
        [advice] = advise(self.viewer, [self.run])
        return advice

    @cached_property
    def total(self) -> Charges:
        return self.advice.total

    @cached_property
    def footprint(self) -> Footprint:
        return Footprint.of_sums([self.folds.energy])

    @property
    def avoidable_share(self) -> float:
        if not self.total.service_units:
            return 0
        return (self.total.avoidable_service_units or 0) / self.total.service_units

    @property
    def verdict(self) -> str:
        return f"{self._whether_tasks_were_lost} {self._whether_to_change}".strip()

    @property
    def _whether_tasks_were_lost(self) -> str:
        run = self.run
        if run.lost:
            return f"{self._how_many_were_lost}: {self._lost_tasks_by_name}."
        if run.maybe_lost:
            return (
                f"{counted(run.maybe_lost, 'job')} failed, and the records do not show whether"
                " another attempt followed."
            )
        if run.tool.hides_failures:
            return "No job has failed." if self.is_going else "Every job completed."
        return "No task is lost so far." if self.is_going else "Every task completed."

    @property
    def _how_many_were_lost(self) -> str:
        tasks = counted(self.run.lost, "task")
        if self.is_going:
            return f"{tasks} failed, with no other attempt so far"
        return f"{tasks} was lost" if self.run.lost == 1 else f"{tasks} were lost"

    @property
    def _lost_tasks_by_name(self) -> str:
        named = self.failures[: min(self.run.lost, _LOST_TASKS_NAMED)]
        names = ", ".join(failure.task for failure in named)
        if self.run.lost > len(named):
            return f"{names} and {self.run.lost - len(named):,} more"
        return names

    @property
    def _whether_to_change(self) -> str:
        if self.run.lost:
            return ""
        if self.avoidable_share >= _NOTABLE_SHARE:
            so_far = " so far" if self.is_going else ""
            return f"{percent(self.avoidable_share)} of the charge{so_far} was avoidable."
        if self.advice.config:
            return "Some steps' requests could fit better, though that would save little."
        return "No change is advised."

    @property
    def tone(self) -> str:
        if self.run.lost:
            return "critical"
        if self.avoidable_share >= _NOTABLE_SHARE or self.run.maybe_lost:
            return "warning"
        return "info"

    @property
    def is_going(self) -> bool:
        return bool(self.run.running or self.waiting_tasks)

    @cached_property
    def waiting_tasks(self) -> int:
        """The queue does not give a job's folder, so waiting tasks are known by their names."""
        waiting = PendingJob.objects.visible_to(self.viewer).filter(
            cluster=self.run.cluster, user=self.run.user, is_best=True
        )
        run_id = run_id_in(self.run.sums[0].pipeline_key)
        if run_id:
            return waiting.filter(name__contains=run_id).count()
        is_recent = present.now() - self.run.until <= PAUSE_BETWEEN_RUNS_SECONDS
        if self.run.tool is Tool.NEXTFLOW and is_recent:
            is_task = Q(name__startswith="nf-")
            # A site's jobName can leave the prefix out.
            for pipeline_name in {name.partition(":")[0] for name in self._step_names}:
                is_task |= Q(name__startswith=pipeline_name)
            return waiting.filter(is_task).count()
        return 0

    @property
    def _step_names(self) -> list[str]:
        return [step.name for step in self.run.steps if step.name]

    @property
    def has_unnamed_steps(self) -> bool:
        return any(step.name is None for step in self.run.steps)

    @cached_property
    def folds(self) -> StepFolds:
        prepared = prepared_step_folds(
            self.viewer, self.run.cluster, self.run.user, self.run.pipeline
        )
        workloads = {step.workload for step in self.run.steps}
        if prepared and workloads <= prepared.by_workload.keys():
            return prepared
        return fold_steps(self._tasks)

    @cached_property
    def steps(self) -> list[StepLine]:
        folds = self.folds.by_workload
        earlier_steps = self.previous.steps if self.previous else []
        earlier = {step.workload: step for step in earlier_steps}
        return [
            StepLine(
                step=step,
                url=url_of(self.run.cluster, self.run.user, step.workload),
                fix=fix_of(self.advice.by_workload[step.workload]),
                charges=self.advice.charges_of(step.workload),
                meters=mean_meters(folds[step.workload], self.run.cluster),
                has_gpus=bool(folds[step.workload].most_gpus),
                bar=self._bar_of(step),
                earlier=earlier.get(step.workload),
            )
            for step in self.run.steps
        ]

    def _bar_of(self, step: StepOfRun) -> Bar:
        percent_per_second = 100 / max(self.run.seconds, 1)
        return Bar(
            before=(step.submit - self.run.submit) * percent_per_second,
            waiting=max(step.start - step.submit, 0) * percent_per_second,
            running=(step.until - step.start) * percent_per_second,
        )

    @cached_property
    def failures(self) -> list[Failure]:
        if not self.run.failed:
            return []
        jobs = self._prepared_failures() or gravest_failures(self._tasks.select_related("cluster"))
        rules_shown = RuleBook().shown_on([job.pk for job in jobs])
        failures = []
        for job in jobs:
            rules = rules_shown[job.pk]
            cause = rules[0].label if rules else state_word(job.state)
            failures.append(Failure(job, cause, log=where_to_look(job)))
        return failures

    def _prepared_failures(self) -> list[Job]:
        """Return none if they no longer agree with the run's counts, which are up to date."""
        pks = self.folds.gravest_failure_pks or []
        tasks = Job.objects.visible_to(self.viewer).filter(pk__in=pks)
        jobs = list(gravest_failures(tasks.select_related("cluster")))
        lost = [job for job in jobs if job.was_retried is False]
        has_the_lost = len(lost) == min(self.run.lost, FAILURES_SHOWN)
        if has_the_lost and len(jobs) == min(self.run.failed, FAILURES_SHOWN):
            return jobs
        return []

    @cached_property
    def previous(self) -> PipelineRun | None:
        """Return this person's last earlier run of the same pipeline."""
        is_same_tool = Q(user=self.run.user, workload__startswith=self.run.tool)
        earlier = pipeline_runs_in(
            self.viewer.access.visible & is_same_tool & ~Q(pipeline_run=self.run.pipeline),
            [self.run.cluster],
            Period(end=local(self.run.submit, self.run.cluster)),
            limit=_EARLIER_RUNS_COMPARED,
        )
        return next((run for run in earlier if _is_same_pipeline(run, self.run)), None)

    @property
    def _tasks(self) -> QuerySet[Job]:
        visible = Job.objects.visible_to(self.viewer)
        return visible.filter(
            cluster=self.run.cluster, user=self.run.user, pipeline_run=self.run.pipeline
        )


def _is_same_pipeline(one: PipelineRun, other: PipelineRun) -> bool:
    """A pipeline may be run in a new folder for each study, so its steps tell it best."""
    steps = {step.name for step in one.steps if step.name}
    other_steps = {step.name for step in other.steps if step.name}
    if not steps or not other_steps:
        return one.directory == other.directory
    return 2 * len(steps & other_steps) > min(len(steps), len(other_steps))
