"""The clock stands at noon on 18 November 2026."""

from datetime import date

import pytest
from django.contrib.admin.models import LogEntry
from django.utils.html import strip_tags

from jobs.models import Account, Lead, User
from reports.billing.budgets import budget_statuses, budgets_running_out
from reports.models import Budget
from reports.models.statements import Credit
from tests.support.data import DAY, HOUR, NOW, run, store

MIDNIGHT = NOW - 12 * HOUR
# The first of 20 days with records.
FIRST = date(2026, 10, 29)
TODAY = date(2026, 11, 18)
LAST = date(2026, 12, 31)


def spend_100_a_day(cluster, days, account="astro"):
    """On each of the whole days before today."""
    runs = [
        run(f"{account}{day}", start=MIDNIGHT - day * DAY + HOUR, cores=50, account=account)
        for day in range(1, days + 1)
    ]
    store(cluster, *runs)


def grant(service_units, account="astro", first_day=FIRST, last_day=LAST):
    return Budget.objects.create(
        account=Account.objects.get(name=account),
        first_day=first_day,
        last_day=last_day,
        service_units=service_units,
    )


def words(client, path="/groups/alpha/astro/"):
    return " ".join(strip_tags(client.get(path).text).split())


def status(cluster):
    [found] = budget_statuses(User.operator(), cluster, "astro")
    return found


@pytest.mark.parametrize(("left", "day"), [(40, 18), (60, 19), (540, 23), (560, 24)])
def test_the_forecast_counts_the_rest_of_today(cluster, left, day):
    spend_100_a_day(cluster, 20)
    grant(2000 + left)
    assert status(cluster).verdict == f"At the recent pace it runs out on {day} Nov 2026."


def test_a_budget_can_run_out_on_its_last_day(cluster):
    spend_100_a_day(cluster, 20)
    grant(2001, last_day=date(2026, 11, 18))
    assert status(cluster).runs_out == date(2026, 11, 18)


def test_a_budget_with_something_left_is_not_shown_as_wholly_spent(cluster):
    spend_100_a_day(cluster, 20)
    grant(2001)
    assert status(cluster).spent_share == 0.99


def test_a_budget_that_is_exactly_spent_has_run_out(cluster):
    spend_100_a_day(cluster, 20)
    grant(2000)
    assert status(cluster).verdict == "It ran out on 17 Nov 2026."


def test_a_young_groups_pace_is_over_its_own_days(cluster):
    spend_100_a_day(cluster, 20, account="bio")
    spend_100_a_day(cluster, 3)
    grant(9000)
    assert status(cluster).daily_pace == 100


def test_an_old_groups_quiet_days_count_in_its_pace(cluster):
    spend_100_a_day(cluster, 20, account="bio")
    spend_100_a_day(cluster, 7)
    store(cluster, run(start=NOW - 200 * DAY))
    grant(9000)
    assert status(cluster).daily_pace == 50


def test_there_is_no_forecast_from_days_without_records(cluster):
    store(cluster, run(start=NOW - 30 * DAY))
    grant(9000, first_day=TODAY)
    assert status(cluster).verdict == "There are too few recent records for a forecast."


def test_running_jobs_commit_the_rest_of_their_limits(cluster):
    store(cluster, run(state="RUNNING", start=NOW - 2 * HOUR, time_limit_seconds=10 * HOUR))
    grant(20, first_day=TODAY)
    assert status(cluster).committed == pytest.approx(32)
    assert status(cluster).verdict == "Its running jobs could use up the rest."


def test_a_credit_goes_back_into_the_budget(cluster):
    spend_100_a_day(cluster, 20)
    budget = grant(2000)
    Credit.objects.create(account=budget.account, day=date(2026, 11, 18), service_units=300)
    assert status(cluster).left == 300


def test_a_past_period_shows_the_balance_at_its_end(cluster, admin_client):
    spend_100_a_day(cluster, 20)
    grant(9000)
    page = admin_client.get("/groups/alpha/astro/?period=last-month")
    assert "8,700 SU" in page.text
    assert "It had not run out by 31 Oct 2026." in page.text


def test_a_budget_that_has_ended_is_still_shown(cluster, admin_client):
    spend_100_a_day(cluster, 20)
    grant(9000, last_day=date(2026, 10, 31))
    page = admin_client.get("/groups/alpha/astro/?period=7d")
    assert "It lasted, and ended on 31 Oct 2026." in page.text


def test_a_budget_gives_what_was_spent_in_service_units(cluster, admin_client):
    spend_100_a_day(cluster, 20)
    grant(9000)
    assert "At the recent pace it will last. 2,000 SU (22%) is spent." in words(admin_client)


def test_days_before_the_records_are_not_counted_as_nothing_spent(cluster, admin_client):
    spend_100_a_day(cluster, 20)
    grant(9000, first_day=date(2026, 1, 1))
    page = words(admin_client)
    assert "It has probably run out" in page
    assert "at most 7,000 SU left of 9,000" in page
    assert "At least 2,000 SU (22%) is spent." in page
    assert "No jobs are recorded for 301 days of it." in page
    assert status(cluster).likely_spent == pytest.approx(2000 * 322 / 21)


@pytest.mark.parametrize(
    ("service_units", "period", "verdict"),
    [
        (9000, "30d", "Whether it will last is not known, since not all of its days are"),
        (9000, "last-month", "Whether it lasted is not known"),
        (2300, "30d", "At the recent pace it runs out on 21 Nov 2026, or earlier."),
        (1950, "30d", "It ran out on 17 Nov 2026, or earlier."),
    ],
)
def test_no_verdict_claims_more_than_the_records_show(
    cluster, admin_client, service_units, period, verdict
):
    spend_100_a_day(cluster, 20)
    grant(service_units, first_day=date(2026, 10, 27))
    assert verdict in words(admin_client, f"/groups/alpha/astro/?period={period}")


def test_the_front_page_names_the_budgets_that_it_cannot_judge(cluster, admin_client):
    spend_100_a_day(cluster, 20)
    spend_100_a_day(cluster, 20, account="bio")
    grant(9000, first_day=date(2026, 1, 1))
    grant(9000, account="bio")
    page = words(admin_client, "/")
    assert "the budgets of astro have days with no records" in page
    assert "No budget is running out" not in page


def test_every_budget_is_shown(cluster, admin_client):
    spend_100_a_day(cluster, 20)
    for number in range(1, 5):
        grant(9000 + number, last_day=date(2026, 12, number))
    grant(555, last_day=date(2026, 10, 31))
    grant(777, first_day=date(2027, 1, 1), last_day=date(2027, 12, 31))
    page = words(admin_client)
    assert all(f"left of 9,00{number}" in page for number in range(1, 5))
    assert "29 Oct 2026 to 31 Oct 2026 555 SU 300 SU It lasted" in page
    assert "1 Jan 2027 to 31 Dec 2027 777 SU" in page


def test_a_sub_account_is_told_that_its_parent_ran_out_but_no_amount(cluster, client):
    spend_100_a_day(cluster, 20)
    Account.objects.create(cluster=cluster, name="science")
    Account.objects.filter(name="astro").update(parent="science")
    grant(1234, account="science")
    lead = User.objects.create(username="lea")
    Lead.objects.create(user=lead, account=Account.objects.get(name="astro"))
    client.force_login(lead)
    page = client.get("/groups/alpha/astro/")
    assert "It ran out on 10 Nov 2026." in page.text
    assert "1,234" not in page.text


def test_only_budgets_that_run_out_are_listed_soonest_first(cluster):
    for account, service_units in {"astro": 900, "bio": 90_000, "chem": 200}.items():
        spend_100_a_day(cluster, 3, account)
        grant(service_units, account)
    listed = budgets_running_out(User.operator(), [cluster])
    assert [each.budget.account.name for each in listed] == ["chem", "astro"]


def fields_of(budget):
    return {
        "account": budget.account_id,
        "first_day": budget.first_day,
        "last_day": budget.last_day,
        "service_units": budget.service_units,
    }


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({}, "already has a budget for these days"),
        ({"last_day": "2026-09-30"}, "must not be before the first day"),
        ({"last_day": "9999-01-01"}, "from 1980 to 2100"),
        ({"first_day": "01/12/2026"}, "Enter a valid date"),
    ],
)
def test_the_admin_refuses_a_wrong_budget(cluster, admin_client, change, problem):
    spend_100_a_day(cluster, 1)
    page = admin_client.post("/admin/reports/budget/add/", fields_of(grant(100)) | change)
    assert problem in page.text


def test_the_history_keeps_a_budgets_old_amount(cluster, admin_client):
    spend_100_a_day(cluster, 1)
    budget = grant(100)
    path = f"/admin/reports/budget/{budget.pk}/change/"
    admin_client.post(path, fields_of(budget) | {"service_units": 250})
    assert LogEntry.objects.get().change_message == "Service units: was 100, now 250."
