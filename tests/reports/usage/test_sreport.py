import pytest

from tests.reports.usage.cast import FIRST_DAY, OCTOBER, account, rows
from tests.support.data import DAY, HOUR, run, store


@pytest.fixture
def report(cluster, command):
    """Return a report's rows as (account or wckey, user, core-hours)."""
    store(cluster, account("science", "root"), account("astro", "science"), account("arts", "root"))
    store(
        cluster,
        run("1", start=OCTOBER, wckey="a"),
        run("2", start=OCTOBER, account="science", user="heron", wckey="*a"),
    )

    def lines(name):
        found = rows(command, "usage", name, *FIRST_DAY)
        return [(row["account"] or row["wckey"], row["user"], row["hours"]) for row in found]

    return lines


def test_an_account_includes_those_below_it(report):
    assert report("account-by-user") == [
        ("root", None, 16),
        ("science", None, 16),
        ("science", "heron", 8),
        ("astro", None, 8),
        ("astro", "wren", 8),
    ]


def test_an_account_that_moves_takes_its_history_along(cluster, report):
    store(cluster, account("astro", "arts"))

    totals = {name: hours for name, user, hours in report("account-by-user") if user is None}

    assert totals == {"root": 16, "arts": 8, "astro": 8, "science": 8}


def test_the_report_of_people_has_no_total_rows(report):
    assert report("user-by-account") == [("astro", "wren", 8), ("science", "heron", 8)]


def test_a_default_wckey_is_kept_apart(report):
    assert report("wckey-by-user") == [
        ("*a", None, 8),
        ("*a", "heron", 8),
        ("a", None, 8),
        ("a", "wren", 8),
    ]


def test_the_table_names_its_unit(report, command):
    assert "Core-hours" in command("usage", "user-by-wckey")


def test_whoever_ran_only_in_the_days_taken_off_a_month_is_not_listed(cluster, command):
    store(cluster, run("1", start=OCTOBER + HOUR, user="early"), run("2", start=OCTOBER + 9 * DAY))

    found = rows(command, "usage", "user-by-account", "--start=2025-10-03", "--end=2025-10-29")

    assert [row["user"] for row in found] == ["wren"]
