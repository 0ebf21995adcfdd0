"""A fault of the mail server delays mail, and loses none."""

import pytest
from django.core.management import CommandError

from jobs.polling import runner, schedule
from reports.mail import checks
from reports.models.mail import Mail
from tests.reports.mail.drafts import queue, queue_for_each

pytestmark = pytest.mark.usefixtures("cluster")
ADDRESSES = ["ana@example.org", "wren@example.org"]


def refuse(smtp, step, reply):
    if step == "MAIL":
        smtp.sender_refusal = reply
    elif step == "DATA":
        smtp.data_refusal = reply
    elif reply:
        smtp.refusals = dict.fromkeys(ADDRESSES, reply)
    else:
        smtp.refusals = {}


@pytest.mark.parametrize(
    ("step", "reply", "fix"),
    [
        ("MAIL", "530 5.7.0 Authentication required", "a user and a password"),
        ("MAIL", "550 No such user", "HPCPORTAL_EMAIL_FROM"),
        ("MAIL", "550 5.4.5 Daily user sending quota exceeded", "limit"),
        ("RCPT", "530 5.7.1 Client was not authenticated", "a user and a password"),
        ("RCPT", "554 5.7.1 <ana@example.org>: Relay access denied", "relay"),
        ("RCPT", "454 4.7.1 <ana@example.org>: Relay access denied", "relay"),
        ("RCPT", "550 relay not permitted", "relay"),
        ("RCPT", "550 5.1.0 <hpc@x.org>: Sender address rejected: User unknown", "EMAIL_FROM"),
        ("RCPT", "550 Sender verify failed", "HPCPORTAL_EMAIL_FROM"),
        ("RCPT", "554 5.7.1 Client host blocked", "whoever runs"),
        ("RCPT", "421 4.3.2 Shutting down", "whoever runs"),
        ("RCPT", "550 Words that no server has used yet", "whoever runs"),
        ("DATA", "550 5.4.5 Daily user sending quota exceeded", "limit"),
        ("DATA", "554 5.2.252 SendAsDenied", "HPCPORTAL_EMAIL_FROM"),
        ("DATA", "554 5.2.2 mailbox full; STOREDRV.Submission.Exception", "whoever runs"),
        ("RCPT", "550 5.7.1 Mailbox unavailable: your host is listed", "whoever runs"),
        ("DATA", "554 Transaction\0failed", "whoever runs"),
    ],
)
def test_mail_waits_until_the_server_is_mended(smtp, command, step, reply, fix):
    queue_for_each(["ana", "wren"])
    refuse(smtp, step, reply)
    with pytest.raises(CommandError):
        command("notify")
    [finding] = checks.outbox_findings()
    assert finding.level == "fault"
    assert finding.message.startswith("2 mails cannot be sent.")
    assert fix in finding.fix

    refuse(smtp, step, None)
    command("notify")
    assert sorted(smtp.addresses) == ADDRESSES
    assert not list(checks.outbox_findings())


@pytest.mark.parametrize(
    "reply",
    [
        "550 5.1.1 <daily@example.org>: Recipient address rejected: User unknown in relay table",
        "550 5.2.1 The account is disabled",
        "550 Unrouteable address",
        "550 No such\0 user",
        "550 No such user\0",
    ],
)
def test_a_wrong_address_is_refused_for_good(smtp, command, reply):
    queue_for_each(["ana", "wren"])
    smtp.refusals["ana@example.org"] = reply
    with pytest.raises(CommandError, match="did not take 1 mail"):
        command("notify")
    assert Mail.objects.get(recipient="ana").state == Mail.State.REFUSED
    assert "\0" not in Mail.objects.get(recipient="ana").error
    assert smtp.addresses == ["wren@example.org"]


def test_an_address_that_is_not_relayed_holds_up_no_other(smtp, command):
    queue_for_each(["ana", "wren"])
    smtp.refusals["ana@example.org"] = "554 5.7.1 Relay access denied"
    with pytest.raises(CommandError):
        command("notify")
    assert smtp.addresses == ["wren@example.org"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"DEFAULT_FROM_EMAIL": "a@b@c"}, "is not an address. Set HPCPORTAL_EMAIL_FROM"),
        ({"EMAIL_USE_TLS": True}, "does not offer the encryption"),
        ({"EMAIL_USE_SSL": True}, "does not speak TLS"),
    ],
)
def test_a_wrong_setting_is_named_and_refuses_no_mail(smtp, command, settings, changes, words):
    queue("wren")
    for name, value in changes.items():
        setattr(settings, name, value)
    with pytest.raises(CommandError, match=words):
        command("notify")
    assert Mail.objects.get().state == Mail.State.WAITING


def try_the_server():
    [poll] = [poll for poll in schedule.portal_polls() if poll.source == "mail-server"]
    runner.run_poll(poll.pk)


@pytest.mark.parametrize("fault", ["connection refused", "Authentication required", "Relay"])
def test_a_fault_shows_everywhere_before_any_mail_is_due(
    smtp, admin_client, admin_user, command, fault
):
    if fault == "Relay":
        smtp.refusals[admin_user.email] = "554 5.7.1 Relay access denied"
    elif fault == "Authentication required":
        smtp.sender_refusal = "530 5.7.0 Authentication required"
    else:
        smtp.stop()
    try_the_server()

    assert fault in admin_client.get("/status/").text
    assert fault in admin_client.get("/").text
    with pytest.raises(CommandError, match="found 1 fault"):
        command("doctor")


def test_a_server_that_nobody_has_tried_is_not_known_to_work(smtp, admin_client, command):
    assert "It has not been tried lately" in admin_client.get("/status/").text
    assert "It has not been tried lately" not in command("doctor")
    try_the_server()
    assert "It has not been tried lately" not in admin_client.get("/status/").text
    assert smtp.received == []
