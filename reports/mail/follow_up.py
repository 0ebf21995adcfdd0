"""For support staff: who could save most, when they were told, and what they have saved since."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

from django.conf import settings
from django.db.models import Q

from jobs.models import Cluster, User
from reports.advice.charges import Charges, total_of
from reports.advice.ranking import LoginRanking, LoginSavings
from reports.advice.workloads import WorkloadSummary, largest_first, workloads_among
from reports.mail import outbox
from reports.mail.due import due_drafts
from reports.mail.history import topics_mailed_to
from reports.mail.mailing import Mailing, topic_after
from reports.mail.recipients import Directory, Recipient, recipient_named, recipients_named
from reports.mail.server import MailServerError
from reports.models.mail import Mail, MailKind, MailTopic
from reports.periods import Period

PEOPLE_ON_A_PAGE = 25


@dataclass
class Person:
    """Someone with all their logins, or a login that is nobody's."""

    name: str
    # The same as `name`, or blank if no user has the login.
    owner_name: str
    logins: list[LoginSavings] = field(default_factory=list)
    avoidable_service_units: float = 0
    saved_service_units: float = 0

    def add(self, login: LoginSavings) -> None:
        self.logins.append(login)
        self.avoidable_service_units += login.avoidable_service_units
        self.saved_service_units += login.saved_service_units

    @property
    def cluster_names(self) -> list[str]:
        return sorted({login.cluster.name for login in self.logins})


@dataclass(frozen=True)
class Case:
    person: Person
    # None only if the prepared ranking was replaced while it was being read.
    largest: WorkloadSummary | None
    recipient: Recipient | None
    # Their mail about avoidable charge, whatever became of it, the oldest first.
    mails: list[Mail]
    saved_since_service_units: float | None

    @property
    def last_mail(self) -> Mail | None:
        return next(reversed(self.mails), None)

    @property
    def first_told(self) -> Mail | None:
        return _first_sent(self.mails)

    @property
    def last_told(self) -> Mail | None:
        return _first_sent(reversed(self.mails))

    @property
    def why_not_mailed(self) -> str:
        if self.recipient is None:
            return "no user has this login"
        if not any(login.cluster.sends_alerts for login in self.person.logins):
            return "mail is off"
        if self.last_mail and self.last_mail.state == Mail.State.WAITING:
            return "in the outbox"
        return self.recipient.why_not_mailed(MailKind.AVOIDABLE)

    @property
    def next_topic(self) -> str:
        return topic_after(self.last_mail)


@dataclass(frozen=True)
class FollowUpRow:
    """A person, as a spreadsheet gets them. These columns are public."""

    person: str
    cluster: str
    address: str | None
    avoidable_service_units: float
    saved_service_units: float
    workload: str | None
    fix: str | None
    last_told: datetime | None
    saved_since_service_units: float | None
    first_told: datetime | None

    @classmethod
    def of(cls, case: Case) -> "FollowUpRow":
        person = case.person
        return cls(
            person=person.name,
            cluster=" ".join(person.cluster_names),
            address=case.recipient.address if case.recipient else None,
            avoidable_service_units=person.avoidable_service_units,
            saved_service_units=person.saved_service_units,
            workload=case.largest.key if case.largest else None,
            fix=case.largest.fix if case.largest else None,
            last_told=_sent_time(case.last_told),
            saved_since_service_units=case.saved_since_service_units,
            first_told=_sent_time(case.first_told),
        )


class FollowUp:
    def __init__(self, viewer: User, clusters: list[Cluster], period: Period) -> None:
        self._viewer = viewer
        self._clusters = clusters
        self._rankings = {cluster: LoginRanking(viewer, cluster, period) for cluster in clusters}
        self._directory = Directory(clusters)

    @property
    def prepared_at(self) -> int | None:
        times = [ranking.prepared_at for ranking in self._rankings.values()]
        return min(filter(None, times), default=None)

    @property
    def is_partial(self) -> bool:
        return any(ranking.is_partial for ranking in self._rankings.values())

    @cached_property
    def people(self) -> list[Person]:
        """The largest avoidable charge comes first."""
        people: dict[tuple[str, str], Person] = {}
        for cluster, ranking in self._rankings.items():
            for login in ranking.logins():
                owner_name = self._directory.owner_name(cluster.pk, login.user)
                name = owner_name or login.user
                if (name, owner_name) not in people:
                    people[name, owner_name] = Person(name, owner_name)
                people[name, owner_name].add(login)
        return sorted(people.values(), key=_most_avoidable_first)

    @property
    def avoidable_service_units(self) -> float:
        return sum(person.avoidable_service_units for person in self.people)

    @property
    def saved_service_units(self) -> float:
        return sum(person.saved_service_units for person in self.people)

    @cached_property
    def total(self) -> Charges:
        return total_of(ranking.total for ranking in self._rankings.values())

    def rows(self) -> Iterable[FollowUpRow]:
        for first in range(0, len(self.people), PEOPLE_ON_A_PAGE):
            yield from map(
                FollowUpRow.of, self.cases(self.people[first : first + PEOPLE_ON_A_PAGE])
            )

    def cases(self, people: Sequence[Person]) -> list[Case]:
        names = [person.owner_name for person in people if person.owner_name]
        recipients = {recipient.name: recipient for recipient in recipients_named(names)}
        mails = self._mails_by_name(recipients.values())
        first_mails = {name: _first_sent(theirs) for name, theirs in mails.items()}
        saved = self._saved_since({name: mail for name, mail in first_mails.items() if mail})
        workloads = self._workloads_by_login(people)

        cases = []
        for person in people:
            own = [each for login in person.logins for each in workloads[login.cluster, login.user]]
            case = Case(
                person=person,
                largest=min(own, key=largest_first, default=None),
                recipient=recipients.get(person.owner_name),
                mails=mails.get(person.owner_name, []),
                saved_since_service_units=saved.get(person.owner_name),
            )
            cases.append(case)
        return cases

    def _mails_by_name(self, recipients: Collection[Recipient]) -> dict[str, list[Mail]]:
        visible = Mail.objects.visible_to(self._viewer)
        topics = MailTopic.objects.filter(kind=MailKind.AVOIDABLE, mail__in=visible)
        return {
            recipient.name: [topic.mail for topic in mailed]
            for recipient, mailed in topics_mailed_to(recipients, topics).items()
        }

    def _workloads_by_login(
        self, people: Sequence[Person]
    ) -> dict[tuple[Cluster, str], list[WorkloadSummary]]:
        users = {login.user for person in people for login in person.logins}
        workloads = defaultdict(list)
        for cluster, ranking in self._rankings.items():
            for workload in ranking.workloads_of(users):
                workloads[cluster, workload.user].append(workload)
        return workloads

    def _saved_since(self, mailed: dict[str, Mail]) -> dict[str, float]:
        """Add up the saved charge of the runs that each person submitted after their first mail."""
        saved = dict.fromkeys(mailed, 0.0)
        for cluster in self._clusters:
            is_since = Q(pk__in=[])
            for login in self._directory.possible_logins(mailed):
                mail = mailed.get(self._directory.owner_name(cluster.pk, login))
                if mail:
                    is_since |= Q(user=login, submit__gte=mail.sent_at, until__gte=mail.sent_at)
            visible = self._viewer.access.visible
            since = cluster.jobs.filter(visible, is_since)
            runs = visible & Q(user__in=since.values("user"), workload__in=since.values("workload"))
            for workload in workloads_among(runs, cluster, is_since):
                name = self._directory.owner_name(cluster.pk, workload.user)
                saved[name] += workload.charges.saved_service_units
        return saved


def _most_avoidable_first(person: Person) -> tuple[float, float, str]:
    return -person.avoidable_service_units, -person.saved_service_units, person.name


def _first_sent(mails: Iterable[Mail]) -> Mail | None:
    return next((mail for mail in mails if mail.state == Mail.State.SENT), None)


def _sent_time(mail: Mail | None) -> datetime | None:
    if mail is None or mail.sent_at is None:
        return None
    return datetime.fromtimestamp(mail.sent_at, UTC)


class NotSentError(Exception):
    """Its message completes the words “No mail went to NAME:”."""


def send_now(name: str, topic: str) -> Mail:
    """Mail someone this week's fixes, whatever the threshold and the cool-down.

    `topic` is what the sender's page offered, so that a second click sends no second mail.
    """
    recipient = recipient_named(name)
    if not settings.EMAIL_URL:
        raise NotSentError("no mail server is set")
    if not recipient.gets(MailKind.AVOIDABLE):
        raise NotSentError(recipient.why_not_mailed(MailKind.AVOIDABLE))
    mailing = Mailing(sole_recipient=recipient, is_by_hand=True)
    if topic != topic_after(mailing.last_mail(recipient, MailKind.AVOIDABLE)):
        raise NotSentError("they have just been told")
    draft = next(due_drafts(mailing, [MailKind.AVOIDABLE]), None)
    if draft is None:
        raise NotSentError("no job of theirs in the last 7 days has a fix that may be mailed")
    mail = None
    if topic in draft.topics:
        mail = outbox.add(draft, is_by_hand=True)
    if mail is None:
        raise NotSentError("they have just been told")
    # If the server is down, the mail waits in the outbox, and its state says so.
    with suppress(MailServerError):
        outbox.send(Mail.objects.filter(pk=mail.pk))
    mail.refresh_from_db()
    return mail
