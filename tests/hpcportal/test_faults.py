"""After each fault, jobs and rollups equal those of an undisturbed run."""

import hashlib
import os
import resource
import signal
import subprocess
from contextlib import ExitStack

import psycopg
import pytest

from jobs.models import Job
from jobs.storing import derived
from tests.support.services import Postgres, free_port, redis_server, running, wait_for
from tests.support.site import Site
from tests.support.stand_ins import StandIns

RUNS = 20_000
# A file is dated by when it was written, and a followed log is not.
NOT_COMPARED = ("id", "cluster", "exported_at")
WRITES_UNDER_WAY = (
    "SELECT count(*) FROM pg_stat_activity "
    "WHERE datname = current_database() AND backend_xid IS NOT NULL"
)


def fingerprint():
    """Return a digest of each table of runs and sums. It is called inside an installation."""
    digests = {}
    for model in (Job, *derived.TABLES):
        columns = [field.name for field in model._meta.fields if field.name not in NOT_COMPARED]
        rows = sorted(map(repr, model.objects.values_list(*columns)))
        digests[model.__name__] = hashlib.sha256("".join(rows).encode()).hexdigest()
    return digests


def pbs_record(number):
    start = 1735689600 + number * 60
    seconds = number % 977 * 200
    return (
        f"01/01/2025 00:00:00;E;{number}.s;user=u{number % 7} queue=q ctime={start} "
        f"start={start} end={start + seconds} exec_host=n/0*4 Exit_status=0 "
        f"resources_used.cput={seconds} resources_used.walltime={seconds}\n"
    )


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """A PBS log long enough to take several batches."""
    path = tmp_path_factory.mktemp("log") / "20250101"
    path.write_text("".join(map(pbs_record, range(RUNS))))
    return path


@pytest.fixture(scope="module")
def undisturbed(log, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("calm"))
    site.run("ingest", log, "--timezone", "UTC")
    return site.call(fingerprint)


def following(log, folder, database_url="", **settings):
    site = Site(folder, database_url, **settings)
    site.run("migrate")
    site.run("cluster", "old", "--timezone", "UTC", "--log-path", log, "--interval", "log=1")
    return site


def ask(site, query):
    with psycopg.connect(site.env["HPCPORTAL_DATABASE_URL"]) as connection:
        return connection.execute(query).fetchone()[0]


def runs_stored(site):
    return ask(site, "SELECT count(*) FROM jobs_job")


def wait_until_mid_write(site):
    wait_for(lambda: runs_stored(site), "the first batch")
    wait_for(lambda: ask(site, WRITES_UNDER_WAY), "a write", pause=0.005)
    assert runs_stored(site) < RUNS


def wait_until_loaded(site):
    wait_for(lambda: runs_stored(site) == RUNS, "every run", 180)


def test_an_ingest_that_is_killed(log, undisturbed, tmp_path):
    site = following(log, tmp_path)
    journal = site.folder / "hpcportal.sqlite3-wal"

    def is_writing():
        return journal.exists() and journal.stat().st_size > 2**19

    with running(*site.argv("ingest", log), env=site.env) as ingest:
        wait_for(is_writing, "a write", pause=0.002)
        ingest.kill()
    assert site.call(fingerprint) != undisturbed

    site.run("ingest", log)

    assert site.call(fingerprint) == undisturbed


def limit_files_to_4_mib():
    """This needs no root. The live tests fill a real filesystem."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, 2**22))


def test_a_disk_that_takes_no_more(log, undisturbed, tmp_path):
    site = following(log, tmp_path)
    failed = site.run("ingest", log, status=1, preexec_fn=limit_files_to_4_mib)
    assert "the database failed" in failed.stderr

    site.run("ingest", log)

    assert site.call(fingerprint) == undisturbed


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_two_pollers_and_an_ingest_at_once(log, undisturbed, tmp_path, request, database):
    database_url = ""
    if database == "postgresql":
        database_url = request.getfixturevalue("postgres").new_database()
    site = following(log, tmp_path, database_url)

    commands = [
        subprocess.Popen(site.argv(*call), env=site.env, stdout=subprocess.DEVNULL)
        for call in (["poll"], ["poll"], ["ingest", log])
    ]

    assert [command.wait() for command in commands] == [0, 0, 0]
    assert site.call(fingerprint) == undisturbed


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
                assert runs_stored(site) < RUNS
                site.run("cluster", "old", "--on", "log")
                redis.enter_context(redis_server(port))
                wait_until_loaded(site)
    assert site.call(fingerprint) == undisturbed


def test_the_status_page_outlives_a_restart_of_redis(log, tmp_path):
    port = free_port()
    site = Site(tmp_path, REDIS_URL=f"redis://127.0.0.1:{port}", WEB_WORKERS=1)
    site.run("cluster", "old", "--log-path", log)
    with site.serving():
        client = site.browser("admin", "--admin")
        for _ in range(2):
            with redis_server(port):
                assert "No worker answers" in client.get("/status/").text
        assert "HPCPORTAL_REDIS_URL" in client.get("/status/").text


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
            page = client.get("/")
            assert (page.status_code, page.headers["Retry-After"]) == (503, "30")
            assert "database is not answering" in page.text
            answer = client.get("/api/v1/jobs", headers={"Authorization": "Bearer any"})
            assert answer.status_code == 503
            assert "database is not answering" in answer.json()["detail"]
            server.start()
            # Each of the server's threads has a broken connection of its own to replace.
            for _ in range(10):
                assert client.get("/jobs/").status_code == 200
            wait_until_loaded(site)
        assert site.call(fingerprint) == undisturbed


def test_a_hung_cluster_delays_no_other_and_its_polls_do_not_pile_up(log, tmp_path):
    stand_ins = StandIns(tmp_path)
    release = tmp_path / "release"
    for program in ("scontrol", "sacct", "squeue", "sacctmgr", "sshare"):
        stand_ins.add(program, f"while [ ! -e {release} ]; do sleep 0.2; done")
    site = Site(tmp_path / "data")
    site.env["PATH"] = stand_ins.path
    site.run("cluster", "hung", "--interval=partitions=1", "--interval=jobs=1", "--off=diagnosis")
    try:
        with site.serving():
            wait_for(stand_ins.calls, "the hang")
            site.run("cluster", "old", "--log-path", log)
            client = site.browser("admin", "--admin")

            wait_for(lambda: client.get(f"/jobs/old/{RUNS - 1}/").is_success, "the other cluster")

            assert stand_ins.calls() == ["scontrol show config"]
    finally:
        release.touch()
