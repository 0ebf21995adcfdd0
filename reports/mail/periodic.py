from django.conf import settings

from jobs import present
from jobs.polling.registry import PortalCheck, PortalWork, register
from reports.display.formatting import counted
from reports.mail import checks, due, outbox
from reports.mail.mailing import Mailing
from reports.models.mail import Mail, MailKind

NOT_SET_UP = "no mail server is set"


def _queue(kinds: list[MailKind]) -> str:
    # Mail that piled up for months would all go out on the day that a server is set.
    if not settings.EMAIL_URL:
        return NOT_SET_UP
    queued = outbox.add_all(due.due_drafts(Mailing(), kinds))
    return f"{counted(queued, 'mail')} queued"


def queue_alerts() -> str:
    return _queue(due.ALERTS)


def queue_digests() -> str:
    outbox.forget_old_mail()
    return _queue(due.DIGESTS)


def send_mail() -> str:
    if not settings.EMAIL_URL:
        return NOT_SET_UP
    delivery = outbox.send(Mail.objects.filter(due_at__lte=present.now()))
    return f"{counted(delivery.sent, 'mail')} sent"


register(
    PortalWork("mail-alerts", queue_alerts, interval_seconds=60),
    PortalWork("mail-digests", queue_digests, interval_seconds=3600),
    PortalWork("mail", send_mail, interval_seconds=60, when_off="Mail waits in the outbox."),
    PortalWork(checks.SERVER_POLL, checks.check_server, interval_seconds=300),
    PortalCheck(checks.settings_findings),
    PortalCheck(checks.untried_server_findings),
    PortalCheck(checks.outbox_findings),
    PortalCheck(checks.server_findings, asks_a_server=True),
)
