"""What `doctor` and the status page say about mail."""

from collections.abc import Iterator
from email.utils import parseaddr

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from jobs import present
from jobs.models import Poll
from jobs.polling.findings import Finding, Level
from reports.display.formatting import counted
from reports.mail.drafts import DEFAULT_ORIGIN, cluster_names
from reports.mail.mailing import WEEK_SECONDS, clusters_with_mail
from reports.mail.recipients import admins
from reports.mail.server import MailServerError, try_server
from reports.models.mail import Mail

LONG_WAIT_SECONDS = 3600
SERVER_POLL = "mail-server"


def settings_findings() -> Iterator[Finding]:
    clusters = clusters_with_mail()
    if not clusters:
        yield Finding(Level.OK, "Mail", "It is off. `hpcportal cluster NAME --alerts` turns it on.")
        return
    if not settings.EMAIL_URL:
        message = f"It is on for {cluster_names(clusters)}, but no mail server is set."
        yield Finding(Level.FAULT, "Mail", message, "Set HPCPORTAL_EMAIL_URL to smtp://HOST:PORT.")
        return
    yield Finding(Level.OK, "Mail", f"It is on for {cluster_names(clusters)}.")
    if not _is_address(settings.DEFAULT_FROM_EMAIL):
        message = f"{settings.DEFAULT_FROM_EMAIL} is not a full address, so servers may refuse it."
        yield Finding(Level.WARNING, "Mail sender", message, "Set HPCPORTAL_EMAIL_FROM.")
    if not settings.PUBLIC_ORIGIN:
        message = f"They lead to {DEFAULT_ORIGIN}, which only this machine can open."
        yield Finding(Level.WARNING, "Links in mail", message, "Set HPCPORTAL_URL.")
    if not settings.EMAIL_DOMAIN:
        message = "Only users whose address is known get mail."
        fix = "Set HPCPORTAL_EMAIL_DOMAIN, if LOGIN@DOMAIN reaches everyone."
        yield Finding(Level.WARNING, "Mail addresses", message, fix)
    if not any(admin.address for admin in admins()):
        message = "No admin has an address, so nobody is told when a source fails."
        fix = "Run `hpcportal user NAME --admin --email ADDRESS`."
        yield Finding(Level.WARNING, "Mail to admins", message, fix)


def outbox_findings() -> Iterator[Finding]:
    yield from _waiting_findings()
    yield from _refused_findings()


def _waiting_findings() -> Iterator[Finding]:
    waiting = Mail.objects.waiting().defer("text", "html").order_by("due_at")
    held_up = waiting.exclude(fix="")
    overdue = waiting.filter(created_at__lt=present.now() - LONG_WAIT_SECONDS)
    if latest := held_up.last():
        message = f"{counted(held_up.count(), 'mail')} cannot be sent. {latest.error}"
        yield Finding(Level.FAULT, "Outbox", message, latest.fix)
    elif latest := overdue.last():
        message = (
            f"It has held {counted(overdue.count(), 'mail')} for over an hour. {latest.reason}"
        )
        yield Finding(Level.WARNING, "Outbox", message, "`hpcportal notify` tries them at once.")


def _refused_findings() -> Iterator[Finding]:
    now = present.now()
    refused = Mail.objects.filter(state=Mail.State.REFUSED, created_at__gte=now - WEEK_SECONDS)
    latest = refused.order_by("pk").last()
    if latest:
        message = (
            f"{counted(refused.count(), 'mail')} could not be delivered this week, "
            f"the latest to {latest.to}. {latest.error}"
        )
        fix = "Correct the address, and choose “Try again” in the admin's mail outbox."
        yield Finding(Level.WARNING, "Outbox", message, fix)


def check_server() -> str:
    """Find a fault before any mail meets it."""
    if not settings.EMAIL_URL:
        return "no mail server is set"
    try_server(next((admin.address for admin in admins() if admin.address), ""))
    return "it answers"


def server_findings() -> Iterator[Finding]:
    if not settings.EMAIL_URL:
        return
    try:
        check_server()
    except MailServerError as error:
        yield Finding.of_error("Mail server", error, source=SERVER_POLL)
    else:
        yield Finding(Level.OK, "Mail server", "It answers.", source=SERVER_POLL)


def untried_server_findings() -> Iterator[Finding]:
    if not settings.EMAIL_URL:
        return
    poll = Poll.objects.filter(cluster=None, source=SERVER_POLL, is_on=True).first()
    if poll and (poll.failures or (poll.succeeded_at and not poll.has_stalled(present.now()))):
        return
    fix = (
        f"Check that the portal polls, with {SERVER_POLL} on. `hpcportal doctor` tries it at once."
    )
    yield Finding(
        Level.UNKNOWN, "Mail server", "It has not been tried lately.", fix, source=SERVER_POLL
    )


def _is_address(sender: str) -> bool:
    _, address = parseaddr(sender)
    try:
        validate_email(address)
    except ValidationError:
        return False
    return True
