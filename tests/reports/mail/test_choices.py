"""Addresses, unsubscribing, and who may read a mail."""

from urllib.parse import urlsplit

import pytest
from django.test import Client

from jobs.models import ClusterLogin, User
from reports.mail.recipients import Directory, recipient_named
from tests.reports.mail.drafts import queue

pytestmark = pytest.mark.usefixtures("cluster")


@pytest.fixture
def unsubscribe_path(smtp, command):
    queue("wren")
    command("notify")
    [message] = smtp.received
    assert message["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"
    return urlsplit(message["List-Unsubscribe"].strip(" <>")).path


def test_one_click_unsubscribes_someone_who_never_signed_in(unsubscribe_path):
    Client(enforce_csrf_checks=True).post(unsubscribe_path, {"List-Unsubscribe": "One-Click"})
    assert not recipient_named("wren").gets("idle")
    assert recipient_named("wren").gets("avoidable")


def test_a_get_does_not_unsubscribe(client, unsubscribe_path):
    assert "Stop this kind of mail?" in client.get(unsubscribe_path).text
    assert recipient_named("wren").gets("idle")


def test_unsubscribing_can_be_undone(client, unsubscribe_path):
    client.post(unsubscribe_path)
    client.post(unsubscribe_path, {"undo": ""})
    assert recipient_named("wren").gets("idle")


@pytest.mark.parametrize("ending", ["", "/", "%3E."])
def test_a_damaged_link_says_so_and_does_nothing(client, unsubscribe_path, ending):
    page = client.post(unsubscribe_path[:-1] + ending)
    assert page.status_code == 404
    assert "This link is damaged" in page.text
    assert recipient_named("wren").gets("idle")


def test_the_account_page_saves_choices(client):
    client.force_login(User.objects.create(username="wren"))
    client.post("/account/", {"action": "mail", "ended": "on"})
    assert recipient_named("wren").gets("ended")
    assert not recipient_named("wren").gets("idle")


@pytest.mark.parametrize(
    ("fields", "address"),
    [
        ({"email": "set@x.org", "outside_email": "ldap@x.org"}, "set@x.org"),
        ({"outside_email": "ldap@x.org"}, "ldap@x.org"),
        ({}, "wren@example.org"),
    ],
)
def test_the_address_that_an_admin_set_wins(fields, address):
    User.objects.create(username="wren", **fields)
    assert recipient_named("wren").address == address


def test_a_mapped_login_is_mailed_to_its_user(cluster):
    ClusterLogin.objects.create(user=User.objects.create(username="w"), cluster=cluster, login="u7")
    assert Directory([cluster]).owner_name(cluster.pk, "u7") == "w"
    assert Directory([cluster]).owner_name(cluster.pk, "w") == ""


def test_nobody_is_mailed_by_name_where_names_do_not_match(cluster):
    cluster.match_users_by_name = False
    cluster.save()
    assert Directory([cluster]).owner_name(cluster.pk, "wren") == ""


@pytest.mark.parametrize(
    ("reader", "status"),
    [
        ({"username": "wren"}, 200),
        ({"username": "stranger"}, 404),
        ({"username": "helper", "is_support": True}, 200),
    ],
)
def test_a_mail_is_read_by_its_recipient_and_by_staff(client, reader, status):
    mail = queue("wren")
    client.force_login(User.objects.create(**reader))
    assert client.get(mail.get_absolute_url()).status_code == status
