"""After each fault, jobs and rollups equal those of an undisturbed run."""

import os
import resource
import signal
import subprocess
from contextlib import ExitStack

import psycopg
import pytest

from tests.support.services import Postgres, free_port, redis_server, running, wait_for
from tests.support.site import Site

RUNS = 20_000
FINGERPRINT = """
import hashlib, json
from jobs.models import *
def digest(model):
    rows = model.objects.values_list(*(f.name for f in model._meta.fields if f.name not in ("id", "cluster")))
    return [rows.count(), hashlib.sha256(repr(sorted(map(repr, rows))).encode()).hexdigest()]
print(json.dumps([digest(model) for model in (Job, DailyUsage, MonthlyUsage, DailyRuns)]))
"""


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """A PBS log long enough to take several batches."""
    path = tmp_path_factory.mktemp("log") / "20250101"
    with path.open("w") as file:
        for n in range(RUNS):
            start, seconds = 1735689600 + n * 60, n % 977 * 200
            file.write(
                f"01/01/2025 00:00:00;E;{n}.s;user=u{n % 7} queue=q ctime={start} start={start} end={start + seconds} "
                f"exec_host=n/0*4 Exit_status=0 resources_used.cput={seconds} resources_used.walltime={seconds}\n"
            )
    return path


@pytest.fixture(scope="module")
def undisturbed(log, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("calm"))
    site.run("ingest", log, "--timezone", "UTC")
    return site.python(FINGERPRINT)


def following(log, folder, database_url="", **settings):
    site = Site(folder, database_url, **settings)
    site.run("migrate")
    site.run("cluster", "old", "--timezone", "UTC", "--log-path", log, "--interval", "log=1")
    return site


def ask(site, query):
    with psycopg.connect(site.env["HPCPORTAL_DATABASE_URL"]) as connection:
        return connection.execute(query).fetchone()[0]


def wait_until_mid_write(site):
    busy = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND backend_xid IS NOT NULL"
    wait_for(lambda: ask(site, "SELECT count(*) FROM jobs_job"), "the first batch")
    wait_for(lambda: ask(site, busy), "a write", pause=0.005)
    assert ask(site, "SELECT count(*) FROM jobs_job") < RUNS


def wait_until_loaded(site):
    wait_for(lambda: ask(site, "SELECT count(*) FROM jobs_job") == RUNS, "every run", 180)


def test_an_ingest_that_is_killed(log, undisturbed, tmp_path):
    site = following(log, tmp_path)
    journal = site.folder / "hpcportal.sqlite3-wal"
    with running(*site.argv("ingest", log), env=site.env) as ingest:
        wait_for(
            lambda: journal.exists() and journal.stat().st_size > 2**19, "a write", pause=0.002
        )
        ingest.kill()
    assert site.python(FINGERPRINT)[0][0] < RUNS
    site.run("ingest", log)
    assert site.python(FINGERPRINT) == undisturbed


def test_a_disk_that_takes_no_more(log, undisturbed, tmp_path):
    """A limit on file size needs no root. The live tests fill a real filesystem."""
    site = following(log, tmp_path)
    done = site.run(
        "ingest",
        log,
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, 2**22)),
    )
    assert "the database failed" in done.stderr
    site.run("ingest", log)
    assert site.python(FINGERPRINT) == undisturbed


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_two_pollers_and_an_ingest_at_once(log, undisturbed, tmp_path, request, database):
    site = following(
        log,
        tmp_path,
        request.getfixturevalue("postgres").new_database() if database == "postgresql" else "",
    )
    commands = [
        subprocess.Popen(site.argv(*a), env=site.env, stdout=subprocess.DEVNULL)
        for a in (["poll"], ["poll"], ["ingest", log])
    ]
    assert [command.wait() for command in commands] == [0, 0, 0]
    assert site.python(FINGERPRINT) == undisturbed


def test_a_killed_worker_and_a_restarted_redis(log, undisturbed, tmp_path, postgres):
    port = free_port()
    site = following(log, tmp_path, postgres.new_database(), REDIS_URL=f"redis://127.0.0.1:{port}")
    with site.serving(), ExitStack() as redis:
        client = site.browser("admin", "--admin")
        redis.enter_context(redis_server(port))
        with site.celery("beat"):
            with site.celery("worker") as worker:
                wait_until_mid_write(site)
                os.killpg(worker.pid, signal.SIGKILL)
            assert "No worker answers" in client.get("/status/").text
            # However slowly the new worker starts, work must be left for after Redis is back.
            site.run("cluster", "old", "--off", "log")
            with site.celery("worker"):
                wait_for(
                    lambda: "A worker answers" in client.get("/status/").text, "the new worker"
                )
                redis.close()
                assert client.get("/jobs/").status_code == 200
                assert ask(site, "SELECT count(*) FROM jobs_job") < RUNS
                site.run("cluster", "old", "--on", "log")
                redis.enter_context(redis_server(port))
                wait_until_loaded(site)
    assert site.python(FINGERPRINT) == undisturbed


def test_a_restarted_postgresql(log, undisturbed, tmp_path):
    with Postgres() as server:
        site = following(log, tmp_path, server.new_database())
        site.run("cluster", "old", "--off", "log")
        with site.serving(stderr=subprocess.DEVNULL):
            client = site.browser("admin", "--admin")
            site.run("cluster", "old", "--on", "log")
            wait_until_mid_write(site)
            server.stop()
            assert site.browser().get("/healthz").status_code == 503
            assert "Something went wrong" in client.get("/").text
            server.start()
            assert [client.get("/jobs/").status_code for _ in range(10)] == [200] * 10
            wait_until_loaded(site)
        assert site.python(FINGERPRINT) == undisturbed


def test_a_hung_cluster_delays_no_other_and_its_polls_do_not_pile_up(log, tmp_path):
    for name in ("scontrol", "sacct", "squeue", "sacctmgr", "sshare"):
        (tmp_path / name).write_text(
            f"#!/bin/sh\necho $$ >> {tmp_path}/calls\nwhile [ ! -e {tmp_path}/done ]; do sleep 0.2; done\n"
        )
        (tmp_path / name).chmod(0o755)
    site = Site(tmp_path / "data")
    site.env["PATH"] = f"{tmp_path}:{site.env['PATH']}"
    site.run(
        "cluster",
        "hung",
        "--interval",
        "partitions=1",
        "--interval",
        "jobs=1",
        "--off",
        "diagnosis",
    )
    try:
        with site.serving():
            wait_for((tmp_path / "calls").exists, "the hang")
            site.run("cluster", "old", "--log-path", log)
            client = site.browser("admin", "--admin")
            wait_for(lambda: client.get(f"/jobs/old/{RUNS - 1}/").is_success, "the other cluster")
            assert len((tmp_path / "calls").read_text().split()) == 1
    finally:
        (tmp_path / "done").touch()
