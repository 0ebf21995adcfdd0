from reports.mail import outbox
from reports.mail.drafts import Draft
from reports.mail.recipients import recipient_named
from reports.models.mail import MailKind


def queue(name, subject="News", summary="Something happened."):
    draft = Draft(
        kind=MailKind.IDLE,
        recipient=recipient_named(name),
        cluster_names="alpha",
        topics=[subject],
        subject=subject,
        summary=summary,
        sections=[],
    )
    return outbox.add(draft)


def queue_for_each(names):
    for name in names:
        queue(name)
