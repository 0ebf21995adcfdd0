"""Stores each mail once, and hands it to the mail server once, if it is still due then.

A mail is marked as sent just after the server accepts it. If the process or the database dies
between the two, the mail goes out a second time. Nothing else repeats or loses one.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from django.conf import settings
from django.core.mail.backends.base import BaseEmailBackend
from django.db import IntegrityError, connection, transaction
from filelock import FileLock

from jobs import present
from reports.mail.drafts import Draft
from reports.mail.due import drafted_again
from reports.mail.mailing import DAY_SECONDS, clusters_with_mail
from reports.mail.messages import contents_of, mail_from, message_for
from reports.mail.recipients import recipient_named
from reports.mail.server import MailServerError, Reply, hand_over, mail_server
from reports.models.mail import Mail, MailKind, MailQuerySet, MailSettings, MailTopic

FIRST_RETRY_SECONDS = 60
MAX_RETRY_SECONDS = 3600
KEPT_DAYS = 90


@dataclass
class Delivery:
    sent: int = 0
    failed: list[Mail] = field(default_factory=list)


def add(draft: Draft, is_by_hand: bool = False) -> Mail | None:
    """Put a draft in the outbox. Return None if another worker has just told the same thing."""
    mail = mail_from(draft)
    mail.is_by_hand = is_by_hand
    try:
        with transaction.atomic():
            mail.save()
            _claim_topics(mail, draft)
    except IntegrityError:
        return None
    return mail


def _claim_topics(mail: Mail, draft: Draft) -> None:
    # Sorted, so that two workers cannot each wait for a key that the other holds.
    MailTopic.objects.bulk_create(
        MailTopic(mail=mail, recipient=mail.recipient, kind=mail.kind, key=key)
        for key in sorted(set(draft.topics))
    )


def add_all(drafts: Iterable[Draft]) -> int:
    added = [draft for draft in drafts if add(draft)]
    return len(added)


def send(mails: MailQuerySet) -> Delivery:
    """Send those of the mails that wait, up to the cap on a run."""
    site_settings = MailSettings.current()
    # Those that have failed go last, so that they hold up no others.
    in_turn = mails.waiting().order_by("failures", "pk")
    pks = list(in_turn.values_list("pk", flat=True)[: site_settings.max_per_run])
    delivery = Delivery()
    if not pks:
        return delivery
    if not clusters_with_mail():
        for mail in in_turn:
            _withdraw(mail, "mail is off")
        return delivery
    try:
        with mail_server() as server:
            for pk in pks:
                _send_in_turn(pk, server, site_settings, delivery)
    except MailServerError as error:
        mails.waiting().update(error=str(error), fix=error.fix)
        raise
    return delivery


def _send_in_turn(
    pk: int, server: BaseEmailBackend, site_settings: MailSettings, delivery: Delivery
) -> None:
    try:
        with _locked(pk) as mail:
            if mail.state == Mail.State.WAITING and _bring_up_to_date(mail):
                refusal = hand_over(server, message_for(mail, site_settings))
                _record_answer(mail, refusal, delivery)
    except (OSError, MailServerError):
        # It may be this very mail that the server chokes on.
        _put_off(Mail.objects.get(pk=pk))
        raise


def _bring_up_to_date(mail: Mail) -> bool:
    """Rewrite a mail from what holds now, or withdraw it. Return whether it is ready to go."""
    draft = drafted_again(mail)
    if draft is None:
        why = recipient_named(mail.recipient).why_not_mailed(mail.kind)
        _withdraw(mail, why or "no longer due")
        return False
    try:
        with transaction.atomic():
            mail.topics.all().delete()
            _claim_topics(mail, draft)
            _record(mail, **contents_of(draft))
    except IntegrityError:
        # Another worker has just queued some of its news. The next run leaves that out.
        return False
    return True


@transaction.atomic
def _withdraw(mail: Mail, why: str) -> None:
    """It has told nobody anything, so it starts no cool-down, and its news may become due again."""
    mail.topics.all().delete()
    _record(mail, state=Mail.State.WITHDRAWN, error=why, fix="")


@contextmanager
def _locked(pk: int) -> Iterator[Mail]:
    """Keep other workers from a mail. Either lock ends with its process, however that dies."""
    if connection.features.has_select_for_update:
        with transaction.atomic():
            yield Mail.objects.select_for_update().get(pk=pk)
    else:
        # A transaction would stop every other write to SQLite while the mail server is slow.
        with FileLock(settings.DATA_DIR / "mail.lock"):
            yield Mail.objects.get(pk=pk)


def _record_answer(mail: Mail, refusal: Reply | None, delivery: Delivery) -> None:
    if refusal is None:
        _record(mail, state=Mail.State.SENT, sent_at=present.now(), error="", fix="")
        delivery.sent += 1
        return
    _record(mail, error=f"The mail server said “{refusal}”.", fix=refusal.fix)
    if refusal.is_final:
        _record(mail, state=Mail.State.REFUSED)
    else:
        _put_off(mail)
    delivery.failed.append(mail)


def _put_off(mail: Mail) -> None:
    delay_seconds = min(FIRST_RETRY_SECONDS * 2**mail.failures, MAX_RETRY_SECONDS)
    _record(mail, failures=mail.failures + 1, due_at=present.now() + delay_seconds)


def _record(mail: Mail, **changes: object) -> None:
    for name, value in changes.items():
        setattr(mail, name, value)
    mail.save(update_fields=changes)


def forget_old_mail() -> None:
    """Keep who was told when, but not the words, nor topics that can never come up again."""
    old = Mail.objects.filter(created_at__lt=present.now() - KEPT_DAYS * DAY_SECONDS)
    finished = old.exclude(state=Mail.State.WAITING).exclude(text="")
    MailTopic.objects.filter(mail__in=finished, kind=MailKind.ENDED).delete()
    finished.update(text="", html="")
