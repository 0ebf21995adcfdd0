"""To admins: a source has failed for an hour, and later, that it has recovered."""

from collections import defaultdict
from collections.abc import Iterator

from django.urls import reverse

from jobs.polling.findings import Finding
from reports.display.templatetags import when
from reports.health.sources import Source, sources_of
from reports.mail.drafts import Draft, MailLink, MailSection, one_paragraph
from reports.mail.mailing import Mailing
from reports.mail.recipients import Recipient, admins
from reports.models.mail import Mail, MailKind

PATIENCE_SECONDS = 3600
RECOVERED = " recovered"


def due(mailing: Mailing) -> Iterator[Draft]:
    recipients = [admin for admin in admins() if mailing.is_for(admin, MailKind.SOURCE)]
    for cluster in mailing.clusters:
        for source in sources_of(cluster):
            for admin in recipients:
                draft = None
                if source.faults:
                    draft = _failure(mailing, source, admin)
                elif source.is_working:
                    draft = _recovery(mailing, source, admin)
                if draft:
                    yield draft


def _topic_prefix(source: Source) -> str:
    return f"{source.cluster.pk}:{source.name}:"


def _topic(source: Source, fault: Finding) -> str:
    return f"{_topic_prefix(source)}{fault.source or fault.subject}:{fault.failing_since}"


def _failure(mailing: Mailing, source: Source, admin: Recipient) -> Draft | None:
    mailed = mailing.mailed_topics(admin, MailKind.SOURCE)
    unmailed = [fault for fault in source.faults if _topic(source, fault) not in mailed]
    since = min((fault.failing_since or mailing.now for fault in unmailed), default=mailing.now)
    if mailing.now - since < PATIENCE_SECONDS:
        return None
    return Draft(
        kind=MailKind.SOURCE,
        recipient=admin,
        cluster_names=source.cluster.name,
        topics=[_topic(source, fault) for fault in unmailed],
        subject=f"{source.cluster}: polling {source.name} has failed for over an hour",
        summary=(
            f"Polling {source.name} on {source.cluster} has failed since "
            f"{when(since, source.cluster)}, so pages may be out of date. The portal keeps "
            "trying, and will mail you again when it works."
        ),
        sections=_error_sections(unmailed),
        link=MailLink("Open the status page", reverse("status")),
    )


def _error_sections(faults: list[Finding]) -> list[MailSection]:
    faults_by_cause = defaultdict(list)
    for fault in faults:
        faults_by_cause[fault.fix or fault.message].append(fault)
    sections = []
    for alike in faults_by_cause.values():
        example = alike[0]
        paragraphs = [one_paragraph(example.message)]
        if example.fix:
            paragraphs.append(f"To mend it: {example.fix}")
        names = ", ".join(fault.source or fault.subject for fault in alike)
        sections.append(MailSection(f"Failing: {names}", paragraphs))
    return sections


def _recovery(mailing: Mailing, source: Source, admin: Recipient) -> Draft | None:
    history = mailing.history(admin, MailKind.SOURCE)
    topics = [topic for topic in history if topic.key.startswith(_topic_prefix(source))]
    if not topics:
        return None
    last_mailed = topics[-1]
    if last_mailed.key.endswith(RECOVERED) or last_mailed.mail.state != Mail.State.SENT:
        return None
    return Draft(
        kind=MailKind.SOURCE,
        recipient=admin,
        cluster_names=source.cluster.name,
        topics=[last_mailed.key + RECOVERED],
        subject=f"{source.cluster}: polling {source.name} has recovered",
        summary=(
            f"Polling {source.name} on {source.cluster} works again. It goes on from where it "
            "stopped, so there is nothing that you need to do."
        ),
        sections=[],
        link=MailLink("Open the status page", reverse("status")),
    )
