"""A workload's one answer, which every page, command and mail shows."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Count, Q, QuerySet

from jobs.models import Cluster, Job, User
from jobs.models.accounts import AccountTree
from jobs.models.gate import ROOT
from jobs.models.job_filters import overlaps
from reports.advice import wording
from reports.advice.assessment import Assessment, assess, assess_groups
from reports.advice.charges import Charges
from reports.advice.engine import needs
from reports.advice.engine.history import Advice, Ending, Request, RunGroup
from reports.advice.engine.sizing import NoAdvice
from reports.advice.evidence import request_of
from reports.advice.long_histories import whole_histories
from reports.advice.syntax import Snippet, snippet_for
from reports.advice.variants import Variant, request_in_words
from reports.display.links import url_with
from reports.display.workloads import label_of
from reports.periods import Period

_SELECTED = "selected"
# Databases limit the values in one query.
_USERS_AT_ONCE = 200
_RUNS_AT_ONCE = 20_000


@dataclass(frozen=True)
class WorkloadSummary:
    """What a list shows of a workload."""

    cluster: Cluster
    user: str
    key: str
    charges: Charges
    fix: str
    variant: Variant

    @property
    def label(self) -> str:
        name = label_of(self.key)
        if self.variant.words:
            return f"{name} ({self.variant.words})"
        return name

    @property
    def url(self) -> str:
        return url_of(self.cluster, self.user, self.key, self.variant.run_id)


@dataclass(frozen=True)
class Workload(WorkloadSummary):
    assessment: Assessment
    # The runs that `charges` covers.
    charged: list[RunGroup]

    @property
    def advice(self) -> Advice | None:
        return self.assessment.advice

    @property
    def request(self) -> Request | None:
        return self.assessment.request

    @cached_property
    def snippet(self) -> Snippet | None:
        change = self.assessment.change
        return snippet_for(change) if change else None

    @property
    def advice_in_brief(self) -> str:
        """Return the whole of the advised request, for a narrow column."""
        change = self.assessment.change
        if change is None:
            return ""
        words = request_in_words(change.new)
        return f"{words} in {change.new.queue}" if change.advice.queue else words

    @property
    def sureness(self) -> str:
        return wording.sureness_of(self.assessment)

    @property
    def why_none(self) -> str:
        outcome = self.assessment.outcome
        return wording.WHY_NONE[outcome] if isinstance(outcome, NoAdvice) else ""

    @property
    def needs_no_more(self) -> bool:
        return self.assessment.outcome in (NoAdvice.ALREADY_FITS, NoAdvice.TOO_FEW_RUNS)

    @property
    def is_meant_to_be_stopped(self) -> bool:
        return bool(self.assessment.history.that_ended(Ending.STOPPED))

    @property
    def most_node_memory_bytes(self) -> int:
        return needs.largest_peak_bytes(self.assessment.history)

    @property
    def longest_seconds(self) -> int:
        return needs.longest_seconds(self.assessment.history)

    def is_sized_from(self, job: Job) -> bool:
        """Tell whether the advice starts from this run's request, and not from another run's."""
        return request_of(job) == self.request


def url_of(cluster: Cluster, user: str, key: str, run_id: int | None = None) -> str:
    return url_with("workload", cluster.name, user=user, name=key, run=run_id)


def workloads_in(
    visible: Q,
    clusters: Iterable[Cluster],
    period: Period,
    *,
    account: str = "",
    user: str = "",
) -> list[Workload]:
    """Return the workloads with runs in the period, the largest avoidable charge first.

    An account narrows the runs that are charged. The advice still rests on every visible run.
    """
    workloads = []
    for cluster in clusters:
        is_selected = overlaps(*period.bounds(cluster.zone)) & charged_among(cluster, account, user)
        for users in batches_of_users(cluster.jobs.filter(visible, is_selected)):
            workloads.extend(workloads_among(visible & Q(user__in=users), cluster, is_selected))
    return sorted(workloads, key=largest_first)


def workloads_among(runs: Q, cluster: Cluster, is_selected: Q) -> list[Workload]:
    """Return the workloads of the selected runs, with advice from all the runs that are given."""
    assessments = assess(runs, cluster, {_SELECTED: is_selected})
    return [_workload_of(each, each.selected(_SELECTED)) for each in assessments]


def assessments_of_name(viewer: User, cluster: Cluster, user: str, key: str) -> list[Assessment]:
    """Assess each workload of this name that the viewer can see a run of, from all of its runs."""
    return assess_groups(whole_histories(viewer, cluster, user, [key]), cluster)


def workload_of_run(viewer: User, job: Job) -> Workload:
    """Return the workload of a run that the viewer can see, with the charges of all its runs."""
    assessments = assessments_of_name(viewer, job.cluster, job.user, job.workload)
    # What was prepared for a heavy user may be from before the run was corrected.
    return whole_workload(next((each for each in assessments if each.holds(job)), assessments[-1]))


def whole_workload(assessment: Assessment) -> Workload:
    return _workload_of(assessment, assessment.history.groups)


def _workload_of(assessment: Assessment, charged: list[RunGroup]) -> Workload:
    return Workload(
        cluster=assessment.terms.cluster,
        user=assessment.key.user,
        key=assessment.key.workload,
        charges=assessment.charges(charged),
        fix=wording.fix_of(assessment),
        variant=assessment.variant,
        assessment=assessment,
        charged=charged,
    )


def charged_among(cluster: Cluster, account: str, user: str) -> Q:
    """Select an account with those below it, and a login. A blank one selects all."""
    among = Q()
    if account and account != ROOT:
        among &= Q(account__in=AccountTree.of(cluster.pk).subtree(account))
    if user:
        among &= Q(user=user)
    return among


def batches_of_users(runs: QuerySet[Job]) -> list[list[str]]:
    """All of a batch's workloads are in memory at once, so heavy users go in small batches."""
    batches: list[list[str]] = []
    runs_in_batch = 0
    for user, count in sorted(runs.order_by().values_list("user").annotate(Count("pk"))):
        runs_in_batch += count
        if not batches or len(batches[-1]) == _USERS_AT_ONCE or runs_in_batch > _RUNS_AT_ONCE:
            batches.append([])
            runs_in_batch = count
        batches[-1].append(user)
    return batches


def largest_first(workload: WorkloadSummary) -> tuple[float, float, str, str]:
    charges = workload.charges
    return (
        -(charges.avoidable_service_units or 0),
        -(charges.service_units or 0),
        workload.user,
        workload.label,
    )
