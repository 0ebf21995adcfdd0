"""What each person has been told, under their own name or a login of theirs."""

from collections import defaultdict
from collections.abc import Collection

from django.db.models import QuerySet

from reports.mail.recipients import Recipient, by_each_name, choose
from reports.models.mail import MailKind, MailTopic


def topics_mailed_to(
    recipients: Collection[Recipient], topics: QuerySet[MailTopic]
) -> dict[Recipient, list[MailTopic]]:
    """Share out some topics among those who were told them, the oldest mail first."""
    recipients_by_name = by_each_name(recipients)
    theirs = topics.filter(recipient__in=recipients_by_name).select_related("mail")

    mailed = defaultdict(list)
    for topic in theirs.defer("mail__text", "mail__html").order_by("mail", "pk"):
        for recipient in recipients_by_name[topic.recipient]:
            if recipient.is_meant_by(topic.recipient, topic.mail.cluster_names):
                mailed[recipient].append(topic)
    return mailed


def pass_on(recipient: Recipient, heir_name: str) -> None:
    """Have a name that takes over someone's mail keep to their choices and their cool-downs."""
    for kind in MailKind:
        if not recipient.user.is_active:
            choose(heir_name, kind, is_wanted=False)
        elif kind in recipient.choices:
            choose(heir_name, kind, is_wanted=recipient.wants(kind))
    if heir_name == recipient.name:
        return
    mailed = topics_mailed_to([recipient], MailTopic.objects.all())[recipient]
    copies = [
        MailTopic(mail=topic.mail, recipient=heir_name, kind=topic.kind, key=topic.key)
        for topic in mailed
    ]
    MailTopic.objects.bulk_create(copies, ignore_conflicts=True)
