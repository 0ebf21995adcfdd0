"""To admins: a source has failed for an hour, and later, that it has recovered."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from django.urls import reverse

from jobs.models import Cluster, Poll
from jobs.polling import schedule
from reports.display.templatetags import when
from reports.mail.drafts import Draft, MailLink, MailSection, one_line
from reports.mail.mailing import Mailing
from reports.mail.recipients import Recipient, admins
from reports.models.mail import Mail, MailKind

PATIENCE_SECONDS = 3600
MAX_ERROR_LENGTH = 500
RECOVERED = " recovered"
# The polls that need the same thing mostly fail together, so they share a mail.
_SOURCE_NAMES = {"polls_slurm": "Slurm", "log_path": "the log", "prometheus_url": "Prometheus"}


@dataclass(frozen=True)
class Source:
    cluster: Cluster
    name: str
    polls: list[Poll]

    @property
    def failing_polls(self) -> list[Poll]:
        return [poll for poll in self.polls if poll.failing_since is not None]

    @property
    def topic_prefix(self) -> str:
        return f"{self.cluster.pk}:{self.name}:"

    def topic_of(self, poll: Poll) -> str:
        return f"{self.topic_prefix}{poll.source}:{poll.failing_since}"


def due(mailing: Mailing) -> Iterator[Draft]:
    recipients = [admin for admin in admins() if mailing.is_for(admin, MailKind.SOURCE)]
    for cluster in mailing.clusters:
        for source in _sources_of(cluster):
            for admin in recipients:
                if source.failing_polls:
                    draft = _failure(mailing, source, admin)
                else:
                    draft = _recovery(mailing, source, admin)
                if draft:
                    yield draft


def _sources_of(cluster: Cluster) -> list[Source]:
    polls_by_name = defaultdict(list)
    for poll in schedule.polls_of(cluster):
        if poll.is_on:
            needs = getattr(schedule.work_of(poll), "needs", "")
            polls_by_name[_SOURCE_NAMES.get(needs, poll.source)].append(poll)
    return [Source(cluster, name, polls) for name, polls in polls_by_name.items()]


def _failure(mailing: Mailing, source: Source, admin: Recipient) -> Draft | None:
    told = mailing.told_topics(admin, MailKind.SOURCE)
    untold = [poll for poll in source.failing_polls if source.topic_of(poll) not in told]
    since = min((poll.failing_since or mailing.now for poll in untold), default=mailing.now)
    if mailing.now - since < PATIENCE_SECONDS:
        return None
    return Draft(
        kind=MailKind.SOURCE,
        recipient=admin,
        cluster_names=source.cluster.name,
        topics=[source.topic_of(poll) for poll in untold],
        subject=f"{source.cluster}: polling {source.name} has failed for over an hour",
        summary=(
            f"Polling {source.name} on {source.cluster} has failed since "
            f"{when(since, source.cluster)}, so pages may be out of date. The portal keeps "
            "trying, and will mail you again when it works."
        ),
        sections=_error_sections(untold),
        link=MailLink("Open the status page", reverse("status")),
    )


def _error_sections(polls: list[Poll]) -> list[MailSection]:
    polls_by_cause = defaultdict(list)
    for poll in polls:
        polls_by_cause[poll.fix or poll.error].append(poll)
    sections = []
    for alike in polls_by_cause.values():
        example = alike[0]
        paragraphs = [one_line(example.error, MAX_ERROR_LENGTH)]
        if example.fix:
            paragraphs.append(f"To mend it: {example.fix}")
        names = ", ".join(poll.source for poll in alike)
        sections.append(MailSection(f"Failing: {names}", paragraphs))
    return sections


def _recovery(mailing: Mailing, source: Source, admin: Recipient) -> Draft | None:
    history = mailing.history(admin, MailKind.SOURCE)
    topics = [topic for topic in history if topic.key.startswith(source.topic_prefix)]
    if not topics:
        return None
    last_told = topics[-1]
    if last_told.key.endswith(RECOVERED) or last_told.mail.state != Mail.State.SENT:
        return None
    return Draft(
        kind=MailKind.SOURCE,
        recipient=admin,
        cluster_names=source.cluster.name,
        topics=[last_told.key + RECOVERED],
        subject=f"{source.cluster}: polling {source.name} has recovered",
        summary=(
            f"Polling {source.name} on {source.cluster} works again. It goes on from where it "
            "stopped, so there is nothing that you need to do."
        ),
        sections=[],
        link=MailLink("Open the status page", reverse("status")),
    )
