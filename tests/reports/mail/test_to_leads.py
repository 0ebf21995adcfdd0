from datetime import UTC, date, datetime

import pytest

from jobs.models import Coordinator, Lead, Repricing, User
from jobs.sources.records import AssociationLine
from reports.models import Budget
from tests.support.data import DAY, HOUR, NOW, run, store
from tests.support.mail import text_of

FIRST_OF_NOVEMBER = int(datetime(2026, 11, 1, tzinfo=UTC).timestamp())


@pytest.fixture(autouse=True)
def astro(cluster):
    store(cluster, AssociationLine("physics", "", "", "root"))
    store(cluster, AssociationLine("astro", "", "", "physics"))
    account = cluster.accounts.get(name="astro")
    Lead.objects.create(user=User.objects.create(username="lead"), account=account)
    return account


def budget_for(account, last_day=date(2026, 11, 20)):
    return Budget.objects.create(
        account=account, first_day=date(2026, 11, 1), last_day=last_day, service_units=1000
    )


def charged(job_id, service_units, start=NOW - DAY, **fields):
    return run(job_id, start=start, seconds=HOUR, cores=service_units, **fields)


def test_80_and_100_percent_are_each_mailed_once(cluster, astro, smtp, command):
    budget_for(astro)
    for job_id, service_units in enumerate([700, 100, 50, 150, 10]):
        store(cluster, charged(str(job_id), service_units))
        command("notify")
    assert smtp.subjects == [
        # Its first days have no records.
        "alpha: astro has spent at least 80% of its budget",
        "alpha: astro has spent its whole budget",
    ]


def test_a_budget_is_not_mailed_about_until_its_runs_are_repriced(cluster, astro, due):
    budget_for(astro)
    store(cluster, charged("1", 2000))
    mark = Repricing.objects.create(cluster=cluster)
    assert due("budget") == []
    mark.delete()
    assert len(due("budget")) == 1


def test_running_out_early_is_mailed_with_the_day(cluster, astro, due):
    budget_for(astro, last_day=date(2026, 12, 31))
    store(cluster, *(charged(str(day), 40, start=NOW - day * DAY) for day in range(1, 16)))
    [mail] = due("budget")
    assert mail["to"] == "lead@example.org"
    assert "it runs out on 28 Nov 2026" in mail["text"]


def test_one_day_of_records_is_too_little_for_a_forecast(cluster, astro, due):
    budget_for(astro, last_day=date(2026, 12, 31))
    store(cluster, charged("1", 700))
    assert due("budget") == []


def test_a_budget_that_was_spent_long_ago_is_not_mailed(cluster, astro, due):
    budget_for(astro)
    store(cluster, charged("1", 2000, start=NOW - 10 * DAY))
    assert due("budget") == []


def test_a_group_with_no_lead_is_reported_to_the_coordinator_above_it(cluster, astro, due):
    Lead.objects.all().delete()
    Coordinator.objects.create(cluster=cluster, account="physics", user="dean")
    budget_for(astro)
    store(cluster, charged("1", 2000))
    assert [mail["to"] for mail in due("budget")] == ["dean@example.org"]


def store_days(cluster, days_ago, **fields):
    runs = [
        charged(f"{fields.get('user', '')}{day}", 10, FIRST_OF_NOVEMBER - day * DAY, **fields)
        for day in days_ago
    ]
    store(cluster, *runs)


def test_a_month_is_summed_up_once_with_only_the_groups_jobs(cluster, smtp, command, clock):
    clock.move_to(FIRST_OF_NOVEMBER + DAY)
    store_days(cluster, range(33))
    store_days(cluster, [5], user="outsider", account="bio")
    command("notify")
    command("notify")
    assert smtp.subjects == ["alpha: astro used 310 SU in October 2026"]
    assert "outsider" not in text_of(smtp.received[0])


def test_a_month_that_is_only_partly_known_is_not_summed_up(cluster, due, clock):
    clock.move_to(FIRST_OF_NOVEMBER + DAY)
    store_days(cluster, range(10))
    assert due("summary") == []


def test_a_month_that_ended_over_a_week_ago_is_not_summed_up(cluster, due):
    store_days(cluster, range(33))
    assert due("summary") == []
