"""The mail server: connecting to it, and what its failures and refusals mean."""

import re
import smtplib
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from django.conf import settings
from django.core.mail import EmailMessage, get_connection
from django.core.mail.backends.base import BaseEmailBackend
from django.core.mail.message import sanitize_address

from jobs.sources.errors import SourceError
from reports.mail.drafts import one_line

MAX_REPLY_LENGTH = 300
CLOSING_CODE = 421
SIGN_IN_CODES = (530, 534, 535)

CHECK_ADDRESS = "Check that it is running, and the host and port in HPCPORTAL_EMAIL_URL."
CHECK_ENCRYPTION = (
    "Check how HPCPORTAL_EMAIL_URL begins: smtp:// is plain, smtp+tls:// is StartTLS (port 587), "
    "and smtp+ssl:// is TLS (port 465)."
)
CHECK_CERTIFICATE = (
    "Use the host name that is on its certificate in HPCPORTAL_EMAIL_URL, "
    "and have this machine trust the certificate's issuer."
)
CHECK_PASSWORD = (
    "Give a user and a password that it accepts, "
    "as in HPCPORTAL_EMAIL_URL=smtp+tls://USER:PASSWORD@HOST:587."
)
CHECK_SENDER = "Set HPCPORTAL_EMAIL_FROM to an address that the server may send as."
ALLOW_RELAY = (
    "Have the server relay mail from this machine, or give a user and a password in "
    "HPCPORTAL_EMAIL_URL."
)
WAIT_FOR_LIMIT = "Wait until the server's limit lifts, or have it raised."
ASK_POSTMASTER = "Show that reply to whoever runs the mail server."

# Servers give the same three digits for their own faults as for a wrong address, so the words and
# the longer code of RFC 3463 decide. The first pattern that matches wins. A blank fix means that
# only this address is at fault.
_FIX_BY_PATTERN = {
    r"relay(ing)? (access )?(denied|not permitted)|(unable|not permitted) to relay": ALLOW_RELAY,
    r"\b[45]\.1\.[78]\b|sender (address|verif)|send ?as": CHECK_SENDER,
    r"daily|sending (quota|limit)|rate.?limit|too many": WAIT_FOR_LIMIT,
    r"authenticat": CHECK_PASSWORD,
    r"\b5\.7\.\d": ASK_POSTMASTER,
    r"\b[45]\.(1\.(1|2|3|6|10)|2\.[12])\b|5\.4\.1 recipient address rejected": "",
    r"no such|user unknown|unknown (user|recipient)|not exist|unroute?able|mailbox|gr[ae]ylist": "",
}


class MailServerError(SourceError):
    """No mail can go until this is mended."""


@dataclass(frozen=True)
class Reply:
    """What the server said when it did not take a mail."""

    code: int
    words: bytes | str
    # Only the answer to an address can blame it. Later, a full mailbox may be the sender's own.
    answers_address: bool = False

    def __str__(self) -> str:
        words = self.words
        if isinstance(words, bytes):
            words = words.decode(errors="replace")
        return one_line(f"{self.code} {words}", MAX_REPLY_LENGTH)

    @property
    def fix(self) -> str:
        """Return what would mend the server, or nothing if the recipient's address is at fault."""
        if self.code in SIGN_IN_CODES:
            return CHECK_PASSWORD
        # An address such as daily@example.org is no part of the server's own words.
        words = re.sub(r"\S+@\S+", "", str(self).lower())
        for pattern, fix in _FIX_BY_PATTERN.items():
            if re.search(pattern, words) and (fix or self.answers_address):
                return fix
        return ASK_POSTMASTER

    @property
    def is_final(self) -> bool:
        """Tell whether the address is wrong for good. Anything else may be mended."""
        return self.code >= 500 and not self.fix


@contextmanager
def mail_server() -> Iterator[BaseEmailBackend]:
    """Connect to the mail server. Its faults, here or in the block, raise MailServerError."""
    if not settings.EMAIL_URL:
        raise MailServerError("No mail server is set.", fix="Set HPCPORTAL_EMAIL_URL.")
    _sender()
    server = get_connection()
    try:
        _open(server)
        yield server
    except OSError as error:
        raise _explained(error) from error
    finally:
        with suppress(OSError):
            server.close()


def hand_over(server: BaseEmailBackend, message: EmailMessage) -> Reply | None:
    """Send one message. Return the refusal, if there is one after which others may yet go."""
    try:
        server.send_messages([message])
    except smtplib.SMTPRecipientsRefused as error:
        [(code, words)] = error.recipients.values()
        reply = Reply(code, words, answers_address=True)
    except smtplib.SMTPDataError as error:
        reply = Reply(error.smtp_code, error.smtp_error)
    except ValueError:
        # Django accepts some addresses that it then cannot write in ASCII.
        return Reply(553, "5.1.3 The address cannot be written in ASCII", answers_address=True)
    else:
        return None
    if reply.code == CLOSING_CODE:
        raise _refused(reply)
    return reply


def try_server(address: str) -> None:
    """Go through the steps of a mail to an address, if there is one, but stop before its text."""
    with mail_server() as server:
        # The backends that write to a file or the console have no connection.
        smtp = getattr(server, "connection", None)
        if smtp is None:
            return
        smtp.ehlo_or_helo_if_needed()
        code, words = smtp.mail(_sender())
        if code >= 400:
            raise smtplib.SMTPSenderRefused(code, words, _sender())
        if address and address.isascii():
            code, words = smtp.rcpt(address)
            reply = Reply(code, words, answers_address=True)
            if reply.code >= 400 and reply.fix:
                raise _refused(reply)


def _sender() -> str:
    try:
        return sanitize_address(settings.DEFAULT_FROM_EMAIL, "utf-8")
    except ValueError:
        message = f"The sender {one_line(settings.DEFAULT_FROM_EMAIL)} is not an address."
        raise MailServerError(message, CHECK_SENDER) from None


def _open(server: BaseEmailBackend) -> None:
    try:
        server.open()
    except UnicodeError:
        message = "The mail server's name, user or password has a character that SMTP cannot carry."
        raise MailServerError(message, "Correct HPCPORTAL_EMAIL_URL.") from None


def _refused(reply: Reply) -> MailServerError:
    return MailServerError(f"The mail server said “{reply}”.", reply.fix or ASK_POSTMASTER)


def _explained(error: OSError) -> MailServerError:
    """Say in words what smtplib, ssl or the network raised."""
    fix = CHECK_ADDRESS
    match error:
        case smtplib.SMTPResponseException():
            return _explained_reply(error)
        case smtplib.SMTPNotSupportedError():
            what, fix = "does not offer the encryption or the sign-in asked for", CHECK_ENCRYPTION
        case ssl.SSLCertVerificationError():
            what, fix = f"is not trusted: {error.verify_message.rstrip('.')}", CHECK_CERTIFICATE
        case ssl.SSLError():
            what, fix = "does not speak TLS", CHECK_ENCRYPTION
        case smtplib.SMTPServerDisconnected():
            what, fix = "hung up, or stopped answering", f"{CHECK_ADDRESS} {CHECK_ENCRYPTION}"
        case socket.gaierror():
            what = "has a name that cannot be looked up"
        case TimeoutError():
            what = "did not answer in time"
        case _:
            what = f"cannot be reached: {(error.strerror or str(error)).lower().rstrip('.')}"
    where = f"{settings.EMAIL_HOST}:{settings.EMAIL_PORT}"
    return MailServerError(f"The mail server at {where} {what}.", fix)


def _explained_reply(error: smtplib.SMTPResponseException) -> MailServerError:
    reply = Reply(error.smtp_code, error.smtp_error)
    if isinstance(error, smtplib.SMTPAuthenticationError):
        message = f"The mail server refused the user or the password, and said “{reply}”."
        return MailServerError(message, CHECK_PASSWORD)
    names_no_cause = reply.fix == ASK_POSTMASTER and reply.code >= 500
    if isinstance(error, smtplib.SMTPSenderRefused) and names_no_cause:
        message = f"The mail server refused the sender {error.sender}, and said “{reply}”."
        return MailServerError(message, CHECK_SENDER)
    return _refused(reply)
