"""Who sees which part of a statement. A usual run is charged 8 SU."""

import json
import re
from decimal import Decimal

import pytest
from django.test import Client

from jobs.models import Account, Cluster, Lead, User
from tests.reports.billing.cast import GROUPINGS, at, downloaded
from tests.support.data import run, store


@pytest.fixture(params=["open", "closed"])
def two_groups(request, priced, command):
    store(
        priced,
        run("1", start=at(10, 5)),
        run("2", start=at(10, 5), user="kit"),
        run("3", start=at(10, 5), user="kit", account="bio"),
    )
    Lead.objects.create(
        user=User.objects.create(username="lea"), account=Account.objects.get(name="astro")
    )
    if request.param == "closed":
        command("statement", "2026-10", "--close")


def signed_in(client, name):
    user, _ = User.objects.get_or_create(username=name)
    client.force_login(user)
    return client


@pytest.mark.parametrize(("name", "jobs"), [("wren", ["1"]), ("lea", ["2", "1"]), ("stranger", [])])
def test_each_person_downloads_only_the_jobs_they_may_see(two_groups, client, name, jobs):
    path = "/statements/alpha/2026-10/?format=csv&by=job"
    assert downloaded(signed_in(client, name), path, "job_id") == jobs


def test_a_member_sees_their_groups_total_but_no_other_member(two_groups, client):
    page = signed_in(client, "wren").get("/statements/alpha/2026-10/groups/astro/")
    assert "0.32 EUR" in page.text
    assert "kit" not in page.text


def test_hidden_totals_stay_hidden(two_groups, client):
    Cluster.objects.update(members_see_totals=False)
    path = "/statements/alpha/2026-10/?format=csv"
    assert downloaded(signed_in(client, "wren"), path, "account") == []


def test_a_lead_sees_the_members_of_their_group(two_groups, client):
    assert "kit" in signed_in(client, "lea").get("/statements/alpha/2026-10/groups/astro/").text


def test_another_groups_statement_is_not_found(two_groups, client):
    assert signed_in(client, "lea").get("/statements/alpha/2026-10/groups/bio/").status_code == 404


def test_the_api_gives_the_commands_rows(two_groups, command):
    token = command("user", "boss", "--admin", "--token").strip()
    answer = Client().get(
        "/api/v1/statements/2026-10?by=user", headers={"Authorization": f"Bearer {token}"}
    )
    printed = command("statement", "2026-10", "--by", "user", "--format", "json")
    assert answer.json()["items"] == json.loads(printed)


@pytest.mark.parametrize("page", ["", "alpha/2026-10/", "alpha/2026-10/groups/astro/"])
def test_a_page_takes_few_queries(two_groups, admin_client, django_assert_max_num_queries, page):
    with django_assert_max_num_queries(22):
        assert admin_client.get(f"/statements/{page}").status_code == 200


@pytest.fixture
def lead_after_a_move(priced, command, client):
    """When October was closed, moons was below astro. Now bio is, instead."""
    store(
        priced,
        run("1", start=at(10, 5)),
        run("2", start=at(10, 5), user="kit", account="moons", cores=8),
        run("3", start=at(10, 5), user="ibis", account="bio", cores=100),
    )
    Account.objects.filter(name="moons").update(parent="astro")
    command("statement", "2026-10", "--close")
    Account.objects.filter(name="moons").update(parent="")
    Account.objects.filter(name="bio").update(parent="astro")
    Lead.objects.create(
        user=User.objects.create(username="lea"), account=Account.objects.get(name="astro")
    )
    return signed_in(client, "lea")


@pytest.mark.parametrize("by", GROUPINGS)
@pytest.mark.parametrize("page", ["", "groups/astro/"])
def test_a_leads_closed_total_outlasts_a_move(lead_after_a_move, page, by):
    path = f"/statements/alpha/2026-10/{page}?format=csv&by={by}"
    assert sum(map(Decimal, downloaded(lead_after_a_move, path, "cost"))) == Decimal("0.48")


def test_the_members_of_an_account_that_moved_away_are_not_named(lead_after_a_move):
    page = lead_after_a_move.get("/statements/alpha/2026-10/groups/astro/").text
    assert "It has since moved to another group" in page
    assert "kit" not in page
    assert lead_after_a_move.get("/statements/alpha/2026-11/groups/moons/").status_code == 404


def test_a_groups_page_gives_what_a_closed_month_was_billed(lead_after_a_move):
    page = lead_after_a_move.get("/groups/alpha/astro/?period=last-month").text
    assert re.findall(r"[\d.]+ EUR", page) == ["0.48 EUR"]


def test_a_quarter_leads_to_each_of_its_months_and_their_total(priced, admin_client):
    store(priced, *[run(str(month), start=at(month, 5)) for month in range(6, 11)])
    store(priced, run("20", start=at(8, 5), account="bio"))
    url = admin_client.get("/groups/alpha/astro/?period=last-quarter").context["statements"].url
    page = admin_client.get(url)
    assert [statement.url for statement in page.context["page"]] == [
        f"/statements/alpha/2026-{month}/groups/astro/" for month in ("09", "08", "07")
    ]
    assert "0.48 EUR" in page.text


def test_another_groups_months_are_not_listed(two_groups, client):
    page = signed_in(client, "lea").get("/statements/?account=bio")
    assert "There is no such statement" in page.text
