"""The outbox's faults, with real processes and on both databases."""

import subprocess

import pytest

from tests.reports.mail.drafts import queue_for_each
from tests.support.mail import MailServer
from tests.support.services import running, wait_for
from tests.support.site import Site

NAMES = [f"user{number:02}" for number in range(20)]
ADDRESSES = [f"{name}@example.org" for name in NAMES]


@pytest.fixture
def server():
    with MailServer() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def site(request, tmp_path, server):
    if request.param == "postgresql":
        site = Site(tmp_path, request.getfixturevalue("postgres").new_database())
        site.run("migrate")
    else:
        site = Site(tmp_path)
        site.run("notify")
    site.set(EMAIL_URL=server.url, EMAIL_DOMAIN="example.org")
    site.call(queue_for_each, NAMES)
    return site


def notifying(site):
    return running(*site.argv("notify"), env=site.env, stdout=subprocess.DEVNULL)


def test_two_workers_at_once_repeat_nothing(site, server):
    server.stalls_after = 0
    with notifying(site) as first, notifying(site) as second:
        wait_for(lambda: server.connections == 2, "both workers")
        server.stalls_after = None
        assert first.wait() == 0
        assert second.wait() == 0

    assert sorted(server.addresses) == ADDRESSES


def test_a_killed_process_loses_nothing_and_repeats_nothing(site, server):
    server.stalls_after = 5
    with notifying(site) as worker:
        wait_for(lambda: server.is_stalled, "the sixth mail")
        worker.kill()
    server.stalls_after = None

    site.run("notify")

    assert server.addresses == ADDRESSES


def test_a_server_that_dies_midway_loses_nothing_and_repeats_nothing(site, server):
    server.stalls_after = 5
    with notifying(site) as worker:
        wait_for(lambda: server.is_stalled, "the sixth mail")
        server.stop()
        assert worker.wait() == 1
    server.stalls_after = None
    server.start()

    site.run("notify")

    assert sorted(server.addresses) == ADDRESSES
