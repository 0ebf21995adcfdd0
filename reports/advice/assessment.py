"""Puts one workload's history, and its cluster's terms, to the engine."""

from dataclasses import dataclass, fields
from functools import cached_property

from django.db.models import Q, QuerySet

from jobs.figures.efficiency import FigureSource
from jobs.figures.kind import Kind
from jobs.figures.pipeline_task import SNAKEMAKE_GROUP_PREFIX, Tool, step_of, tool_of
from jobs.models import Cluster, Job
from jobs.sources.slurm.runs import stored_steps
from reports.advice.charges import Charges, sum_of_known
from reports.advice.engine import savings
from reports.advice.engine.history import Advice, History, Request, RunGroup, count_runs
from reports.advice.engine.shape import Layout
from reports.advice.engine.sizing import NoAdvice, Sizing
from reports.advice.engine.steps import Retry, StepSizing, is_sized_by_input
from reports.advice.evidence import WorkloadKey, run_groups
from reports.advice.syntax import Change
from reports.advice.syntax.pipelines import memory_may_follow_cores
from reports.advice.terms import ClusterTerms

_TOOLS_THAT_RETRY_WITH_MORE = (Tool.NEXTFLOW, Tool.SNAKEMAKE)
_WHY_NOT_CUT = {
    Kind.INTERACTIVE.value: NoAdvice.INTERACTIVE,
    Kind.CONTROLLER.value: NoAdvice.CONTROLLER,
}


@dataclass(frozen=True, slots=True)
class Sample:
    """What one run shows of how the latest request was written. These are a Job's columns."""

    kind: str = Kind.BATCH.value
    request_form: str = ""
    memory_source: str = ""
    steps_json: str = ""
    cores_requested: int | None = None
    tasks_requested: int | None = None
    threads_per_core: int | None = None

    @property
    def layout(self) -> Layout:
        launched = [step.tasks or 1 for step in stored_steps(self.steps_json) if step.id.isdigit()]
        return Layout(
            tasks=self.tasks_requested or max(launched, default=1),
            threads_per_core=self.threads_per_core or 1,
            cores_asked=self.cores_requested,
        )


@dataclass(frozen=True)
class Assessment:
    key: WorkloadKey
    history: History
    sample: Sample
    terms: ClusterTerms

    @property
    def request(self) -> Request | None:
        """Return the request that the advice starts from, or None if no run has started."""
        latest = self.history.latest
        return latest.request if latest else None

    @cached_property
    def sizing(self) -> Sizing | StepSizing | None:
        if self.request is None:
            return None
        if self.history.is_pipeline_step:
            return StepSizing(
                history=self.history,
                request=self.request,
                layout=self.sample.layout,
                memory_may_follow_cores=memory_may_follow_cores(
                    self.key.workload, self.sample.request_form
                ),
            )
        return Sizing(
            history=self.history,
            request=self.request,
            layout=self.sample.layout,
            may_cut=self.sample.kind == Kind.BATCH,
            may_change_time=self.sample.kind != Kind.INTERACTIVE,
            may_change_size="+" not in self.sample.request_form,
        )

    @cached_property
    def outcome(self) -> Request | NoAdvice:
        """Return the request to make next, or why there is none."""
        step = step_of(self.key.workload)
        if tool_of(self.key.workload) and not step:
            return NoAdvice.STEP_HAS_NO_NAME
        if step.startswith(SNAKEMAKE_GROUP_PREFIX):
            return NoAdvice.GROUP_OF_RULES
        if self.sizing is None:
            return NoAdvice.NOTHING_COMPLETED
        if tool_of(self.key.workload) is Tool.CROMWELL and is_sized_by_input(self.history):
            return NoAdvice.SIZED_BY_INPUT

        user = self.key.user
        request = self.sizing.request
        outcome = self.sizing.advised(
            own_room=self.terms.room(user, request),
            other_rooms=self.terms.other_rooms(user, request, self.history, self._priced_at),
        )
        if isinstance(outcome, NoAdvice) and not self.sizing.deaths:
            return _WHY_NOT_CUT.get(self.sample.kind, outcome)
        return outcome

    @cached_property
    def advice(self) -> Advice | None:
        if self.sizing is None or isinstance(self.outcome, NoAdvice):
            return None
        return Advice.between(self.sizing.request, self.outcome)

    @cached_property
    def change(self) -> Change | None:
        if self.sizing is None or isinstance(self.outcome, NoAdvice):
            return None
        return Change(
            cluster=self.terms.cluster,
            workload=self.key.workload,
            old=self.sizing.request,
            new=self.outcome,
            room=self.terms.room(self.key.user, self.outcome),
            layout=self.sizing.layout,
            request_form=self.sample.request_form,
            knows_each_nodes_memory=self.sample.memory_source != FigureSource.ACCOUNTING,
            retry=self._retry_after(self.outcome),
        )

    def _retry_after(self, first: Request) -> Retry:
        if isinstance(self.sizing, StepSizing):
            return self.sizing.retry_after(first)
        return Retry()

    def selected(self, selection: str) -> list[RunGroup]:
        return [group for group in self.history.groups if selection in group.selections]

    def charges(self, groups: list[RunGroup]) -> Charges:
        """Return what some of the runs were charged, and what they need not have been."""
        return Charges(
            runs=count_runs(groups),
            service_units=sum_of_known([group.service_units for group in groups]),
            unused_service_units=sum_of_known([group.unused_service_units for group in groups]),
            avoidable_service_units=self._avoidable(groups),
            saved_service_units=self._saved(groups),
        )

    @cached_property
    def requests_before_cuts(self) -> dict[Request, Request]:
        if self.outcome is NoAdvice.STEP_HAS_NO_NAME:
            return {}
        return savings.requests_before_cuts(self.history, self._hourly_price)

    def _avoidable(self, groups: list[RunGroup]) -> float | None:
        if self.advice:
            return savings.avoidable(groups, self.advice, self._hourly_price)
        if self.outcome in (NoAdvice.NOT_MEASURED, NoAdvice.STEP_HAS_NO_NAME):
            return None
        return 0

    def _saved(self, groups: list[RunGroup]) -> float:
        saved = 0.0
        for group in groups:
            old_request = self.requests_before_cuts.get(group.request)
            if old_request:
                saved += savings.saved(group, old_request, self.history, self._hourly_price)
        return saved

    @cached_property
    def _priced_at(self) -> int:
        return max(group.last_submit for group in self.history.groups)

    def _hourly_price(self, request: Request) -> float:
        return self.terms.hourly_price(request, self._priced_at)


def assess(runs: QuerySet[Job], cluster: Cluster, selections: dict[str, Q]) -> list[Assessment]:
    """Assess each workload that has a run in a selection, from all of its runs that are given."""
    selected = {}
    for key, groups in run_groups(runs.filter(cluster=cluster), selections).items():
        if any(group.selections for group in groups):
            selected[key] = groups
    return assess_groups(selected, cluster)


def assess_groups(
    groups_by_key: dict[WorkloadKey, list[RunGroup]], cluster: Cluster
) -> list[Assessment]:
    histories = {}
    for key, groups in groups_by_key.items():
        is_step = tool_of(key.workload) in _TOOLS_THAT_RETRY_WITH_MORE
        histories[key] = History(groups, is_pipeline_step=is_step)

    sample_ids = {
        key: history.latest.sample_id for key, history in histories.items() if history.latest
    }
    samples = _samples(list(sample_ids.values()))
    terms = ClusterTerms(cluster, users={key.user for key in histories})
    return [
        Assessment(key, history, samples.get(sample_ids.get(key, 0), Sample()), terms)
        for key, history in histories.items()
    ]


def _samples(run_ids: list[int]) -> dict[int, Sample]:
    columns = [field.name for field in fields(Sample)]
    rows = Job.objects.filter(pk__in=run_ids).values("pk", *columns)
    samples = {}
    for row in rows:
        run_id = row.pop("pk")
        samples[run_id] = Sample(**row)
    return samples
