"""The server looks after its poll loop, and a command ends quietly when its reader does."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from hpcportal.serving import supervisor
from hpcportal.serving.heartbeat import Heartbeat
from tests.support.data import DATA
from tests.support.services import wait_for
from tests.support.site import Site


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "data")
    # No real Slurm must answer.
    site.env["PATH"] = str(tmp_path)
    return site


def poll_loops_of(server):
    children = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()
    return [int(pid) for pid in children if "poll_loop" in Path(f"/proc/{pid}/cmdline").read_text()]


def test_a_poll_loop_that_is_killed_is_started_again(site):
    with site.serving(stderr=subprocess.DEVNULL):
        (first,) = poll_loops_of(site.server)
        os.kill(first, signal.SIGKILL)

        site.run("cluster", "old", "--log-path", DATA / "pbs/torque.log")

        wait_for(site.runs, "the new loop to poll")
        assert len(poll_loops_of(site.server)) == 1


@pytest.fixture
def heartbeat(monkeypatch):
    """Give this process a poll loop's heartbeat, as a web worker inherits it."""
    heartbeat = Heartbeat.new()
    monkeypatch.setattr(supervisor.poll_loop, "heartbeat", heartbeat)
    yield heartbeat
    os.close(heartbeat.descriptor)


def test_healthz_is_well_while_the_loop_beats(db, client, heartbeat):
    assert client.get("/healthz").status_code == 200


def test_healthz_fails_once_the_loop_has_been_silent_for_a_minute(db, client, heartbeat):
    long_ago = os.fstat(heartbeat.descriptor).st_mtime - 61
    os.utime(heartbeat.descriptor, (long_ago, long_ago))

    answer = client.get("/healthz")

    assert answer.status_code == 503
    assert answer.text == "the poll loop has stopped\n"


@pytest.fixture(scope="module")
def loaded_site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("loaded"))
    site.run("ingest", DATA / "jobstats/sacct.txt", "--timezone", "UTC")
    return site


@pytest.mark.parametrize("call", ["--help", "jobs", "jobs --format json", "report 4101188"])
def test_a_reader_that_stops_causes_no_complaint(loaded_site, call):
    reading_end, writing_end = os.pipe()
    os.close(reading_end)

    with os.fdopen(writing_end) as pipe:
        argv = loaded_site.argv(*call.split())
        done = subprocess.run(argv, env=loaded_site.env, stdout=pipe, stderr=subprocess.PIPE)

    assert done.stderr == b""
    assert done.returncode == 0


def test_the_usage_text_lists_every_command(site):
    checkout = Path(__file__).parents[2]
    modules = checkout.glob("*/management/commands/[a-z]*.py")
    words = site.run("--help").stdout.split()

    assert [module.stem for module in modules if module.stem not in words] == []
