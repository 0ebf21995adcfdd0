"""The staff's front page."""

from datetime import UTC, date, datetime

import pytest
from bs4 import BeautifulSoup

from jobs.models import Cluster, Poll, User
from jobs.polling import schedule
from jobs.sources.summary import LastHour, Summary
from reports.models import Budget
from tests.reports.nodes.history import History
from tests.support.data import DAY, HOUR, NOW, run, store


@pytest.fixture
def concerns(admin_client):
    """Return each line that asks for attention, as its words and the address of its first link."""

    def read():
        page = BeautifulSoup(admin_client.get("/").text, "html.parser")
        lines = page.select(".concerns li:has(.tag)")
        return [(" ".join(line.text.split()), line.a["href"]) for line in lines]

    return read


def poll_of_jobs(cluster, **fields):
    Cluster.objects.update(polls_slurm=True)
    schedule.all_polls()
    Poll.objects.update(succeeded_at=NOW)
    Poll.objects.filter(cluster=cluster, source="jobs").update(**fields)


def test_a_sound_site_has_nothing_urgent(cluster, admin_client):
    store(cluster, run())

    assert "Nothing is urgent" in admin_client.get("/").text


def test_without_prometheus_idle_jobs_are_not_known(cluster, admin_client):
    assert "only Prometheus can tell" in admin_client.get("/").text


def test_support_staff_get_it_too(cluster, client):
    client.force_login(User.objects.create(username="sam", is_support=True))

    assert "What needs you today" in client.get("/").text


def test_a_failing_source_leads_to_the_status_page(cluster, concerns):
    error = "All activity is logged.\n" * 20 + "slurmdbd is down."
    poll_of_jobs(cluster, failures=3, failing_since=NOW - HOUR, error=error, fix="Start it.")

    [(words, url)] = concerns()

    assert "began to fail 1 h ago." in words
    assert "slurmdbd is down. Fix: Start it." in words
    assert url == "/status/"


def test_a_poller_that_has_stopped_is_a_concern(cluster, concerns):
    poll_of_jobs(cluster, succeeded_at=NOW - DAY)

    [(words, _)] = concerns()

    assert words.startswith("Unknown Overdue polls on alpha. These have not run for 24 h: jobs.")


def test_a_suspect_node_leads_to_its_page(cluster, concerns):
    history = History(cluster)
    history.add_sound_work()
    history.add("n5", "FAILED", times=4)
    history.store()

    [(words, url)] = concerns()

    assert "12 of 12 runs failed on n5" in words
    assert url.startswith("/nodes/alpha/n5/")
    assert words.startswith("Suspect")

    cluster.events.create(kind="down", name="n5", start=datetime.fromtimestamp(NOW - 60, UTC))
    [(words, _)] = concerns()

    assert words.startswith("Drained n5")


def test_an_idle_gpu_leads_to_its_job(cluster, concerns):
    summary = Summary(partial_seconds=2 * HOUR, last_hour=LastHour(idle_nodes=0, idle_gpus=1))
    store(cluster, run("7", "RUNNING", NOW - 2 * HOUR, gpus=1, prometheus_json=summary.to_json()))

    [(words, url)] = concerns()

    assert "GPU has been idle" in words
    assert url.startswith("/jobs/alpha/7/")


def test_a_spent_budget_leads_to_its_group(cluster, concerns):
    store(cluster, run())
    Budget.objects.create(
        account=cluster.accounts.get(name="astro"),
        first_day=date(2026, 11, 1),
        last_day=date(2026, 11, 30),
        service_units=5,
    )

    [(words, url)] = concerns()

    assert "ran out on 17 Nov" in words
    assert url.startswith("/groups/alpha/astro/")
