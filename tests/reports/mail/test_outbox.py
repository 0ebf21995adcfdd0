import pytest
from django.core.management import CommandError

from jobs.models import User
from reports.mail import checks, outbox, periodic
from reports.mail.due import drafted_again
from reports.models.mail import Mail, MailSettings
from tests.reports.mail.drafts import queue, queue_for_each
from tests.support.data import DAY
from tests.support.mail import html_of, text_of

pytestmark = pytest.mark.usefixtures("cluster")


def test_a_mail_is_sent_once(smtp, command):
    queue("wren")
    command("notify")
    command("notify")
    assert smtp.addresses == ["wren@example.org"]


def test_a_topic_is_queued_once():
    draft = drafted_again(queue("wren"))
    assert outbox.add(draft) is None
    assert Mail.objects.count() == 1


def test_an_outage_fails_the_command_and_loses_nothing(smtp, command):
    queue("wren")
    smtp.stop()
    with pytest.raises(CommandError, match="cannot be reached: connection refused"):
        command("notify")
    smtp.start()
    command("notify")
    assert smtp.addresses == ["wren@example.org"]


def test_a_bad_address_blocks_no_other_and_is_not_tried_again(smtp, command):
    queue_for_each(["gone", "wren"])
    smtp.refusals["gone@example.org"] = "550 No such user"
    with pytest.raises(CommandError, match="did not take 1 mail"):
        command("notify")
    assert smtp.addresses == ["wren@example.org"]
    assert command("notify") == "0 sent, 0 waiting\n"


def test_an_address_that_smtp_cannot_carry_blocks_no_other(smtp):
    User.objects.create(username="odd", email=f"a@{'ü' * 62}.org")
    queue_for_each(["odd", "wren"])
    periodic.send_mail()
    assert smtp.addresses == ["wren@example.org"]


def test_a_full_mailbox_is_tried_again_later(smtp, clock):
    queue("wren")
    smtp.refusals["wren@example.org"] = "452 Mailbox full"
    periodic.send_mail()
    smtp.refusals.clear()
    assert periodic.send_mail() == "0 mails sent"
    clock.shift(61)
    assert periodic.send_mail() == "1 mail sent"


def test_a_run_stops_at_the_cap(smtp, command):
    MailSettings.objects.create(max_per_run=2)
    queue_for_each(["a", "b", "c"])
    assert command("notify") == "2 sent, 1 waiting\n"


def test_mail_to_someone_who_was_deactivated_meanwhile_is_withdrawn(smtp, command):
    queue("wren")
    User.objects.create(username="wren", is_active=False)
    command("notify")
    assert Mail.objects.get().state == Mail.State.WITHDRAWN


def test_users_text_stays_text(smtp, command):
    queue("wren", job_name="<b>x</b>\r\nBcc: eve@example.org =?utf-8?b?Cg==?=")
    command("notify")
    [message] = smtp.received
    assert "(<b>x</b> Bcc: eve@example.org = ?utf-8?b?Cg== ?=)" in message["Subject"]
    assert message["Bcc"] is None
    assert "<b>x</b>" in text_of(message)
    assert "<b>x</b>" not in html_of(message)


def test_replies_go_where_the_site_says(smtp, command):
    MailSettings.objects.create(reply_to="help@example.org")
    queue("wren")
    command("notify")
    assert smtp.received[0]["Reply-To"] == "help@example.org"


def test_an_old_mail_loses_its_words_but_is_not_told_again(smtp, command, clock):
    draft = drafted_again(queue("wren"))
    command("notify")
    clock.shift(91 * DAY)
    outbox.forget_old_mail()
    assert Mail.objects.get().text == ""
    assert outbox.add(draft) is None


def test_doctor_says_when_mail_is_on_without_a_server():
    [finding] = checks.settings_findings()
    assert finding.fix == "Set HPCPORTAL_EMAIL_URL to smtp://HOST:PORT."


def test_doctor_says_when_the_server_does_not_answer(smtp, command):
    smtp.stop()
    [finding] = checks.server_findings()
    assert finding.level == "fault"
