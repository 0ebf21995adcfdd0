"""To a person: their runs got notes from rules that are marked "send by mail"."""

from collections.abc import Iterator

from django.db.models import Max

from jobs.models import JobQuerySet
from reports.display.formatting import counted
from reports.display.links import url_with
from reports.job.report import JobReport
from reports.mail.drafts import (
    MAX_SECTIONS,
    Draft,
    MailLink,
    MailSection,
    cluster_names,
    job_label,
    one_line,
    one_paragraph,
)
from reports.mail.mailing import Mailing, topic_after
from reports.mail.recipients import Recipient
from reports.models import NoteRule
from reports.models.mail import Mail, MailKind
from reports.notes.matching import RuleBook

# Each mail records the last moment that it covers, and the next begins after it.
_COVERS_UNTIL = "until "


def due(mailing: Mailing) -> Iterator[Draft]:
    rules = RuleBook()
    recent = mailing.unexempt_jobs().filter(until__gte=mailing.week_ago)
    noted = recent.filter(rules.showing_any_mailed())
    for owner in mailing.owners(noted.values_list("cluster", "user").distinct(), MailKind.NOTES):
        last = mailing.last_mail(owner, MailKind.NOTES)
        if mailing.is_cooling_down(last, mailing.settings.notes_cool_down_days):
            continue
        unmailed = noted.owned_by(owner.user).filter(until__gt=_covered_until(last))
        if unmailed.exists():
            yield _draft(mailing, owner, unmailed, rules, last)


def _covered_until(last: Mail | None) -> int:
    if last is None:
        return 0
    topic = last.topics.filter(key__startswith=_COVERS_UNTIL).first()
    if topic is None:
        return last.created_at
    return int(topic.key.removeprefix(_COVERS_UNTIL))


def _draft(
    mailing: Mailing, owner: Recipient, runs: JobQuerySet, rules: RuleBook, last: Mail | None
) -> Draft:
    counts = rules.count(runs)
    shown = [rule for rule in rules.rules if rule.is_mailed and counts[rule.slug]]
    clusters = cluster_names(mailing.clusters_of(runs))
    jobs = counted(runs.count(), "job")
    labels = ", ".join(rule.label for rule in shown)
    covers_until = runs.aggregate(until=Max("until"))["until"]
    return Draft(
        kind=MailKind.NOTES,
        recipient=owner,
        cluster_names=clusters,
        topics=[topic_after(last), f"{_COVERS_UNTIL}{covers_until}"],
        subject=f"{clusters}: Notes on {jobs} of yours: {labels}",
        opening_words=mailing.settings.opening_words,
        summary=f"There is something worth knowing about {jobs} that you ran lately on {clusters}.",
        sections=[
            _section(owner, runs, rules, rule, counts[rule.slug]) for rule in shown[:MAX_SECTIONS]
        ],
        link=MailLink("See your jobs of this week", url_with("jobs", mine=1, period="7d")),
    )


def _section(
    owner: Recipient, runs: JobQuerySet, rules: RuleBook, rule: NoteRule, count: int
) -> MailSection:
    latest = runs.filter(rules.showing(rule.slug)).select_related("cluster").latest("until")
    report = JobReport(owner.user, latest, rules)
    [note] = report.notes_from([rule])
    lead_in = f"Job {job_label(latest)}"
    if count > 1:
        lead_in = f"The latest is job {job_label(latest)}"
    section = MailSection(
        heading=f"{one_line(rule.label)}: {counted(count, 'job')}",
        paragraphs=[f"{lead_in}. {one_paragraph(note.text)}"],
        link=MailLink("Open its report", latest.get_absolute_url()),
    )
    return section.with_snippet(report.snippet)
