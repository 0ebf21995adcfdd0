"""Which mail is due."""

from collections.abc import Callable, Iterable, Iterator

from reports.mail.drafts import Draft
from reports.mail.kinds import avoidable, budget, ended, idle, notes, questions, source, summary
from reports.mail.mailing import Mailing
from reports.mail.recipients import recipient_named
from reports.models.mail import Mail, MailKind

FINDERS: dict[MailKind, Callable[[Mailing], Iterator[Draft]]] = {
    MailKind.SOURCE: source.due,
    MailKind.IDLE: idle.due,
    MailKind.ENDED: ended.due,
    MailKind.BUDGET: budget.due,
    MailKind.NOTES: notes.due,
    MailKind.AVOIDABLE: avoidable.due,
    MailKind.SUMMARY: summary.due,
    MailKind.QUESTIONS: questions.due,
}
# These are cheap to look for, and worth less with every minute that they wait.
ALERTS = [MailKind.SOURCE, MailKind.IDLE, MailKind.ENDED]
DIGESTS = [kind for kind in FINDERS if kind not in ALERTS]


def due_drafts(mailing: Mailing, kinds: Iterable[MailKind] = FINDERS) -> Iterator[Draft]:
    if not mailing.clusters:
        return
    for kind in kinds:
        yield from FINDERS[kind](mailing)


def drafted_again(mail: Mail) -> Draft | None:
    """Return what a waiting mail would say now, or None if it is no longer due.

    Whatever would have kept it from being drafted also keeps it from being sent.
    """
    recipient = recipient_named(mail.recipient)
    mailing = Mailing(sole_recipient=recipient, is_by_hand=mail.is_by_hand, waiting_mail=mail)
    topics = set(mail.topics.values_list("key", flat=True))
    for draft in due_drafts(mailing, [MailKind(mail.kind)]):
        if draft.recipient == recipient and topics.intersection(draft.topics):
            return draft
    return None
