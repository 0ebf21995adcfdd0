"""Links, passwords, tokens, and what admins can do to accounts."""

import re

import pytest
from django.core.exceptions import ValidationError
from django.core.management import CommandError
from django.test import Client
from django.utils import timezone

from hpcportal.models import ApiToken
from jobs.models import User
from tests.support.data import DAY, HOUR

PASSWORD = "the right password"
NEW_PASSWORD = {
    "action": "password",
    "new_password1": "another good password",
    "new_password2": "another good password",
}


@pytest.fixture
def wren(db):
    return User.objects.create_user("wren", password=PASSWORD)


@pytest.fixture
def link(wren, command):
    return command("user", "wren", "--link").strip()


def is_signed_in(client):
    return client.get("/account/").status_code == 200


def works(token):
    response = Client().get("/api/v1/jobs", headers={"Authorization": f"Bearer {token}"})
    return response.status_code == 200


def make_token(client, **fields):
    page = client.post("/account/", {"action": "create", "name": "script", **fields}, follow=True)
    return page.context["new_token"]


def set_active(user, is_active):
    user.is_active = is_active
    user.save()


def test_opening_a_link_shows_a_button_and_does_not_spend_it(client, link):
    Client().head(link)
    Client().get(link)

    assert "Sign in as wren" in client.get(link).text
    assert not is_signed_in(client)


def test_the_button_signs_in(client, link):
    client.post(link)

    assert is_signed_in(client)


def test_a_link_works_once(client, link):
    Client().post(link)

    assert client.post(link).status_code == 404
    assert not is_signed_in(client)


def test_a_link_expires_after_a_day(client, link, clock):
    clock.shift(25 * HOUR)

    assert client.post(link).status_code == 404


def test_someone_who_came_by_a_link_needs_no_old_password(client, wren, link):
    client.post(link)

    client.post("/account/", NEW_PASSWORD)

    wren.refresh_from_db()
    assert wren.check_password("another good password")


def test_an_hour_after_the_link_the_old_password_is_needed_again(client, wren, link, clock):
    client.post(link)
    clock.shift(HOUR + 1)

    client.post("/account/", NEW_PASSWORD)

    wren.refresh_from_db()
    assert wren.check_password(PASSWORD)


def test_wrong_passwords_lock_that_name_alone(client, wren):
    User.objects.create_user("ibis", password=PASSWORD)
    for spelling in ("wren", "WREN", "Wren", "wren", "wren"):
        client.post("/sign-in/", {"username": spelling, "password": "wrong"})

    assert client.post("/sign-in/", {"username": "wren", "password": PASSWORD}).status_code == 429
    assert client.post("/sign-in/", {"username": "ibis", "password": PASSWORD}).status_code == 302


def test_a_token_is_shown_once_and_stored_hashed(client, wren):
    client.force_login(wren)

    token = make_token(client)

    assert works(token)
    assert token not in client.get("/account/").text
    assert token not in str(ApiToken.objects.values().get())


def test_reloading_the_page_makes_no_second_token(client, wren):
    client.force_login(wren)

    response = client.post("/account/", {"action": "create", "name": "script"})

    assert response.status_code == 302


def test_only_its_owner_revokes_a_token(client, wren):
    token = ApiToken.issue(wren)
    revoke = {"action": "revoke", "token": ApiToken.objects.get().pk}

    client.force_login(User.objects.create(username="ibis"))
    client.post("/account/", revoke)
    assert works(token)

    client.force_login(wren)
    client.post("/account/", revoke)
    assert not works(token)


def test_a_token_stops_working_when_it_expires(client, wren, clock):
    client.force_login(wren)
    token = make_token(client, days=30)

    clock.shift(29 * DAY)
    assert works(token)
    clock.shift(2 * DAY)
    assert not works(token)


def test_the_command_makes_a_token_that_expires(command, clock):
    token = command("user", "wren", "--token", "--expires", "2026-11-20").strip()

    assert works(token)
    clock.shift(2 * DAY)
    assert not works(token)


def test_the_account_page_says_when_a_token_was_last_used(client, wren, clock):
    client.force_login(wren)
    token = make_token(client)
    clock.shift(DAY)

    works(token)

    assert "last used 19 Nov 2026, 12:00 UTC" in client.get("/account/").text


def test_reactivating_a_user_revives_no_session_token_or_link(client, wren, link):
    client.force_login(wren)
    token = ApiToken.issue(wren)

    set_active(wren, False)
    set_active(wren, True)

    assert not is_signed_in(client)
    assert not works(token)
    assert client.post(link).status_code == 404


def test_a_reactivated_user_can_sign_in_anew(client, wren):
    set_active(wren, False)
    set_active(wren, True)

    client.post("/sign-in/", {"username": "wren", "password": PASSWORD})

    assert works(make_token(client))


@pytest.mark.parametrize("flag", ["--link", "--token"])
def test_a_deactivated_user_gets_no_link_or_token(command, wren, flag):
    set_active(wren, False)

    with pytest.raises(CommandError, match="wren is deactivated"):
        command("user", "wren", flag)


def test_a_panel_whose_session_has_ended_reloads_the_whole_page(db, client):
    response = client.get("/jobs/", headers={"HX-Request": "true"})

    assert response["HX-Refresh"] == "true"
    assert response.content == b""


def test_an_expired_form_says_what_to_do(wren):
    client = Client(enforce_csrf_checks=True)
    client.force_login(wren)

    response = client.post("/account/", {"action": "create", "name": "script"})

    assert response.status_code == 403
    assert "reload the page and send the form again" in response.text


def save_in_admin(admin_client, user, **fields):
    no_inline_rows = {
        f"{inline}-{count}": 0
        for inline in ("leads", "logins")
        for count in ("TOTAL_FORMS", "INITIAL_FORMS")
    }
    form = {"username": user.username, **no_inline_rows, **fields}
    return admin_client.post(f"/admin/jobs/user/{user.pk}/change/", form, follow=True)


def test_an_admin_makes_a_sign_in_link(admin_client, client, wren):
    page = save_in_admin(admin_client, wren, is_active=True, _sign_in_link=True)

    client.post(re.search(r"/sign-in/link/\w+", page.text).group())

    assert client.get("/account/").context["user"] == wren


@pytest.mark.parametrize("kept", ["is_active", "is_superuser"])
def test_the_last_admin_cannot_step_down(admin_client, admin_user, kept):
    page = save_in_admin(admin_client, admin_user, **{kept: True})

    assert "This is the only admin" in page.text


def test_the_last_admin_cannot_be_demoted_by_command_or_deleted(admin_user, command):
    User.objects.create(username="gone", is_superuser=True, is_active=False)

    with pytest.raises(CommandError, match="only admin"):
        command("user", admin_user.username, "--no-admin")
    with pytest.raises(ValidationError, match="only admin"):
        admin_user.delete()

    assert User.objects.get(pk=admin_user.pk).is_superuser


def test_the_admin_says_which_tokens_are_dead(admin_client, wren):
    ApiToken.issue(wren, name="before")
    User.objects.filter(pk=wren.pk).update(reactivated_at=timezone.now())
    ApiToken.issue(wren, name="expired", expires=timezone.now())
    ApiToken.issue(wren, name="new")

    page = admin_client.get("/admin/hpcportal/apitoken/").text

    states = re.findall(r'field-state">(.*?)<', page)
    assert states == ["Works", "Expired", "Ended when its user was deactivated"]


def test_an_admin_can_step_down_once_there_is_another(admin_client, admin_user):
    User.objects.create_superuser("successor")

    save_in_admin(admin_client, admin_user, is_active=True)

    admin_user.refresh_from_db()
    assert not admin_user.is_superuser


def test_admins_cannot_delete_themselves(admin_client, admin_user):
    selected = {"action": "delete_selected", "_selected_action": admin_user.pk, "post": "yes"}

    admin_client.post("/admin/jobs/user/", selected)

    assert User.objects.filter(pk=admin_user.pk).exists()
