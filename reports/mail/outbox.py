"""Stores each mail once, and hands it to the mail server once.

A mail is marked as sent just after the server accepts it. If the process or the database dies
between the two, the mail goes out a second time. Nothing else repeats or loses one.
"""

import smtplib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from django.conf import settings
from django.core.mail import get_connection
from django.core.mail.backends.base import BaseEmailBackend
from django.db import IntegrityError, connection, transaction
from filelock import FileLock

from jobs import present
from jobs.sources.errors import SourceError
from reports.mail.drafts import Draft
from reports.mail.mailing import DAY_SECONDS
from reports.mail.messages import mail_from, message_for
from reports.mail.recipients import recipient_named
from reports.models.mail import Mail, MailKind, MailQuerySet, MailSettings, MailTopic

FIRST_RETRY_SECONDS = 60
MAX_RETRY_SECONDS = 3600
KEPT_DAYS = 90


class MailServerError(SourceError):
    fix = "Check HPCPORTAL_EMAIL_URL and HPCPORTAL_EMAIL_FROM. Mail waits in the outbox meanwhile."


@dataclass
class Delivery:
    sent: int = 0
    failed: list[Mail] = field(default_factory=list)


def add(draft: Draft) -> Mail | None:
    """Put a draft in the outbox. Return None if another worker has just told the same thing."""
    mail = mail_from(draft)
    try:
        with transaction.atomic():
            mail.save()
            # Sorted, so that two workers cannot each wait for a key that the other holds.
            MailTopic.objects.bulk_create(
                MailTopic(mail=mail, recipient=mail.recipient, kind=mail.kind, key=key)
                for key in sorted(set(draft.topics))
            )
    except IntegrityError:
        return None
    return mail


def add_all(drafts: Iterable[Draft]) -> int:
    added = [draft for draft in drafts if add(draft)]
    return len(added)


@contextmanager
def mail_server() -> Iterator[BaseEmailBackend]:
    """Connect to the mail server. Its faults, here or in the block, raise MailServerError."""
    if not settings.EMAIL_URL:
        raise MailServerError("no mail server is set", fix="Set HPCPORTAL_EMAIL_URL.")
    server = get_connection()
    try:
        server.open()
        yield server
    except OSError as error:
        raise MailServerError(f"the mail server failed: {error}") from error
    finally:
        with suppress(OSError):
            server.close()


def send(mails: MailQuerySet) -> Delivery:
    """Send those of the mails that wait, up to the cap on a run."""
    site_settings = MailSettings.current()
    # Those that have failed go last, so that they hold up no others.
    in_turn = mails.waiting().order_by("failures", "pk")
    pks = list(in_turn.values_list("pk", flat=True)[: site_settings.max_per_run])
    delivery = Delivery()
    if not pks:
        return delivery
    with mail_server() as server:
        for pk in pks:
            try:
                _send_unless_sent(pk, server, site_settings, delivery)
            except OSError as error:
                _put_off(Mail.objects.get(pk=pk), str(error))
                raise
    return delivery


def _send_unless_sent(
    pk: int, server: BaseEmailBackend, site_settings: MailSettings, delivery: Delivery
) -> None:
    with _locked(pk) as mail:
        if mail.state != Mail.State.WAITING:
            return
        # While the mail waited, its recipient may have unsubscribed or got another address.
        recipient = recipient_named(mail.recipient)
        if not recipient.gets(mail.kind):
            _record(mail, state=Mail.State.WITHDRAWN, error=recipient.why_not_mailed(mail.kind))
            return
        mail.to = recipient.address
        try:
            server.send_messages([message_for(mail, site_settings)])
        except smtplib.SMTPRecipientsRefused as error:
            [(code, reply)] = error.recipients.values()
            _record_refusal(mail, code, reply)
            delivery.failed.append(mail)
        except smtplib.SMTPDataError as error:
            _record_refusal(mail, error.smtp_code, error.smtp_error)
            delivery.failed.append(mail)
        except ValueError as error:
            # Django accepts some addresses that it then cannot write in ASCII.
            _record(mail, state=Mail.State.REFUSED, error=str(error))
            delivery.failed.append(mail)
        else:
            _record(mail, state=Mail.State.SENT, sent_at=present.now(), error="")
            delivery.sent += 1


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


def _record_refusal(mail: Mail, code: int, reply: bytes | str) -> None:
    if isinstance(reply, bytes):
        reply = reply.decode(errors="replace")
    is_permanent = code >= 500
    if is_permanent:
        _record(mail, state=Mail.State.REFUSED, error=f"{code} {reply}")
    else:
        _put_off(mail, f"{code} {reply}")


def _put_off(mail: Mail, error: str) -> None:
    delay_seconds = min(FIRST_RETRY_SECONDS * 2**mail.failures, MAX_RETRY_SECONDS)
    _record(mail, failures=mail.failures + 1, due_at=present.now() + delay_seconds, error=error)


def _record(mail: Mail, **changes: object) -> None:
    for name, value in changes.items():
        setattr(mail, name, value)
    mail.save(update_fields=["to", *changes])


def forget_old_mail() -> None:
    """Keep who was told when, but not the words, nor topics that can never come up again."""
    old = Mail.objects.filter(created_at__lt=present.now() - KEPT_DAYS * DAY_SECONDS)
    finished = old.exclude(state=Mail.State.WAITING).exclude(text="")
    about_ended_runs = finished.filter(kind__in=[MailKind.NOTES, MailKind.ENDED])
    MailTopic.objects.filter(mail__in=about_ended_runs).delete()
    finished.update(text="", html="")
