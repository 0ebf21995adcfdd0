"""What some mail settings would send, and a test of them. Neither stores anything."""

from dataclasses import dataclass, replace
from itertools import islice

from django.urls import reverse

from jobs.models import Cluster, User
from reports.mail.drafts import Draft, MailLink
from reports.mail.due import FINDERS, due_drafts
from reports.mail.mailing import Mailing
from reports.mail.messages import mail_from, message_for
from reports.mail.recipients import Recipient, recipient_named
from reports.mail.server import MailServerError, hand_over, mail_server
from reports.models.mail import MailKind, MailSettings

MAX_DRAFTS_OF_A_KIND = 50


@dataclass(frozen=True)
class KindPreview:
    kind: MailKind
    drafts: list[Draft]

    @property
    def example(self) -> Draft:
        return self.drafts[0]

    @property
    def may_have_more(self) -> bool:
        return len(self.drafts) == MAX_DRAFTS_OF_A_KIND


def preview(site_settings: MailSettings) -> list[KindPreview]:
    """Look at every cluster, so that a site can see its mail before it turns mail on."""
    mailing = Mailing(clusters=list(Cluster.objects.all()), settings=site_settings)
    previews = []
    for kind in FINDERS:
        drafts = list(islice(due_drafts(mailing, [kind]), MAX_DRAFTS_OF_A_KIND))
        if drafts:
            previews.append(KindPreview(kind, drafts))
    return previews


def send_test(site_settings: MailSettings, admin: User) -> int:
    """Send the admin one mail of each kind that is due, or else a plain one. Return how many."""
    recipient = recipient_named(admin.username)
    drafts = [kind.example for kind in preview(site_settings)]
    if not drafts:
        drafts = [_plain_test(site_settings, recipient)]
    with mail_server() as server:
        for draft in drafts:
            test = replace(draft, recipient=recipient, subject=f"[Test] {draft.subject}")
            refusal = hand_over(server, message_for(mail_from(test), site_settings))
            if refusal:
                fix = refusal.fix or f"Check your address, {recipient.address}, under Users."
                raise MailServerError(f"The mail server said “{refusal}”.", fix)
    return len(drafts)


def _plain_test(site_settings: MailSettings, recipient: Recipient) -> Draft:
    return Draft(
        kind=MailKind.AVOIDABLE,
        recipient=recipient,
        cluster_names="",
        topics=[],
        subject="Mail from hpcportal works",
        opening_words=site_settings.opening_words,
        summary="No mail is due just now, so this test shows only the greeting and the links.",
        sections=[],
        link=MailLink("Open the portal", reverse("overview")),
    )
