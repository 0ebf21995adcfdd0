"""Turns a draft into a stored mail, and a stored mail into a message for the mail server."""

from dataclasses import dataclass
from email.utils import make_msgid, parseaddr

from django.conf import settings
from django.core import signing
from django.core.mail import EmailMultiAlternatives
from django.template.loader import render_to_string
from django.urls import reverse

from jobs import present
from reports.mail.drafts import Draft, absolute_url
from reports.models.mail import Mail, MailKind, MailSettings


@dataclass(frozen=True)
class Subscription:
    """One person and one kind of mail. Signed, it lets them unsubscribe without signing in."""

    recipient: str
    kind: str

    @property
    def token(self) -> str:
        return _signer().sign_object(vars(self))

    @classmethod
    def from_token(cls, token: str) -> "Subscription | None":
        try:
            return cls(**_signer().unsign_object(token))
        except signing.BadSignature:
            return None


def _signer() -> signing.Signer:
    return signing.Signer(salt="unsubscribe", sep=".")


def mail_from(draft: Draft) -> Mail:
    """Return an unsaved mail."""
    _, sender = parseaddr(settings.DEFAULT_FROM_EMAIL)
    _, _, sender_domain = sender.rpartition("@")
    return Mail(
        kind=draft.kind,
        recipient=draft.recipient.name,
        # It is fixed here so that mail programs can tell a second copy from a new mail.
        message_id=make_msgid(domain=sender_domain),
        created_at=present.now(),
        **contents_of(draft),
    )


def contents_of(draft: Draft) -> dict[str, str]:
    """Return the columns of a mail that may change while it waits."""
    return {
        "to": draft.recipient.address,
        "cluster_names": draft.cluster_names,
        "subject": draft.subject_line,
        "text": draft.text,
        "html": draft.html,
    }


def message_for(mail: Mail, site_settings: MailSettings) -> EmailMultiAlternatives:
    token = Subscription(mail.recipient, mail.kind).token
    unsubscribe_url = absolute_url(reverse("unsubscribe", args=[token]))
    context = {
        "mail": mail,
        "why": f"hpcportal sends you mail {MailKind(mail.kind).label}.",
        "unsubscribe_url": unsubscribe_url,
        "account_url": absolute_url(reverse("account")),
    }
    message = EmailMultiAlternatives(
        subject=mail.subject,
        body=render_to_string("mail/message.txt", context),
        to=[mail.to],
        headers={
            "Message-ID": mail.message_id,
            # This keeps out-of-office programs from answering.
            "Auto-Submitted": "auto-generated",
            "List-Unsubscribe": f"<{unsubscribe_url}>",
            "List-Unsubscribe-Post": "List-Unsubscribe=One-Click",
        },
    )
    if site_settings.reply_to:
        message.reply_to = [site_settings.reply_to]
    message.attach_alternative(render_to_string("mail/message.html", context), "text/html")
    return message
