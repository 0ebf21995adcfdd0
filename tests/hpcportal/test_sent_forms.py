"""A form that is sent twice is carried out once."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from hpcportal.models import ApiToken, SentForm, SignInLink
from jobs.models import Account
from reports.models import NoteRule
from reports.models.statements import Credit
from tests.support.data import DAY
from tests.support.site import Site

ADD_CREDIT = "/admin/reports/credit/add/"


def opened(client, path, **fields):
    """Return what a page's form sends once it is filled in."""
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get(path).text)[1]
    return fields | {"csrfmiddlewaretoken": token}


@pytest.fixture
def open_credit(cluster, admin_client):
    account = Account.objects.create(cluster=cluster, name="astro")
    fields = {"account": account.pk, "day": "2026-11-17", "service_units": 5, "reason": "Bad node"}
    return lambda: opened(admin_client, ADD_CREDIT, **fields)


def test_a_double_click_gives_one_credit_and_says_that_it_was_given(open_credit, admin_client):
    form = open_credit()
    admin_client.post(ADD_CREDIT, form)
    # The browser never reads the first answer.
    admin_client.cookies.pop("messages", None)
    page = admin_client.post(ADD_CREDIT, form, follow=True)

    assert Credit.objects.count() == 1
    assert "was added successfully" in page.text


def test_a_form_that_is_sent_again_later_says_so(open_credit, admin_client, clock):
    form = open_credit()
    admin_client.post(ADD_CREDIT, form, follow=True)
    clock.shift(60)
    page = admin_client.post(ADD_CREDIT, form, follow=True)

    assert Credit.objects.count() == 1
    assert "had been sent already" in page.text


def test_the_same_credit_can_be_given_again_from_a_new_form(open_credit, admin_client):
    admin_client.post(ADD_CREDIT, open_credit())
    admin_client.post(ADD_CREDIT, open_credit())
    assert Credit.objects.count() == 2


def test_a_form_that_is_changed_after_going_back_is_carried_out(open_credit, admin_client):
    form = open_credit()
    admin_client.post(ADD_CREDIT, form)
    admin_client.post(ADD_CREDIT, form | {"service_units": 6})
    assert Credit.objects.count() == 2


def test_a_refused_form_can_be_sent_again(open_credit, admin_client, clock):
    form = open_credit() | {"day": "2026-11-19"}
    assert "must not be after today" in admin_client.post(ADD_CREDIT, form).text
    clock.shift(DAY)
    admin_client.post(ADD_CREDIT, form)
    assert Credit.objects.count() == 1


def test_a_form_is_forgotten_after_a_day(open_credit, admin_client, clock):
    admin_client.post(ADD_CREDIT, open_credit())
    clock.shift(2 * DAY)
    admin_client.post(ADD_CREDIT, open_credit())
    assert SentForm.objects.count() == 1


def test_a_double_click_makes_one_token_and_shows_it(db, admin_client):
    form = opened(admin_client, "/account/", action="create", name="laptop")
    admin_client.post("/account/", form)
    page = admin_client.post("/account/", form, follow=True)

    assert ApiToken.objects.count() == 1
    assert ApiToken.authenticate(page.context["new_token"])


def test_a_double_click_makes_one_sign_in_link(db, admin_client, admin_user):
    path = "/admin/jobs/user/"
    form = opened(admin_client, path, action="make_sign_in_links", _selected_action=admin_user.pk)
    admin_client.post(path, form)
    page = admin_client.post(path, form, follow=True)

    assert SignInLink.objects.count() == 1
    assert "It works once, within a day: <code>" in page.text


def test_another_file_under_the_same_name_is_another_form(db, admin_client):
    form = opened(admin_client, "/admin/reports/noterule/")
    for title in ("First", "Second"):
        rules = json.dumps({"rules": [{"id": "oom", "title": title}]}).encode()
        upload = SimpleUploadedFile("rules.json", rules)
        admin_client.post("/admin/reports/noterule/import/", form | {"rules": upload})
    assert NoteRule.objects.get(slug="oom").title == "Second"


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_copies_that_arrive_together_make_one_token(tmp_path, request, engine):
    site = Site(tmp_path)
    if engine == "postgresql":
        site = Site(tmp_path, request.getfixturevalue("postgres").new_database())
        site.run("migrate")
    with site.serving(), ThreadPoolExecutor() as pool:
        browser = site.browser("wren")
        form = opened(browser, "/account/", action="create", name="laptop")

        def send(_):
            return browser.post("/account/", data=form, follow_redirects=False).status_code

        assert list(pool.map(send, range(4))) == [302] * 4
        page = browser.get("/account/").text

    assert page.count('value="revoke"') == 1
    assert "Copy this token now" in page
