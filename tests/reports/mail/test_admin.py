import pytest
from django.core.management import CommandError
from django.forms import model_to_dict

from reports.models.mail import Mail, MailSettings
from tests.reports.mail.drafts import queue
from tests.reports.mail.runs import wasteful
from tests.support.data import store
from tests.support.mail import text_of

pytestmark = pytest.mark.usefixtures("cluster")


@pytest.fixture
def press(admin_client):
    """Send the settings form with one of its buttons."""

    def submit(button, **changes):
        fields = model_to_dict(MailSettings(), exclude=["id"]) | changes | {button: "1"}
        return admin_client.post("/admin/reports/mailsettings/1/change/", fields, follow=True)

    return submit


def test_the_settings_open_before_they_were_ever_saved(admin_client):
    page = admin_client.get("/admin/reports/mailsettings/", follow=True)
    assert "Send me a test" in page.text


def test_saved_opening_words_start_the_mail(press, cluster, due):
    press("_continue", opening_words="Greetings from Research Computing.")
    store(cluster, *wasteful())
    assert "Hello wren,\n\nGreetings from Research Computing." in due("avoidable")[0]["text"]


def test_the_preview_shows_unsaved_settings_while_mail_is_off(press, cluster, command):
    command("cluster", "alpha", "--no-alerts")
    store(cluster, *wasteful())
    page = press("_preview", opening_words="Not saved yet")
    assert "wren@example.org" in page.text
    assert ">Not saved yet</p>" in page.text
    assert not MailSettings.objects.exists()


def test_a_test_goes_to_the_admin_alone_and_tells_nobody(press, cluster, smtp, admin_user):
    store(cluster, *wasteful())
    press("_test")
    assert smtp.addresses == [admin_user.email]
    assert "#SBATCH" in text_of(smtp.received[0])
    assert not Mail.objects.exists()


def test_a_test_says_in_words_why_it_failed(press, smtp):
    smtp.stop()
    assert (
        f"The test was not sent. The mail server at 127.0.0.1:{smtp.port} cannot be reached: "
        "connection refused. Check that it is running, and the host and port"
    ) in press("_test").text


def test_a_test_to_a_wrong_address_blames_the_address(press, smtp, admin_user):
    smtp.refusals[admin_user.email] = "550 5.1.1 No such user"
    page = press("_test").text
    assert f"said “550 5.1.1 No such user”. Check your address, {admin_user.email}" in page
    assert "HPCPORTAL_EMAIL" not in page


def test_the_preview_leads_back_to_the_form_as_it_was_left(press):
    assert 'name="_back"' in press("_preview", opening_words="Not saved yet").text
    page = press("_back", opening_words="Not saved yet")
    assert "Not saved yet</textarea>" in page.text
    assert not MailSettings.objects.exists()


def test_every_waiting_mail_shows_why_it_waits(admin_client, smtp, command):
    first, second = queue("ana"), queue("wren")
    assert "It has not been tried yet" in admin_client.get(first.get_absolute_url()).text
    smtp.stop()
    with pytest.raises(CommandError):
        command("notify")
    assert admin_client.get("/admin/reports/mail/").text.count("connection refused") == 2
    assert "connection refused" in admin_client.get(second.get_absolute_url()).text


def test_a_mail_that_an_admin_withdrew_does_not_come_back(admin_client, smtp, command):
    action = {"action": "withdraw", "_selected_action": queue("wren").pk}
    admin_client.post("/admin/reports/mail/", action)
    assert command("notify") == "0 sent, 0 waiting\n"


def test_a_cool_down_under_a_week_is_refused(press):
    assert "greater than or equal to 7" in press("_preview", avoidable_cool_down_days=1).text


def test_a_refused_mail_can_be_tried_again(admin_client, smtp, command):
    mail = queue("wren")
    Mail.objects.update(state=Mail.State.REFUSED)
    action = {"action": "try_again", "_selected_action": mail.pk}
    admin_client.post("/admin/reports/mail/", action, follow=True)
    command("notify")
    assert smtp.addresses == ["wren@example.org"]
