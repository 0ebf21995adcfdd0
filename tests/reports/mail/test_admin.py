import pytest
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


def test_a_test_says_why_it_failed(press, smtp):
    smtp.stop()
    assert "The test was not sent: the mail server failed" in press("_test").text


def test_a_cool_down_under_a_week_is_refused(press):
    assert "greater than or equal to 7" in press("_preview", avoidable_cool_down_days=1).text


def test_a_refused_mail_can_be_tried_again(admin_client, smtp, command):
    mail = queue("wren")
    Mail.objects.update(state=Mail.State.REFUSED)
    action = {"action": "try_again", "_selected_action": mail.pk}
    admin_client.post("/admin/reports/mail/", action, follow=True)
    command("notify")
    assert smtp.addresses == ["wren@example.org"]
