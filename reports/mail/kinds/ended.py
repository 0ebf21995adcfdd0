"""To a person who asked: a job has ended, or the whole of an array or a pipeline run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import Max, Sum
from django.db.models.functions import Coalesce
from django.utils.text import capfirst

from jobs.figures.pipeline_task import tool_of
from jobs.models import Cluster, ClusterLogin, Job, JobQuerySet
from jobs.sources.records import State
from jobs.storing.pipelines import PAUSE_BETWEEN_RUNS_SECONDS
from reports.coverage.freshness import Freshness
from reports.display.formatting import counted, duration, from_micro, service_units, state_word
from reports.display.links import url_of_pipeline, url_with
from reports.job.report import JobReport
from reports.mail.drafts import (
    MAX_SECTIONS,
    Draft,
    Figure,
    MailLink,
    MailSection,
    cluster_names,
    job_label,
    one_line,
    one_paragraph,
)
from reports.mail.mailing import Mailing
from reports.mail.recipients import Recipient, recipients_named
from reports.models.mail import MailChoice, MailKind

# Where more tasks may yet appear, an array or a pipeline must be quiet for this long.
QUIET_SECONDS = 900
# The job goes on in another run.
_INTERIM_STATES = [State.REQUEUED, State.RESIZING]


@dataclass(frozen=True)
class Whole:
    """Runs that end together, as their owner sees it."""

    cluster: Cluster
    user: str
    # As the queue names it: the number before any _ or +.
    base_id: str = ""
    # What follows that number in its runs' ids: _ in an array, and + in a heterogeneous job.
    separator: str = ""
    pipeline_run: str = ""

    @property
    def topic(self) -> str:
        return f"{self.cluster.pk}:{self.pipeline_run or self.base_id}"

    @cached_property
    def runs(self) -> JobQuerySet:
        runs = Job.objects.filter(cluster=self.cluster, user=self.user)
        if self.pipeline_run:
            return runs.filter(pipeline_run=self.pipeline_run)
        if self.separator == "_":
            return runs.filter(array_id=self.base_id)
        if self.separator == "+":
            return runs.filter(job_id__startswith=f"{self.base_id}+")
        return runs.filter(job_id=self.base_id)

    @cached_property
    def final_runs(self) -> JobQuerySet:
        """Return the last run of each task's last attempt."""
        return self.runs.exclude(state__in=_INTERIM_STATES).exclude(was_retried=True)

    @cached_property
    def last_run(self) -> Job:
        return self.runs.select_related("cluster").latest("until", "submit")

    @cached_property
    def first_failure(self) -> Job | None:
        return self.final_runs.failed().select_related("cluster").order_by("until").first()

    @property
    def example(self) -> Job:
        """The run that its owner will want to look at."""
        if self.is_one_job:
            return self.last_run
        return self.first_failure or self.last_run

    @property
    def is_one_job(self) -> bool:
        return not self.pipeline_run and not self.separator

    @property
    def title(self) -> str:
        if self.is_one_job:
            return f"job {job_label(self.last_run)}"
        if self.pipeline_run:
            return f"{capfirst(tool_of(self.last_run.workload))} pipeline"
        noun = "array" if self.last_run.array_id else "job"
        return f"{noun} {self.base_id} ({one_line(self.last_run.name)})"

    @property
    def result(self) -> str:
        if self.is_one_job:
            return state_word(self.last_run.state).lower()
        failed = self.final_runs.failed().count()
        if failed:
            return f"{failed:,} of {counted(self.final_runs.count(), 'task')} failed"
        tool = tool_of(self.last_run.workload)
        if tool and tool.hides_failures:
            return "no job failed, but only the tool knows how its commands ended"
        return f"all {counted(self.final_runs.count(), 'task')} completed"


def due(mailing: Mailing) -> Iterator[Draft]:
    requests = MailChoice.objects.filter(kind=MailKind.ENDED, is_wanted=True)
    names = set(requests.values_list("recipient", flat=True))
    # Someone may have asked under a login that was mapped to their user later.
    names.update(
        ClusterLogin.objects.filter(login__in=names).values_list("user__username", flat=True)
    )
    for owner in recipients_named(names):
        if not mailing.is_for(owner, MailKind.ENDED):
            continue
        mailed = mailing.mailed_topics(owner, MailKind.ENDED)
        since = max(owner.choices[MailKind.ENDED].chosen_at, mailing.week_ago)
        unmailed = [whole for whole in _wholes(mailing, owner, since) if whole.topic not in mailed]
        ended = [whole for whole in unmailed if _has_ended(whole, mailing.now)]
        if ended:
            yield _draft(owner, ended)


def _wholes(mailing: Mailing, owner: Recipient, since: int) -> list[Whole]:
    """Return each whole of which some run has ended since then."""
    clusters = {cluster.pk: cluster for cluster in mailing.clusters}
    own = Job.objects.owned_by(owner.user).filter(cluster__in=clusters, until__gte=since)
    rows = own.ended().exclude(heads_pipeline=True)
    keys = rows.values("cluster", "user", "pipeline_run", "array_id")
    keys = keys.annotate(number=Coalesce("array_id", "job_id")).distinct()
    wholes = [_whole(clusters[key["cluster"]], key) for key in keys]
    return list(dict.fromkeys(wholes))


def _whole(cluster: Cluster, key: Mapping[str, Any]) -> Whole:
    if key["pipeline_run"]:
        return Whole(cluster, key["user"], pipeline_run=key["pipeline_run"])
    if key["array_id"]:
        return Whole(cluster, key["user"], base_id=key["array_id"], separator="_")
    base_id, separator, _ = key["number"].partition("+")
    return Whole(cluster, key["user"], base_id=base_id, separator=separator)


def _has_ended(whole: Whole, now: int) -> bool:
    if whole.runs.unfinished().exists() or whole.last_run.state in _INTERIM_STATES:
        return False
    if whole.pipeline_run:
        return _no_task_is_to_come(whole, now)
    if whole.cluster.pending_jobs.filter(base_id=whole.base_id).exists():
        return False
    return whole.is_one_job or _no_task_is_unseen(whole, now)


def _no_task_is_unseen(whole: Whole, now: int) -> bool:
    """A task that starts between the two polls is briefly in neither the queue nor the runs."""
    queue_read_at = whole.cluster.queue_read_at
    if not whole.cluster.polls_slurm or queue_read_at is None:
        return now - whole.last_run.until >= QUIET_SECONDS
    runs_read_at = Freshness(whole.cluster).polled_at or 0
    return whole.last_run.until <= queue_read_at <= runs_read_at


def _no_task_is_to_come(pipeline: Whole, now: int) -> bool:
    """No record says that a pipeline has ended, but one that goes on soon submits another task."""
    last_end = pipeline.last_run.until
    if not pipeline.cluster.polls_slurm:
        return now - last_end >= PAUSE_BETWEEN_RUNS_SECONDS
    first_submit = pipeline.runs.earliest("submit").submit
    waiting = pipeline.cluster.pending_jobs.filter(
        user=pipeline.user, submit__range=(first_submit, last_end + QUIET_SECONDS)
    )
    runs_read_at = Freshness(pipeline.cluster).polled_at or 0
    return runs_read_at - last_end >= QUIET_SECONDS and not waiting.exists()


def _draft(owner: Recipient, wholes: list[Whole]) -> Draft:
    clusters = cluster_names(whole.cluster for whole in wholes)
    if len(wholes) == 1:
        news = f"Your {wholes[0].title} has ended: {wholes[0].result}"
        sections = [_section_with_advice(owner, wholes[0])]
    else:
        news = f"{len(wholes):,} of your jobs have ended"
        failed_first = sorted(wholes, key=lambda whole: whole.first_failure is None)
        sections = [
            _section(whole, JobReport(owner.user, whole.example))
            for whole in failed_first[:MAX_SECTIONS]
        ]
    link = None
    if len(wholes) > MAX_SECTIONS:
        link = MailLink("See them all", url_with("jobs", mine=1, period="7d"))
    return Draft(
        kind=MailKind.ENDED,
        recipient=owner,
        cluster_names=clusters,
        topics=[whole.topic for whole in wholes],
        subject=f"{clusters}: {news}",
        summary=f"{news}.",
        sections=sections,
        link=link,
    )


def _section(whole: Whole, report: JobReport) -> MailSection:
    verdict = one_paragraph(report.verdict)
    if not whole.is_one_job:
        which = "first task to fail" if whole.first_failure else "last task"
        verdict = f"The {which} was {job_label(report.job)}. {verdict}"
    return MailSection(
        heading=f"{capfirst(whole.title)}: {whole.result}",
        paragraphs=[verdict],
        figures=_figures(whole),
        link=_link(whole),
    )


def _section_with_advice(owner: Recipient, whole: Whole) -> MailSection:
    report = JobReport(owner.user, whole.example)
    section = _section(whole, report)
    if report.snippet:
        section.paragraphs.append(one_paragraph(report.workload.fix))
    return section.with_snippet(report.snippet)


def _figures(whole: Whole) -> list[Figure]:
    sums = whole.runs.aggregate(longest=Max("elapsed_seconds"), charge=Sum("charge_micro_su"))
    figures = []
    if sums["longest"] is not None:
        label = "Ran for" if whole.is_one_job else "Longest task"
        figures.append(Figure(label, duration(sums["longest"])))
    if sums["charge"] is not None:
        figures.append(Figure("Charge", service_units(from_micro(sums["charge"]))))
    return figures


def _link(whole: Whole) -> MailLink:
    if whole.pipeline_run:
        path = url_of_pipeline(whole.cluster, whole.user, whole.pipeline_run)
        return MailLink("Open the pipeline run", path)
    if whole.last_run.array_id:
        path = url_with("jobs", cluster=whole.cluster.name, array=whole.base_id, period="all")
        return MailLink("See its tasks", path)
    return MailLink("Open its report", whole.last_run.get_absolute_url())
