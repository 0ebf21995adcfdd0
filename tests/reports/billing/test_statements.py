"""The clock stands at 18 November 2026. A usual run is charged 8 SU."""

import json
import re
from datetime import date
from decimal import Decimal

import pytest
from django.contrib.admin.models import LogEntry
from django.core.management import CommandError
from hypothesis import given
from hypothesis import strategies as st

from jobs.models import Account, Cluster, User
from reports.billing.charges import Charge
from reports.billing.lines import account_lines
from reports.models.statements import ClosedMonth, Credit
from tests.reports.billing.cast import GROUPINGS, at, downloaded
from tests.support.data import DAY, HOUR, NOW, run, store


@pytest.fixture
def set_rate(command, tmp_path):
    def load(rate):
        path = tmp_path / "rates.csv"
        path.write_text(f"queue,rate,cores_per_node,mem_gib_per_node\ncpu,{rate},48,192\n")
        command("rates", path)

    return load


def total(rows, column):
    return sum(row[column] for row in rows)


def amounts(row):
    return [row["service_units"], row["adjustment_service_units"], row["cost"]]


def test_a_row_has_the_public_columns(priced, statement):
    store(priced, run(start=at(10, 5)))
    assert statement("2026-10") == [
        {
            "cluster": "alpha",
            "month": "2026-10",
            "closed": False,
            "account": "astro",
            "parent": "root",
            "user": None,
            "job_id": None,
            "service_units": 8,
            "adjustment_service_units": 0,
            "cost": Decimal("0.16"),
            "currency": "EUR",
            "note": None,
            "adjustment_prices": [],
        }
    ]


def test_a_run_is_split_between_months(priced, statement):
    store(priced, run(start=at(9, 30, 23), seconds=4 * HOUR))
    assert total(statement("2026-09", "job"), "service_units") == 4
    assert total(statement("2026-10", "job"), "service_units") == 12


@pytest.mark.parametrize("is_closed", [False, True])
@pytest.mark.parametrize("column", ["service_units", "cost"])
def test_every_grouping_adds_up_to_the_same(priced, command, statement, is_closed, column):
    for number in range(30):
        owner = {"user": f"u{number % 7}", "account": f"a{number % 3}"}
        start = at(9, 20) + number * 123_457
        store(priced, run(str(number), start=start, seconds=number**3 * 211 + 61, **owner))
    if is_closed:
        command("statement", "2026-10", "--close")
    totals = {total(statement("2026-10", by), column) for by in GROUPINGS}
    assert len(totals) == 1


def test_jobs_worth_less_than_a_cent_are_not_rounded_away(priced, statement):
    store(priced, *[run(str(n), start=at(10, 5), seconds=360, cores=1) for n in range(100)])
    assert total(statement("2026-10", "job"), "cost") == Decimal("0.20")


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(-50_000, 50_000)), min_size=1))
def test_sharing_out_cents_loses_none_and_moves_no_job_by_a_whole_cent(costs):
    charges = [
        Charge(None, "astro", user, 0, micros, job_id=str(number))
        for number, (user, micros) in enumerate(costs)
    ]
    [account] = account_lines(charges, "job")
    jobs = [job for member in account.parts for job in member.parts]
    assert sum(job.cents for job in jobs) == account.cents
    assert all(abs(job.cents * 10_000 - job.cost_micros) < 10_000 for job in jobs)


def test_a_closed_month_survives_everything_and_the_next_takes_the_difference(
    priced, command, statement
):
    store(priced, run("1", start=at(10, 5)), run("2", start=at(10, 31, 22), user="kit"))
    command("statement", "2026-10", "--close")
    closed = {by: statement("2026-10", by) for by in GROUPINGS}

    command("cluster", "alpha", "--price", "0.03")
    Account.objects.create(cluster=priced, name="science")
    Account.objects.filter(name="astro").update(parent="science")
    # The second hour of job 2 moves into November.
    command("cluster", "alpha", "--timezone", "Europe/Berlin")
    store(priced, run("3", start=at(10, 9), cores=10))
    command("cluster", "alpha", "--rebuild")

    assert {by: statement("2026-10", by) for by in GROUPINGS} == closed
    assert {row["job_id"]: amounts(row) for row in statement("2026-11", "job")} == {
        "2": [4, -4, 0],
        "3": [0, 20, Decimal("0.40")],
    }
    assert statement("2026-11")[0]["parent"] == "science"


def test_a_new_price_alone_adjusts_nothing(priced, command, statement):
    store(priced, run(start=at(10, 5)))
    command("statement", "2026-10", "--close")
    command("cluster", "alpha", "--price", "0.03")
    assert statement("2026-11") == []


def test_a_corrected_rate_is_adjusted_once(priced, command, statement, set_rate):
    store(priced, run(start=at(9, 5)))
    command("statement", "2026-09", "--close")
    set_rate(3)
    command("statement", "2026-10", "--close")
    [row] = statement("2026-10")
    assert amounts(row) == [0, 16, Decimal("0.32")]
    assert row["note"] == "Adjustment for September 2026"
    assert statement("2026-11") == []


def test_an_adjustment_shows_the_price_of_its_own_month(priced, command, statement, admin_client):
    command("statement", "2026-10", "--close")
    command("cluster", "alpha", "--price", "0.03")
    store(priced, run("1", start=at(10, 5), seconds=67), run("2", start=at(11, 5)))
    assert statement("2026-11")[0]["adjustment_prices"] == [Decimal("0.02")]
    assert "0.07 at 0.02 EUR" in command("statement", "2026-11")
    assert "at 0.02 EUR" in admin_client.get("/statements/alpha/2026-11/groups/astro/").text


def test_an_adjustment_can_itself_be_corrected(priced, command, statement, set_rate):
    store(priced, run(start=at(9, 5)))
    command("statement", "2026-09", "--close")
    set_rate(3)
    command("statement", "2026-10", "--close")
    set_rate(1)
    assert amounts(statement("2026-11")[0]) == [0, -16, Decimal("-0.32")]


def test_months_closed_out_of_order_bill_each_change_once(priced, command, statement):
    command("statement", "2026-08", "--close")
    command("statement", "2026-10", "--close")
    store(priced, run("1", start=at(8, 5)), run("2", start=at(10, 5), cores=1))
    command("statement", "2026-09", "--close")
    assert total(statement("2026-09"), "adjustment_service_units") == 8
    assert total(statement("2026-11"), "adjustment_service_units") == 2


def test_a_job_moved_to_another_account_is_given_back_and_charged_anew(priced, command, statement):
    store(priced, run(start=at(10, 5)))
    command("statement", "2026-10", "--close")
    store(priced, run(start=at(10, 5), account="bio"))
    adjusted = {row["account"]: row["adjustment_service_units"] for row in statement("2026-11")}
    assert adjusted == {"astro": -8, "bio": 8}


def test_after_a_change_of_currency_an_adjustment_is_in_the_new_one(priced, command, statement):
    command("statement", "2026-10", "--close")
    command("cluster", "alpha", "--currency", "SEK", "--price", "0.25")
    store(priced, run(start=at(10, 5)))
    assert statement("2026-11")[0]["cost"] == 2


@pytest.fixture
def yen_from_november(priced, command):
    """Job 2 has one of its four hours in October."""
    store(priced, run("1", start=at(10, 5)), run("3", start=at(11, 5)))
    store(priced, run("2", start=at(10, 31, 23), seconds=4 * HOUR, user="kit"))
    command("cluster", "alpha", "--price", "3", "--currency", "JPY", "--valid-from", "2026-11-01")


@pytest.mark.parametrize("by", GROUPINGS)
def test_a_new_currency_holds_from_its_day(yen_from_november, statement, by):
    october = statement("2026-10", by)
    november = statement("2026-11", by)
    assert (total(october, "cost"), october[0]["currency"]) == (Decimal("0.24"), "EUR")
    assert (total(november, "cost"), november[0]["currency"]) == (60, "JPY")


def test_a_run_keeps_its_own_currency(yen_from_november, command, admin_client):
    rows = json.loads(command("jobs", "--format", "json"))
    costs = {row["job_id"]: (row["cost"], row["currency"]) for row in rows}
    assert costs == {"1": (0.16, "EUR"), "2": (0.32, "EUR"), "3": (24, "JPY")}
    assert "0.16 EUR" in admin_client.get("/jobs/alpha/1/").text
    assert "0.16 EUR" in command("report", "1")


@pytest.mark.parametrize("path", ["/groups/alpha/astro/", "/clusters/alpha/"])
@pytest.mark.parametrize(
    ("period", "cost"),
    [("period=last-month", "0.24 EUR"), ("start=2026-11-02", "24.00 JPY")],
)
def test_a_page_gives_the_currency_of_its_period(
    yen_from_november, admin_client, path, period, cost
):
    assert cost in admin_client.get(f"{path}?{period}").text


@pytest.mark.parametrize("period", ["all", "month"])
def test_two_currencies_are_not_added_up(yen_from_november, admin_client, period):
    path = f"/groups/alpha/astro/?period={period}"
    assert not re.search("EUR|JPY", admin_client.get(path).text)
    assert set(downloaded(admin_client, f"{path}&format=csv", "cost")) == {""}


def test_a_currency_to_come_is_not_in_todays_estimate(priced, command, set_rate):
    set_rate(1)
    command("cluster", "alpha", "--price", "3", "--currency", "JPY", "--valid-from", "2026-12-01")
    estimate = json.loads(command("cost", *"-q cpu -n 4 -m 1G -t 2:00 --format json".split()))
    assert (estimate["cost"], estimate["currency"]) == (0.16, "EUR")


def test_a_later_price_takes_the_currency_of_its_day(yen_from_november, command, statement):
    command("cluster", "alpha", "--price", "0.03", "--valid-from", "2026-10-03")
    [row] = statement("2026-10")
    assert (row["cost"], row["currency"]) == (Decimal("0.36"), "EUR")


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ("--price 1 --currency USD --valid-from 2026-12-15", "only on the first day of a month"),
        ("--currency USD", "has prices in EUR and JPY"),
    ],
)
def test_a_currency_that_would_relabel_money_is_refused(
    yen_from_november, command, statement, options, problem
):
    with pytest.raises(CommandError, match=problem):
        command("cluster", "alpha", *options.split())
    assert statement("2026-11")[0]["currency"] == "JPY"


def test_a_closed_months_runs_keep_the_price_that_was_billed(priced, command, admin_client):
    store(priced, run("1", start=at(10, 5)), run("2", start=at(11, 5)))
    command("statement", "2026-10", "--close")
    command("cluster", "alpha", "--price", "0.05")
    command("cluster", "alpha", "--rebuild")

    rows = json.loads(command("jobs", "--format", "json"))
    assert {row["job_id"]: row["cost"] for row in rows} == {"1": 0.16, "2": 0.4}
    path = "/groups/alpha/astro/?period=last-month&format=csv"
    assert downloaded(admin_client, path, "cost")[0] == "0.16"


@pytest.mark.parametrize("started_days_ago", [3, 40])
def test_rounding_leaves_no_adjustment(priced, command, statement, started_days_ago):
    start = at(11, 1) - started_days_ago * DAY + 7
    so_far = started_days_ago * DAY + 1234
    store(priced, run(state="RUNNING", start=start, seconds=so_far, cores=7))
    command("statement", "2026-10", "--close")
    for more_seconds in range(1, 8):
        store(priced, run(state="RUNNING", start=start, seconds=so_far + more_seconds, cores=7))
        [row] = statement("2026-11")
        assert (row["adjustment_service_units"], row["note"]) == (0, None)


def test_a_correction_that_is_small_in_each_job_is_adjusted(priced, command, statement, set_rate):
    store(priced, *[run(str(n), start=at(10, 5), seconds=9, cores=1, gib=1) for n in range(40)])
    command("statement", "2026-10", "--close")
    set_rate(2)
    assert statement("2026-11")[0]["adjustment_service_units"] == Decimal("0.1")


def test_without_a_price_the_cost_is_unknown(cluster, statement):
    store(cluster, run(start=at(10, 5)))
    assert statement("2026-10")[0]["cost"] is None


@pytest.mark.parametrize("is_closed", [False, True])
def test_a_credit_is_a_line_with_its_reason(priced, command, statement, is_closed):
    store(priced, run(start=at(10, 5)))
    Credit.objects.create(
        account=Account.objects.get(), day=date(2026, 10, 6), service_units=5, reason="Bad node"
    )
    if is_closed:
        command("statement", "2026-10", "--close")
    credit, _ = statement("2026-10", "job")
    assert amounts(credit) == [0, -5, Decimal("-0.10")]
    assert credit["note"] == "Credit: Bad node"
    assert statement("2026-10")[0]["cost"] == Decimal("0.06")


def test_a_credit_cannot_be_put_in_a_closed_month(priced, command, admin_client):
    store(priced, run(start=at(10, 5)))
    command("statement", "2026-10", "--close")
    fields = {"account": Account.objects.get().pk, "service_units": 5, "reason": "Bad node"}
    page = admin_client.post("/admin/reports/credit/add/", fields | {"day": "2026-10-06"})
    assert "October 2026 is closed" in page.text


@pytest.mark.parametrize(
    ("day", "count"), [("2026-11-18", 1), ("2026-11-19", 0), ("2099-01-01", 0)]
)
def test_a_credit_cannot_be_dated_after_today(priced, admin_client, day, count):
    store(priced, run())
    fields = {"account": Account.objects.get().pk, "service_units": 5, "reason": "Bad node"}
    admin_client.post("/admin/reports/credit/add/", fields | {"day": day})
    assert Credit.objects.count() == count


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["2026-11", "--close"], "has not ended"),
        (["2026-13"], "2026-01"),
        (["0000-01"], "2026-01"),
        (["October"], "2026-01"),
    ],
)
def test_a_wrong_call_names_its_cause(cluster, command, arguments, problem):
    with pytest.raises(CommandError, match=problem):
        command("statement", *arguments)


def test_closing_twice_changes_nothing(priced, command, statement):
    command("statement", "2026-10", "--close")
    store(priced, run(start=at(10, 5)))
    command("statement", "2026-10", "--close")
    assert statement("2026-10") == []


def test_closing_by_command_is_in_the_history(priced, command):
    store(priced, run(start=at(10, 5)))
    command("statement", "2026-10", "--close")
    entry = LogEntry.objects.get(content_type__model="closedmonth")
    assert entry.change_message == "Closed at 8.00 SU and 0.16 EUR."


def test_a_price_is_written_as_other_money_is(cluster, command, admin_client):
    command("cluster", "alpha", "--price", "0.012", "--currency", "£")
    store(Cluster.objects.get(), run(start=at(10, 20, 9)))
    page = admin_client.get("/statements/alpha/2026-10/")
    assert "A service unit costs £0.012" in page.text


def test_the_preview_puts_a_currency_sign_before_the_total(cluster, command, admin_client):
    command("cluster", "alpha", "--price", "0.02", "--currency", "£")
    store(Cluster.objects.get(), run(start=at(10, 20, 9)))
    page = admin_client.get("/statements/alpha/2026-10/close/")
    assert "8.00 SU and £0.16" in page.text


def test_the_preview_warns_of_a_gap(priced, admin_client):
    store(priced, run(start=at(10, 20, 9)))
    page = admin_client.get("/statements/alpha/2026-10/close/")
    assert "has jobs only for 20 Oct 2026" in page.text


@pytest.fixture
def runaway(priced):
    times = {"start": NOW - 406 * DAY, "seconds": 406 * DAY, "time_limit_seconds": 22 * HOUR}
    store(priced, run("77", state="RUNNING", cpu=None, **times))


@pytest.mark.parametrize("path", ["/statements/alpha/2026-10/close/", "/status/"])
def test_a_runaway_is_named(runaway, admin_client, path):
    assert "77 shows 406 d against a limit of 22 h" in admin_client.get(path).text


def test_a_runaways_months_add_up_by_job_as_by_account(runaway, statement):
    for month in ("2025-10", "2026-03", "2026-10"):
        assert amounts(statement(month, "job")[0]) == amounts(statement(month)[0])


def test_an_admin_closes_the_month_that_was_previewed(priced, admin_client):
    store(priced, run(start=at(10, 5)))
    path = "/statements/alpha/2026-10/close/"
    previewed = admin_client.get(path).context["total"]
    page = admin_client.post(path, {"total": previewed}, follow=True)
    assert "October 2026 is closed." in page.text


def test_a_month_that_changed_since_its_preview_stays_open(priced, admin_client):
    path = "/statements/alpha/2026-10/close/"
    previewed = admin_client.get(path).context["total"]
    store(priced, run(start=at(10, 5)))
    page = admin_client.post(path, {"total": previewed}, follow=True)
    assert "has changed since the preview" in page.text
    assert not ClosedMonth.objects.exists()


def test_support_staff_cannot_close_a_month(priced, client):
    client.force_login(User.objects.create(username="sam", is_support=True))
    assert client.post("/statements/alpha/2026-10/close/").status_code == 404
