"""Puts one workload's history, and its cluster's terms, to the engine."""

from dataclasses import dataclass
from functools import cached_property

from django.db.models import Q

from jobs.figures.efficiency import FigureSource
from jobs.figures.kind import Kind
from jobs.figures.pipeline_task import SNAKEMAKE_GROUP_PREFIX, Tool, step_of, tool_of
from jobs.figures.workload import Origin
from jobs.models import Cluster, Job
from reports.advice.charges import Charges, sum_of_known
from reports.advice.engine import savings
from reports.advice.engine.gpus import GpuSizing
from reports.advice.engine.history import (
    NO_EVIDENCE,
    Advice,
    Ending,
    History,
    Request,
    RunGroup,
    count_runs,
)
from reports.advice.engine.same_work import split_into_workloads
from reports.advice.engine.sizing import RUNS_OF_A_HABIT, NoAdvice, Sizing
from reports.advice.engine.steps import Retry, StepSizing, is_sized_by_input
from reports.advice.evidence import WorkloadKey, request_of, run_groups
from reports.advice.sample import Sample, samples_of
from reports.advice.syntax import Change
from reports.advice.syntax.pipelines import memory_may_follow_cores
from reports.advice.terms import ClusterTerms
from reports.advice.variants import Variant, variants_of

_TOOLS_THAT_RETRY_WITH_MORE = (Tool.NEXTFLOW, Tool.SNAKEMAKE)
_WHY_NOT_CUT = {
    Kind.INTERACTIVE.value: NoAdvice.INTERACTIVE,
    Kind.CONTROLLER.value: NoAdvice.CONTROLLER,
}


@dataclass(frozen=True)
class Assessment:
    key: WorkloadKey
    history: History
    sample: Sample
    terms: ClusterTerms
    variant: Variant
    # The runs of this name, which were all needed to tell it apart, are in several accounts.
    name_spans_accounts: bool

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
        if for_its_gpus := self._request_for_its_gpus(request):
            return for_its_gpus
        outcome = self.sizing.advised(
            own_queue_limits=self.terms.queue_limits(user, request),
            other_queue_limits=self.terms.other_queue_limits(
                user, request, self.history, self._priced_at
            ),
        )
        if isinstance(outcome, NoAdvice) and not self.sizing.deaths:
            return _WHY_NOT_CUT.get(self.sample.kind, outcome)
        return outcome

    def _request_for_its_gpus(self, request: Request) -> Request | None:
        is_batch_script = self.sample.kind == Kind.BATCH and not tool_of(self.key.workload)
        if not request.gpus or not is_batch_script or self._follows_a_death:
            return None
        user = self.key.user
        at = self._priced_at
        sizing = GpuSizing(
            self.history, request, self.sample.layout, self.terms.queue_limits(user, request)
        )
        changed = sizing.without_unused_gpus(
            self.terms.limits_of_queues_without_gpus(user, request, at)
        )
        changed = changed or sizing.with_cores_to_feed_them()
        if changed or not sizing.is_light:
            return changed
        smaller_gpus = self.terms.smaller_gpus(user, request, self.history, at)
        return next(filter(None, map(sizing.on_smaller_gpu, smaller_gpus)), None)

    @property
    def _follows_a_death(self) -> bool:
        return bool(self.sizing and self.sizing.deaths)

    @property
    def is_raise(self) -> bool:
        """Tell whether the advice asks for more, after a death or to feed its GPUs."""
        change = self.change
        has_more_cores = change is not None and (change.new.cores or 0) > (change.old.cores or 0)
        return self._follows_a_death or (has_more_cores and self.sample.has_gpu)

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
            queue_limits=self.terms.queue_limits(self.key.user, self.outcome),
            layout=self.sizing.layout,
            request_form=self.sample.request_form,
            knows_each_nodes_memory=self.sample.memory_source != FigureSource.ACCOUNTING,
            retry=self._retry_after(self.outcome),
        )

    def _retry_after(self, first: Request) -> Retry | None:
        if isinstance(self.sizing, StepSizing):
            return self.sizing.retry_after(first)
        return None

    @property
    def before_fatal_cut(self) -> Request | None:
        """Return the request that the advice goes back to, where a cut has killed a run."""
        if not isinstance(self.sizing, Sizing) or self.advice is None:
            return None
        return self.sizing.before_fatal_cut

    @property
    def shows_its_run_time(self) -> bool:
        """Tell whether enough runs have completed, with none stopped, to know its run time."""
        was_stopped = bool(self.history.that_ended(Ending.OUT_OF_TIME, Ending.STOPPED))
        runs = count_runs(self.history.that_ended(Ending.COMPLETED))
        return runs >= RUNS_OF_A_HABIT and not was_stopped and not self.history.is_pipeline_step

    def holds(self, job: Job) -> bool:
        if self.variant.run_id is None:
            return True
        return (Origin(job.folder_key, job.command_key), request_of(job)) in self._kinds_of_run

    @cached_property
    def _kinds_of_run(self) -> set[tuple[Origin, Request]]:
        return {(group.origin, group.request) for group in self.history.groups}

    def selected(self, selection: str) -> list[RunGroup]:
        return [group for group in self.history.groups if selection in group.selections]

    def charges(self, groups: list[RunGroup]) -> Charges:
        """Return what some of the runs were charged, and what they need not have been."""
        cuts = self._cuts_begun_in(groups)
        return Charges(
            runs=count_runs(groups),
            service_units=sum_of_known([group.service_units for group in groups]),
            unused_service_units=sum_of_known([group.unused_service_units for group in groups]),
            avoidable_service_units=self._avoidable(groups),
            saved_service_units=self._saved(groups),
            cuts=len(cuts),
            fatal_cuts=sum(cut.was_fatal for cut in cuts),
        )

    @cached_property
    def cuts(self) -> dict[Request, savings.Cut]:
        if self.outcome is NoAdvice.STEP_HAS_NO_NAME:
            return {}
        return savings.cuts_in(self.history, self._hourly_price)

    def _cuts_begun_in(self, groups: list[RunGroup]) -> list[savings.Cut]:
        # Runs with one submit time can be in several groups, and only the first counts the cut.
        chosen = {id(group) for group in groups}
        return [cut for cut in self.cuts.values() if id(cut.runs.groups[0]) in chosen]

    def _avoidable(self, groups: list[RunGroup]) -> float | None:
        by_pasting = self._avoidable_by_pasting(groups)
        by_ending = savings.stalled(groups)
        if by_ending:
            return by_ending + (by_pasting or 0)
        return by_pasting

    def _avoidable_by_pasting(self, groups: list[RunGroup]) -> float | None:
        change = self.change
        if change is None or self.is_raise:
            is_unknown = self.outcome in (NoAdvice.NOT_MEASURED, NoAdvice.STEP_HAS_NO_NAME)
            return None if is_unknown else 0

        def pasting(request: Request) -> Request:
            pasted = change.pasted_into(request)
            return self.terms.with_likely_billing(request, pasted, self._priced_at)

        return savings.avoidable(groups, pasting, self._hourly_price)

    def _saved(self, groups: list[RunGroup]) -> float:
        saved = 0.0
        for group in groups:
            cut = self.cuts.get(group.request)
            if cut and group.ending not in NO_EVIDENCE:
                saved += savings.saved(group, cut, self._hourly_price)
        return saved

    @cached_property
    def _priced_at(self) -> int:
        return max(group.last_submit for group in self.history.groups)

    def _hourly_price(self, request: Request) -> float:
        return self.terms.hourly_price(request, self._priced_at)


def assess(runs: Q, cluster: Cluster, selections: dict[str, Q]) -> list[Assessment]:
    """Assess each workload that has a run in a selection, from all of its runs that are given."""
    selected = {}
    for key, groups in run_groups(runs & Q(cluster=cluster), selections).items():
        if any(group.selections for group in groups):
            selected[key] = groups
    assessments = assess_groups(selected, cluster)
    return [each for each in assessments if any(group.selections for group in each.history.groups)]


def assess_groups(
    groups_by_key: dict[WorkloadKey, list[RunGroup]], cluster: Cluster
) -> list[Assessment]:
    """Assess the workloads of each name. A pipeline's step is one, as its config is."""
    histories_by_key = {}
    for key, groups in groups_by_key.items():
        tool = tool_of(key.workload)
        workloads = [groups] if tool else split_into_workloads(groups)
        is_step = tool in _TOOLS_THAT_RETRY_WITH_MORE
        histories_by_key[key] = [History(each, is_pipeline_step=is_step) for each in workloads]

    every_history = [history for histories in histories_by_key.values() for history in histories]
    samples_by_id = samples_of([history.sample_id for history in every_history])
    terms = ClusterTerms(cluster, users={key.user for key in histories_by_key})
    assessments = []
    for key, histories in histories_by_key.items():
        samples = [samples_by_id.get(history.sample_id, Sample()) for history in histories]
        variants = variants_of(histories, samples)
        spans_accounts = len({group.request.account for group in groups_by_key[key]}) > 1
        for history, sample, variant in zip(histories, samples, variants, strict=True):
            assessments.append(Assessment(key, history, sample, terms, variant, spans_accounts))
    return assessments
