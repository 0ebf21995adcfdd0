"""What has changed while a mail waited, and who a login's mail belongs to."""

from datetime import date
from urllib.parse import urlsplit

import pytest

from jobs.models import Cluster, ClusterLogin, Lead, User
from reports.mail import periodic
from reports.mail.recipients import choose
from reports.models import Budget
from reports.models.mail import Mail, MailSettings, MailTopic
from tests.reports.mail.drafts import queue
from tests.reports.mail.runs import wasteful
from tests.support.data import DAY, HOUR, NOW, run, store
from tests.support.mail import text_of

pytestmark = pytest.mark.usefixtures("cluster", "smtp")


@pytest.fixture
def waiting(cluster, smtp):
    store(cluster, *wasteful(), *wasteful(100, name="fold", queue="gpu"))
    assert periodic.queue_digests() == "1 mail queued"


@pytest.mark.parametrize("has_another_cluster", [False, True])
def test_turning_mail_off_withdraws_what_waits(waiting, smtp, command, due, has_another_cluster):
    if has_another_cluster:
        Cluster.objects.create(name="beta", timezone="UTC", sends_alerts=True)
    command("cluster", "alpha", "--no-alerts")
    assert due("avoidable") == []
    assert periodic.send_mail() == "0 mails sent"
    assert Mail.objects.get().state == Mail.State.WITHDRAWN

    command("cluster", "alpha", "--alerts")
    command("notify")
    assert smtp.addresses == ["wren@example.org"]


@pytest.mark.parametrize(
    "change",
    [{"exempt_logins": "wren"}, {"exempt_accounts": "astro"}, {"avoidable_service_units": 9000}],
    ids=str,
)
def test_a_new_setting_holds_back_what_waits(waiting, smtp, command, change):
    MailSettings.objects.create(**change)
    command("notify")
    assert smtp.received == []


def test_a_waiting_mail_drops_the_part_that_has_become_exempt(waiting, smtp, command):
    MailSettings.objects.create(exempt_queues="gpu")
    command("notify")
    [message] = smtp.received
    assert "relax on alpha" in text_of(message)
    assert "fold" not in text_of(message)
    assert "fold" not in Mail.objects.get().text


def test_waiting_mail_about_a_login_goes_only_to_its_present_owner(waiting, cluster, smtp, command):
    ana = User.objects.create(username="ana")
    ClusterLogin.objects.create(user=ana, cluster=cluster, login="wren")
    command("notify")
    command("notify")
    assert smtp.addresses == ["ana@example.org"]


def test_a_job_that_has_ended_is_not_said_to_be_idle(cluster, smtp, command):
    queue("wren")
    job = cluster.jobs.get()
    store(cluster, run(job.job_id, start=job.start))
    command("notify")
    assert smtp.received == []


@pytest.fixture
def spent_budget(cluster, smtp):
    store(cluster, run())
    astro = cluster.accounts.get(name="astro")
    Lead.objects.create(user=User.objects.create(username="pi"), account=astro)
    days = {"first_day": date(2026, 11, 1), "last_day": date(2026, 11, 30)}
    Budget.objects.create(account=astro, service_units=5, **days)
    assert periodic.queue_digests() == "1 mail queued"


def test_someone_who_is_no_longer_a_lead_is_not_mailed(spent_budget, smtp, command):
    Lead.objects.update(user=User.objects.create(username="successor"))
    command("notify")
    assert smtp.addresses == ["successor@example.org"]


def test_a_budget_that_was_raised_is_not_said_to_be_spent(spent_budget, smtp, command):
    Budget.objects.update(service_units=5000)
    command("notify")
    assert smtp.received == []


@pytest.fixture
def map_login(cluster):
    def give_u7_to_wren(**fields):
        wren = User.objects.create(username="wren", **fields)
        return ClusterLogin.objects.create(user=wren, cluster=cluster, login="u7")

    store(cluster, *wasteful(user="u7"))
    return give_u7_to_wren


def test_a_mapped_login_keeps_its_unsubscription(map_login, due, clock):
    choose("u7", "avoidable", is_wanted=False)
    map_login()
    assert due("avoidable") == []
    clock.shift(5)
    choose("wren", "avoidable", is_wanted=True)
    assert len(due("avoidable")) == 1


def test_a_mapped_login_keeps_its_request_for_endings(map_login, cluster, due, clock):
    choose("u7", "ended", is_wanted=True)
    map_login()
    clock.shift(DAY)
    store(cluster, run("99", start=NOW, user="u7"))
    assert [mail["to"] for mail in due("ended")] == ["wren@example.org"]


def test_a_mapped_login_keeps_its_cool_down(map_login, cluster, command, due, clock):
    command("notify")
    map_login()
    assert due("avoidable") == []
    store(cluster, *wasteful(100, user="u7", start=NOW + 4 * DAY))
    clock.shift(7 * DAY + HOUR)
    assert [mail["to"] for mail in due("avoidable")] == ["wren@example.org"]


def test_mail_to_a_namesake_on_another_cluster_starts_no_cool_down(map_login, command, smtp):
    map_login()
    store(
        Cluster.objects.create(name="beta", timezone="UTC", sends_alerts=True), *wasteful(user="u7")
    )
    command("notify")
    assert sorted(smtp.addresses) == ["u7@example.org", "wren@example.org"]


def test_the_link_in_an_earlier_mail_unsubscribes_the_mapped_user(
    map_login, cluster, smtp, command, client, due, clock
):
    command("notify")
    map_login()
    client.post(urlsplit(smtp.received[0]["List-Unsubscribe"].strip(" <>")).path)
    store(cluster, *wasteful(100, user="u7", start=NOW + 4 * DAY))
    clock.shift(7 * DAY + HOUR)
    assert due("avoidable") == []


def delete(admin_client, mapping):
    admin_client.post(f"/admin/jobs/user/{mapping.user_id}/delete/", {"post": "yes"})


def delete_among_others(admin_client, mapping):
    action = {"action": "delete_selected", "_selected_action": mapping.user_id, "post": "yes"}
    admin_client.post("/admin/jobs/user/", action)


def edit(admin_client, mapping, changes):
    form = {
        "username": "wren",
        "is_active": mapping.user.is_active,
        "leads-TOTAL_FORMS": 0,
        "leads-INITIAL_FORMS": 0,
        "logins-TOTAL_FORMS": 1,
        "logins-INITIAL_FORMS": 1,
        "logins-0-id": mapping.pk,
        "logins-0-cluster": mapping.cluster_id,
        "logins-0-login": mapping.login,
    }
    admin_client.post(f"/admin/jobs/user/{mapping.user_id}/change/", form | changes)


def unmap(admin_client, mapping):
    edit(admin_client, mapping, {"logins-0-DELETE": "on"})


def rename(admin_client, mapping):
    edit(admin_client, mapping, {"username": "wren2"})


@pytest.mark.parametrize("change", [delete, delete_among_others, unmap, rename])
@pytest.mark.parametrize("hindrance", ["unsubscribed", "deactivated", "cooling down", "none"])
def test_what_held_mail_back_outlives_the_user(
    map_login, admin_client, command, due, change, hindrance
):
    mapping = map_login(is_active=hindrance != "deactivated")
    if hindrance == "unsubscribed":
        choose("wren", "avoidable", is_wanted=False)
    if hindrance == "cooling down":
        command("notify")
    change(admin_client, mapping)
    assert not ClusterLogin.objects.filter(user__username="wren").exists()
    assert bool(due("avoidable")) == (hindrance == "none")


def test_deleting_a_deactivated_user_starts_no_mail_to_their_name(cluster, admin_client, due):
    store(cluster, *wasteful())
    wren = User.objects.create(username="wren", is_active=False)
    admin_client.post(f"/admin/jobs/user/{wren.pk}/delete/", {"post": "yes"})
    assert not User.objects.filter(username="wren").exists()
    assert due("avoidable") == []


def test_forgetting_a_login_erases_what_it_took_over(map_login, admin_client, command):
    mapping = map_login()
    command("notify")
    delete(admin_client, mapping)
    command("forget", "u7")
    assert not MailTopic.objects.filter(recipient="u7").exists()
