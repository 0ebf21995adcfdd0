"""No total is given while only a part of it has been worked out."""

import json
from datetime import date

import pytest
from django.core.management import CommandError

from jobs.models import Account, Cluster, Job, Rate, User
from jobs.storing import derived, upkeep
from jobs.storing.repricing import changing_prices
from reports.errors import NotReadyError
from reports.models import Budget
from reports.periods import Period
from reports.query.questions import MEASURES, query
from tests.support.data import DAY, NOW, run, store

MONEY_DOWNLOADS = [
    "/statements/alpha/2026-11/?format=csv",
    "/statements/alpha/2026-11/groups/astro/?format=csv&by=job",
    "/groups/alpha/astro/?format=csv",
    "/clusters/alpha/?format=csv",
    "/year/?format=csv",
    "/api/v1/statements/2026-11",
]
OTHER_TOTALS = [
    "/statements/alpha/2026-11/",
    "/groups/",
    "/groups/alpha/astro/",
    "/clusters/alpha/",
    "/usage/",
    "/outcomes/",
    "/demand/alpha/",
    "/year/",
    "/api/v1/usage/account-by-user",
]


@pytest.fixture
def get(cluster, command, admin_client):
    """October, with a run of 8 SU, is closed. November has two such runs, and a budget of 10."""
    store(cluster, run("1", start=NOW - 30 * DAY), run("2"), run("3"))
    command("statement", "2026-10", "--close")
    Budget.objects.create(
        account=Account.objects.get(),
        first_day=date(2026, 11, 17),
        last_day=date(2026, 11, 30),
        service_units=10,
    )
    token = command("user", "admin", "--token").strip()
    return lambda path: admin_client.get(path, headers={"Authorization": f"Bearer {token}"})


@pytest.fixture
def rebuilding(get, cluster):
    """A rebuild has emptied the sums."""
    Cluster.objects.update(rollups_are_stale=True)
    derived.clear(cluster)


@pytest.fixture
def repricing(get, cluster):
    with changing_prices(cluster):
        Rate.objects.create(queue=cluster.queues.get(), rate=2, rule="cores")


@pytest.mark.parametrize("path", MONEY_DOWNLOADS + OTHER_TOTALS)
def test_a_total_is_refused_until_the_rebuild_ends(rebuilding, get, cluster, path):
    answer = get(path)
    assert (answer.status_code, answer["Retry-After"]) == (503, "60")
    assert "Usage on alpha is being summed again." in answer.text

    upkeep.catch_up(cluster)
    assert get(path).status_code == 200


@pytest.mark.parametrize("path", MONEY_DOWNLOADS)
def test_money_is_not_handed_out_until_every_run_is_repriced(repricing, get, path):
    assert get(path).status_code == 503


def test_a_question_about_charges_waits_for_the_repricing_and_another_does_not(repricing):
    def ask(measure):
        return query(User.operator(), Cluster.objects.all(), Period(), [], [MEASURES[measure]])

    assert ask("core_hours")
    with pytest.raises(NotReadyError):
        ask("service_units")


def test_a_page_says_that_its_charges_are_being_repriced(repricing, get):
    assert "have yet to follow a new rate or price" in get("/groups/alpha/astro/").text


def test_a_closed_statement_is_given_meanwhile(rebuilding, get):
    [row] = get("/api/v1/statements/2026-10").json()["items"]
    assert row["service_units"] == 8
    assert "being worked out again" in get("/statements/").text


def test_the_front_page_does_not_call_the_budgets_fine(rebuilding, get):
    page = get("/").text
    assert "No budget is running out" not in page
    assert "The budgets on alpha come back" in page


def test_an_overview_keeps_its_jobs_and_drops_its_totals(rebuilding, client):
    client.force_login(User.objects.create(username="wren"))
    page = client.get("/").text
    assert Job.objects.get(job_id="2").get_absolute_url() in page
    assert "Charge, in service units" not in page


def test_the_cost_page_gives_no_balance(rebuilding, client):
    client.force_login(User.objects.create(username="wren"))
    assert "10 SU</b> left" not in client.get("/cost/").text


def test_the_usage_command_says_how_to_finish(rebuilding, command):
    with pytest.raises(CommandError, match="`hpcportal poll` finishes that"):
        command("usage", "account-by-user")


def test_the_statement_command_finishes_the_work_first(repricing, command):
    [row] = json.loads(command("statement", "2026-11", "--format", "json"))
    assert (row["service_units"], row["adjustment_service_units"]) == (32, 8)
