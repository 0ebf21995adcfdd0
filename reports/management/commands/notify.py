from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser

from reports.display.formatting import counted
from reports.mail import outbox
from reports.mail.due import drafted_again, due_drafts
from reports.mail.mailing import Mailing, clusters_with_mail
from reports.mail.messages import mail_from
from reports.mail.server import MailServerError
from reports.management.base import ReportCommand
from reports.models.mail import Mail


@dataclass(frozen=True)
class MailRow:
    cluster: str
    to: str
    kind: str
    subject: str
    text: str


class Command(ReportCommand):
    help = "Send the mail that is due, and whatever waits in the outbox."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--dry-run", action="store_true", help="list it, and change nothing")

    def handle(self, *args: Any, **options: Any) -> None:
        clusters = clusters_with_mail()
        if options["cluster"]:
            chosen = self.one_cluster(options["cluster"])
            clusters = [cluster for cluster in clusters if cluster == chosen]
        if not clusters:
            self.warn("Mail is off. `hpcportal cluster NAME --alerts` turns it on.")
        if options["dry_run"]:
            self._list(Mailing(clusters))
        else:
            self._send(Mailing(clusters))

    def _list(self, mailing: Mailing) -> None:
        rows = (
            MailRow(
                cluster=mail.cluster_names,
                to=mail.to,
                kind=mail.kind,
                subject=mail.subject,
                text=mail.text,
            )
            for mail in _unsent(mailing)
        )
        if not self.print_data(MailRow, rows):
            self.print_table(
                ["To", "Kind", "Subject"], ([row.to, row.kind, row.subject] for row in rows)
            )

    def _send(self, mailing: Mailing) -> None:
        if mailing.clusters and not settings.EMAIL_URL:
            raise CommandError("no mail server is set. Set HPCPORTAL_EMAIL_URL")
        outbox.add_all(due_drafts(mailing))
        try:
            delivery = outbox.send(Mail.objects.all())
        except MailServerError as error:
            raise CommandError(f"{error} {error.fix} Mail waits in the outbox.") from None
        self.say(f"{delivery.sent:,} sent, {Mail.objects.waiting().count():,} waiting")
        for mail in delivery.failed:
            self.warn(f"{mail.to}: {mail.error} {mail.fix}".rstrip())
        if delivery.failed:
            raise CommandError(f"the server did not take {counted(len(delivery.failed), 'mail')}")


def _unsent(mailing: Mailing) -> Iterator[Mail]:
    for mail in Mail.objects.waiting().order_by("pk"):
        if draft := drafted_again(mail):
            yield mail_from(draft)
    yield from map(mail_from, due_drafts(mailing))
