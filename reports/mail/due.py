"""Which mail is due."""

from collections.abc import Callable, Iterable, Iterator

from reports.mail.drafts import Draft
from reports.mail.kinds import avoidable, budget, ended, idle, notes, source, summary
from reports.mail.mailing import Mailing
from reports.models.mail import MailKind

FINDERS: dict[MailKind, Callable[[Mailing], Iterator[Draft]]] = {
    MailKind.SOURCE: source.due,
    MailKind.IDLE: idle.due,
    MailKind.ENDED: ended.due,
    MailKind.BUDGET: budget.due,
    MailKind.NOTES: notes.due,
    MailKind.AVOIDABLE: avoidable.due,
    MailKind.SUMMARY: summary.due,
}
# These are cheap to look for, and worth less with every minute that they wait.
ALERTS = [MailKind.SOURCE, MailKind.IDLE, MailKind.ENDED]
DIGESTS = [kind for kind in FINDERS if kind not in ALERTS]


def due_drafts(mailing: Mailing, kinds: Iterable[MailKind] = FINDERS) -> Iterator[Draft]:
    if not mailing.clusters:
        return
    for kind in kinds:
        yield from FINDERS[kind](mailing)
