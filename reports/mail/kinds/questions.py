"""To whoever saved a question and asked for it: its answer for last month."""

from collections.abc import Iterator
from dataclasses import replace

from jobs.models import Cluster, User
from jobs.sums.time_steps import TimeStep
from reports.coverage.recorded import partly_covered
from reports.display.links import url_with
from reports.errors import BadRequestError
from reports.explore.answer import Answer
from reports.explore.question import Question
from reports.explore.table import Cell, Line, Table
from reports.mail.drafts import (
    Draft,
    Figure,
    MailLink,
    MailSection,
    cluster_names,
    one_line,
    one_paragraph,
)
from reports.mail.mailing import Mailing, clusters_with_mail
from reports.mail.recipients import Recipient, recipient_named, recipients_named
from reports.models.mail import MailKind
from reports.models.saved_questions import SavedQuestion
from reports.periods import Period, today

MAX_LINES = 25


def why_never_mailed(user: User) -> str:
    """Return a sentence for the person who would ask for this mail, or "" if they would get it."""
    if not clusters_with_mail():
        return "This site has not turned mail on."
    match recipient_named(user.username).why_not_mailed(MailKind.QUESTIONS):
        case "":
            return ""
        case "unsubscribed":
            return "You have stopped this kind of mail. Your account page turns it on again."
    return "The portal has no mail address for you."


def due(mailing: Mailing) -> Iterator[Draft]:
    mailed = SavedQuestion.objects.filter(is_mailed=True)
    for owner in recipients_named(set(mailed.values_list("user__username", flat=True))):
        if not mailing.is_for(owner, MailKind.QUESTIONS):
            continue
        mailed_topics = mailing.mailed_topics(owner, MailKind.QUESTIONS)
        for saved in mailed.filter(user=owner.user):
            clusters = _clusters_of(saved, mailing)
            month = Period.named("last-month", today(clusters))
            topic = f"{saved.pk}:{month.last_day:%Y-%m}"
            is_ready = all(mailing.has_just_settled(month, cluster) for cluster in clusters)
            if clusters and is_ready and topic not in mailed_topics:
                yield _draft(owner, saved, clusters, Period(month.start, month.end), topic)


def _clusters_of(saved: SavedQuestion, mailing: Mailing) -> list[Cluster]:
    name = saved.parameters.get("cluster")
    if not name:
        return mailing.clusters
    return [each for each in mailing.clusters if name in (each.name, *each.former_names)]


def _draft(
    owner: Recipient, saved: SavedQuestion, clusters: list[Cluster], month: Period, topic: str
) -> Draft:
    words = {field: saved.parameters.get(field, "") for field in ("by", "show", "where")}
    try:
        question = Question.read(**words)
        # One month has no course over time.
        by = tuple(each for each in question.by if not isinstance(each, TimeStep))
        section = _section(Answer(owner.user, clusters, month, replace(question, by=by)))
    except BadRequestError as error:
        section = MailSection("It can no longer be answered", [one_paragraph(str(error))])

    month_name = f"{month.last_day:%B %Y}"
    names = cluster_names(clusters)
    url = url_with("explore", **words, cluster=saved.parameters.get("cluster"), period=month)
    return Draft(
        kind=MailKind.QUESTIONS,
        recipient=owner,
        cluster_names=names,
        topics=[topic],
        subject=f"{one_line(saved.name)}: {month_name}",
        summary=f"This answers your saved question for {month_name}, on {names}.",
        sections=[section],
        link=MailLink("Open it, with its chart and its jobs", url),
    )


def _section(answer: Answer) -> MailSection:
    paragraphs = [part.sentence for part in partly_covered(answer.coverages, answer.period)]
    if answer.question.where:
        paragraphs.append(one_paragraph(f"It counts the jobs for which {answer.question.where}."))
    if answer.is_only_of_visible_runs:
        paragraphs.append("It counts only the jobs that you may see.")
    if not answer.rows:
        return MailSection(answer.question.title, [*paragraphs, "There were none."])

    table = Table(answer, may_go_across=False)
    if table.period_before:
        paragraphs.append(f"Changes are from {table.period_before.dates}.")
    if len(table.lines) > MAX_LINES:
        paragraphs.append(f"These are the first {MAX_LINES} lines. The page has the rest.")
    figures = [_figure(line) for line in (*table.lines[:MAX_LINES], table.total)]
    return MailSection(answer.question.title, paragraphs, figures=figures)


def _figure(line: Line) -> Figure:
    label = ", ".join(one_line(heading.words) for heading in line.headings)
    return Figure(label or "All", "; ".join(map(_cell_text, line.cells)))


def _cell_text(cell: Cell) -> str:
    remarks = ", ".join(filter(None, [cell.measured, cell.change]))
    if not remarks:
        return cell.text
    return f"{cell.text} ({remarks})"
