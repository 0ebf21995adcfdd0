import csv

import pytest

from jobs.models import Cluster, User
from tests.reports.usage.cast import daily_runs
from tests.support.data import store


@pytest.fixture
def two_years(cluster):
    """Alpha has all of 2024 and the first 45 days of 2025. Beta has ten days of 2025."""
    store(cluster, *daily_runs("2024-01-01", 366 + 45))
    beta = Cluster.objects.create(name="beta", timezone="UTC")
    store(beta, *daily_runs("2025-01-01", 10, user="ibis", account="bio"))


def table(client, name):
    text = client.get("/year/", {"table": name, "format": "csv"}).getvalue().decode("utf-8-sig")
    return {(row["name"], row["year"]): row for row in csv.DictReader(text.splitlines())}


def test_it_says_what_it_covers(two_years, admin_client):
    assert "1 Jan 2025 to 14 Feb 2025" in admin_client.get("/year/").text


def test_part_of_a_year_stands_beside_the_same_part_of_the_year_before(two_years, admin_client):
    core_hours = {key: row["core_hours"] for key, row in table(admin_client, "clusters").items()}

    assert core_hours == {
        ("alpha", "2025"): "360.0",
        ("alpha", "2024"): "360.0",
        ("beta", "2025"): "80.0",
    }


def test_a_year_that_is_cut_short_for_the_comparison_is_marked(two_years, admin_client):
    assert table(admin_client, "clusters")["alpha", "2024"]["is_fully_recorded"] == "False"
    assert table(admin_client, "accounts")["astro", "2024"]["is_fully_recorded"] == "False"
    assert "2024, in part" in admin_client.get("/year/").text


def test_a_year_with_every_day_recorded_is_whole(two_years, admin_client):
    assert "2024, in part" not in admin_client.get("/year/?year=2024").text


def test_a_month_that_is_partly_recorded_is_marked(two_years, admin_client):
    assert table(admin_client, "months")["February", "2025"]["is_fully_recorded"] == "False"


def test_a_researcher_sees_only_their_own_accounts(two_years, client):
    Cluster.objects.update(members_see_totals=True)
    client.force_login(User.objects.create(username="ibis"))

    assert list(table(client, "accounts")) == [("bio", "2025")]


def test_a_year_without_records_says_so(two_years, admin_client):
    assert "No jobs are recorded for this year" in admin_client.get("/year/?year=2001").text
