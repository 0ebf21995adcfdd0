"""`doctor`, the status page, the first page and mail agree on whether Prometheus works."""

import pytest
from bs4 import BeautifulSoup
from django.core.management import CommandError

from jobs import present
from jobs.models import Poll
from tests.jobs.polling.prometheus.samples import RUNNING_SINCE
from tests.jobs.polling.prometheus.test_failures import forward, proxy
from tests.jobs.polling.test_status import run_due_polls
from tests.support.data import DAY, HOUR, NOW, run, store

ALL_IS_WELL = ["No source is failing", "No running job has been idle", "Nothing is urgent"]


@pytest.fixture
def gateway(prometheus, cluster, command):
    """A real Prometheus at the tests' own time, behind a gateway that can lose its way to it."""
    state = {"is_up": True}

    def reply(headers, body):
        if not state["is_up"]:
            return 404, b"Not found"
        return forward(prometheus, body + b"&time=%d" % present.now())

    with proxy(reply) as url:
        store(cluster, run())
        command("cluster", "alpha", "--prometheus", url, "--label", 'cluster=al"pha', "--alerts")
        yield state


@pytest.fixture
def text_at(admin_client):
    def read(path):
        return " ".join(BeautifulSoup(admin_client.get(path).text, "html.parser").text.split())

    return read


@pytest.fixture(autouse=True)
def mail_is_set_up(smtp, settings):
    settings.EMAIL_DOMAIN = "example.org"
    settings.PUBLIC_ORIGIN = "http://testserver"


def poll_everything():
    Poll.objects.update(due_at=0)
    run_due_polls()


def keep_a_job_running(cluster):
    store(cluster, run("77", "RUNNING", RUNNING_SINCE, seconds=present.now() - RUNNING_SINCE))


def test_all_is_well_only_once_it_has_been_seen_to_be(gateway, text_at):
    assert not any(words in text_at("/") for words in ALL_IS_WELL)
    poll_everything()
    assert all(words in text_at("/") for words in ALL_IS_WELL)
    assert "Everything that is switched on is working" in text_at("/status/")


def test_a_server_that_is_down_shows_though_no_job_needs_it(gateway, text_at, clock):
    poll_everything()
    gateway["is_up"] = False
    for _ in range(2):
        clock.shift(61)
        run_due_polls()

        front = text_at("/")
        assert "not from Prometheus" in front
        assert not any(words in front for words in ALL_IS_WELL)
        assert "Everything that is switched on is working" not in text_at("/status/")


def test_series_that_stop_are_a_fault_everywhere(gateway, cluster, text_at, clock, command, smtp):
    clock.shift(HOUR)
    keep_a_job_running(cluster)
    poll_everything()

    symptom = "has had no data for 10 minutes, although jobs ran"
    assert symptom in text_at("/")
    assert symptom in text_at("/status/")
    assert not any(words in text_at("/") for words in ALL_IS_WELL)
    assert "Not known on alpha" in text_at("/idle/")
    with pytest.raises(CommandError, match="1 fault"):
        command("doctor")

    clock.shift(HOUR + 60)
    keep_a_job_running(cluster)
    poll_everything()
    command("notify")
    assert smtp.subjects == ["alpha: polling Prometheus has failed for over an hour"]


def test_no_series_on_a_cluster_where_nothing_ran_is_no_fault(gateway, text_at, clock):
    clock.move_to(NOW + 3 * DAY)
    poll_everything()
    assert "Unknown Prometheus on alpha" in text_at("/")


def test_a_running_job_without_series_is_not_said_to_be_busy(gateway, cluster, text_at):
    keep_a_job_running(cluster)
    poll_everything()
    front = text_at("/")
    assert "No source is failing" in front
    assert "Not known for 1 job on alpha" in front
    assert "No running job has been idle" not in front
