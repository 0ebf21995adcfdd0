"""What every kind of mail needs in order to tell what is due."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from django.db.models import Q

from jobs import present
from jobs.models import Cluster, Job, JobQuerySet
from jobs.models.accounts import AccountTree
from jobs.sources.queue_names import names_of_queue
from jobs.storing import upkeep
from reports.mail.history import topics_mailed_to
from reports.mail.recipients import Directory, Recipient, recipients_named
from reports.models.mail import Mail, MailKind, MailSettings, MailTopic
from reports.periods import Period

DAY_SECONDS = 86400
WEEK_SECONDS = 7 * DAY_SECONDS
# A month's last runs and their measurements arrive a little after it.
SETTLING_SECONDS = 6 * 3600


def clusters_with_mail() -> list[Cluster]:
    return list(Cluster.objects.filter(sends_alerts=True))


@dataclass(frozen=True)
class Mailing:
    """One look at some clusters, at one moment."""

    clusters: list[Cluster] = field(default_factory=clusters_with_mail)
    now: int = field(default_factory=present.now)
    settings: MailSettings = field(default_factory=MailSettings.current)
    # With one, nobody else's mail is looked for.
    sole_recipient: Recipient | None = None
    # Staff chose to mail that recipient, so the threshold and the cool-down do not apply.
    is_by_hand: bool = False
    # A mail that is being drafted again. Its news does not count as told.
    waiting_mail: Mail | None = None

    @property
    def week_ago(self) -> int:
        """Nothing older is mailed about, so that loading history floods nobody."""
        return self.now - WEEK_SECONDS

    def has_just_settled(self, month: Period, cluster: Cluster) -> bool:
        """Tell whether it is time to mail about a month that has ended."""
        _, month_end = month.bounds(cluster.zone)
        if not self.week_ago <= month_end <= self.now - SETTLING_SECONDS:
            return False
        return not upkeep.is_behind(cluster)

    @cached_property
    def is_exempt(self) -> Q:
        """The filter for the runs that the site has exempted."""
        exempt = Q(user__in=_names_in(self.settings.exempt_logins))
        for queue in _names_in(self.settings.exempt_queues):
            exempt |= Q(queue__in=names_of_queue(queue))
        for cluster in self.clusters:
            for account in _names_in(self.settings.exempt_accounts):
                accounts = AccountTree.of(cluster.pk).subtree(account)
                exempt |= Q(cluster=cluster, account__in=accounts)
        return exempt

    def unexempt_jobs(self) -> JobQuerySet:
        """Return the runs on these clusters, of any age, that the site has not exempted."""
        runs = Job.objects.filter(cluster__in=self.clusters).exclude(self.is_exempt)
        if self.sole_recipient:
            return runs.owned_by(self.sole_recipient.user)
        return runs

    def is_for(self, recipient: Recipient, kind: MailKind) -> bool:
        return self.sole_recipient in (None, recipient) and recipient.gets(kind)

    def clusters_of(self, runs: JobQuerySet) -> list[Cluster]:
        cluster_ids = set(runs.values_list("cluster", flat=True).distinct())
        return [cluster for cluster in self.clusters if cluster.pk in cluster_ids]

    def owners(self, logins: Iterable[tuple[int, str]], kind: MailKind) -> list[Recipient]:
        """Return who gets this kind of mail for some pairs of a cluster's id and a login."""
        directory = Directory(self.clusters)
        names = {directory.owner_name(cluster_id, login) for cluster_id, login in logins}
        return [owner for owner in recipients_named(names - {""}) if self.is_for(owner, kind)]

    def is_cooling_down(self, last: Mail | None, days: int) -> bool:
        if last is None:
            return False
        if last.state == Mail.State.WAITING:
            return True
        if self.is_by_hand:
            return False
        return self.now - (last.sent_at or last.created_at) < days * DAY_SECONDS

    def history(self, recipient: Recipient, kind: MailKind) -> list[MailTopic]:
        """Return what they have been told, the oldest first."""
        topics = MailTopic.objects.filter(kind=kind)
        if self.waiting_mail:
            topics = topics.exclude(mail=self.waiting_mail)
        return topics_mailed_to([recipient], topics)[recipient]

    def mailed_topics(self, recipient: Recipient, kind: MailKind) -> set[str]:
        return {topic.key for topic in self.history(recipient, kind)}

    def last_mail(self, recipient: Recipient, kind: MailKind) -> Mail | None:
        topics = self.history(recipient, kind)
        if not topics:
            return None
        return topics[-1].mail


def topic_after(last: Mail | None) -> str:
    """Two workers that saw the same last mail name the same topic, so only one of them mails."""
    if last is None:
        return "first"
    return f"after mail {last.pk}"


def _names_in(text: str) -> list[str]:
    return text.replace(",", " ").split()
