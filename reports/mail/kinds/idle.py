"""To a person: a running job's GPUs, or all of its cores, were idle for the last hour."""

from collections.abc import Iterator

from reports.display.formatting import counted, duration, service_units
from reports.display.links import url_with
from reports.idle.running import IdleRun, idle_runs
from reports.mail.drafts import (
    MAX_SECTIONS,
    Draft,
    Figure,
    MailLink,
    MailSection,
    cluster_names,
    job_label,
)
from reports.mail.mailing import Mailing
from reports.mail.recipients import Recipient
from reports.models.mail import MailKind


def due(mailing: Mailing) -> Iterator[Draft]:
    jobs = mailing.unexempt_jobs()
    logins = {(run.job.cluster_id, run.job.user) for run in idle_runs(jobs)}
    for owner in mailing.owners(logins, MailKind.IDLE):
        mailed = mailing.mailed_topics(owner, MailKind.IDLE)
        unmailed = [run for run in idle_runs(jobs.owned_by(owner.user)) if run.topic not in mailed]
        if unmailed:
            yield _draft(mailing, owner, unmailed)


def _draft(mailing: Mailing, owner: Recipient, runs: list[IdleRun]) -> Draft:
    clusters = cluster_names(run.job.cluster for run in runs)
    if len(runs) == 1:
        subject = f"Your job {job_label(runs[0].job)} {_what_is_idle(runs[0])}"
        summary = f"One of your jobs on {clusters} is not using what it holds."
    else:
        subject = f"{counted(len(runs), 'job')} of yours are idle, or partly idle"
        summary = (
            f"{counted(len(runs), 'job')} of yours on {clusters} are not using what they hold."
        )
    link = None
    if len(runs) > MAX_SECTIONS:
        link = MailLink("See all your running jobs", url_with("jobs", state="RUNNING", mine=1))
    return Draft(
        kind=MailKind.IDLE,
        recipient=owner,
        cluster_names=clusters,
        topics=[run.topic for run in runs],
        subject=f"{clusters}: {subject}",
        opening_words=mailing.settings.opening_words,
        summary=f"{summary} Nothing has been cancelled. If you expect this, you need do nothing.",
        sections=[_section(run) for run in runs[:MAX_SECTIONS]],
        link=link,
    )


def _what_is_idle(run: IdleRun) -> str:
    if run.is_hung:
        return "seems to have hung"
    if run.idle_gpus:
        return f"has {counted(run.idle_gpus, 'idle GPU')}"
    return "is idle"


def _section(run: IdleRun) -> MailSection:
    figures = [Figure("Running for", duration(run.job.elapsed_seconds))]
    if run.seconds_left is not None:
        figures.append(Figure("Time left", duration(run.seconds_left)))
    if run.service_units_per_hour is not None:
        figures.append(Figure("Charge each hour", service_units(run.service_units_per_hour)))
    return MailSection(
        heading=f"Job {job_label(run.job)}",
        paragraphs=[f"{run.sentence} {run.action}"],
        figures=figures,
        link=MailLink("See when it went quiet", run.job.get_absolute_url()),
    )
