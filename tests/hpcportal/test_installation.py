"""Whole installations, run as a person would run them."""

import os
import re
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from django.db import connection

from hpcportal import datadir
from reports.models import NoteRule
from tests.support.data import DATA
from tests.support.services import free_port, program, wait_for
from tests.support.site import Site

SAMPLE = DATA / "jobstats/sacct.txt"


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "data")
    site.env["PATH"] = str(tmp_path)  # No real Slurm must answer.
    return site


@pytest.fixture(scope="module")
def loaded_site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("loaded"))
    site.run("ingest", "-", "--timezone", "UTC", input=SAMPLE.read_text())
    site.run("user", "wren", "--lead", "genomics", "--token")
    return site


def printed_link(server):
    for line in server.stdout:
        if "/sign-in/link/" in line:
            return line.strip()
    raise AssertionError("no link was printed")


def test_a_first_start_leads_from_the_printed_link_to_polled_jobs(site):
    with site.serving(stdout=subprocess.PIPE, text=True):
        browser = site.browser()
        first_page = site.sign_in(browser, printed_link(site.server))
        assert "There is no cluster here yet" in first_page.text
        assert browser.get("/static/plotly/plotly.min.js").status_code == 200

        site.run("cluster", "old", "--log-path", DATA / "pbs/torque.log")

        wait_for(lambda: "job4.sh" in browser.get("/jobs/").text, "the poll loop")


def is_gone(process_group):
    try:
        os.killpg(process_group, 0)
    except ProcessLookupError:
        return True
    return False


def test_a_stopped_server_leaves_no_process(site):
    with site.serving():
        site.server.terminate()

        assert site.server.wait(30) == 0
        # A worker that was killed counts until the system has collected it.
        wait_for(lambda: is_gone(site.server.pid), "its processes to end", 10)


def test_a_public_site_prints_no_sign_in_link(site):
    site.set(URL="http://hpc.example.org")

    with site.serving(stdout=subprocess.PIPE, text=True):
        pass

    assert "/sign-in/link/" not in site.server.stdout.read()


def test_the_data_directory_is_private(site):
    site.run("check")

    for path in (site.folder, site.folder / "secret_key", site.folder / "hpcportal.sqlite3"):
        assert path.stat().st_mode & 0o077 == 0, path


def test_first_uses_at_once_migrate_once(site):
    commands = [
        subprocess.Popen(site.argv("user", name), env=site.env, stderr=subprocess.DEVNULL)
        for name in ("wren", "ibis", "kite")
    ]

    assert [command.wait() for command in commands] == [0, 0, 0]


@pytest.mark.parametrize(
    ("call", "status", "message"),
    [
        ("nonsense", 2, "there is no command"),
        ("ingest absent.txt", 1, "no such file"),
        ("jobs --cluster beta", 2, "There is: alpha"),
        ("jobs --start yesterday", 2, "is not a date"),
        ("cluster beta --timezone Mars", 2, "is not a time zone"),
        ("cluster alpha --prometheus http://u:p@host", 2, "keep credentials out"),
        ("user a --lead nowhere", 2, "has no account"),
    ],
)
def test_a_mistake_gets_a_message_and_the_right_status(loaded_site, call, status, message):
    assert message in loaded_site.run(*call.split(), status=status).stderr


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("DEBUG", "maybe", "HPCPORTAL_DEBUG must be true or false"),
        ("EMAIL_URL", "mail.example.org", "HPCPORTAL_EMAIL_URL must be an address such as"),
    ],
)
def test_a_wrong_setting_is_named(site, name, value, message):
    site.set(**{name: value})

    assert message in site.run("jobs", status=1).stderr


def schema_and_rules():
    tables = {}
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            columns = connection.introspection.get_table_description(cursor, table)
            constraints = connection.introspection.get_constraints(cursor, table).values()
            tables[table] = {
                "columns": sorted(f"{column.name} {column.null_ok}" for column in columns),
                "indexes": sorted(f"{each['columns']} {each['unique']}" for each in constraints),
            }
    return {"tables": tables, "rules": list(NoteRule.objects.values_list("slug", "condition"))}


def test_a_new_database_equals_one_that_went_through_every_migration(tmp_path):
    created = Site(tmp_path / "created")
    migrated = Site(tmp_path / "migrated")
    migrated.run("migrate")

    assert created.call(schema_and_rules) == migrated.call(schema_and_rules)


def test_a_newer_schema_is_refused(site):
    site.run("user", "a")
    with closing(sqlite3.connect(site.folder / "hpcportal.sqlite3")) as database, database:
        database.execute(
            "INSERT INTO django_migrations (app, name, applied) "
            "VALUES ('jobs', '9999_future', '2030-01-01')"
        )

    assert "made by a newer hpcportal" in site.run("jobs", status=1).stderr


def test_doctor_names_each_fault_and_its_fix_but_no_password(site):
    site.set(REDIS_URL=f"redis://:hunter2@127.0.0.1:{free_port()}")
    site.run("cluster", "a", "--prometheus", f"http://127.0.0.1:{free_port()}")
    site.run("poll", status=1)

    output = site.run("doctor", status=1).stdout

    for fault in ("Redis", "sacct", "sprio", "Prometheus", "Poll of jobs, .* failing for .*"):
        assert re.search(rf"fault +{fault}: .*\n +Fix: ", output), fault
    assert "hunter2" not in output


def test_metrics_need_the_token(db, client, settings):
    settings.METRICS_TOKEN = "t0ken"

    assert client.get("/metrics", headers={"Authorization": "Bearer wrong"}).status_code == 401


def test_prometheus_accepts_the_metrics(client, settings, command):
    settings.METRICS_TOKEN = "t0ken"
    command("cluster", "a", "--no-slurm")
    command("poll")

    text = client.get("/metrics", headers={"Authorization": "Bearer t0ken"}).text

    assert 'hpcportal_poll_failures{cluster="a",source="upkeep"} 0' in text
    subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, check=True)


def test_check_deploy_is_clean(site):
    site.set(URL="https://hpc.example.org/portal")

    assert "no issues" in site.run("check", "--deploy", "--fail-level", "WARNING").stdout


@pytest.mark.parametrize(
    ("folder", "is_on_network"),
    [("/home/wren/data", True), ("/home/local/data", False), ("/homework", False)],
)
def test_a_network_filesystem_is_recognised(tmp_path, folder, is_on_network):
    mounts = tmp_path / "mounts"
    mounts.write_text(
        "/dev/a / ext4 rw 0 0\nfiler:/h /home nfs4 rw 0 0\n/dev/b /home/local xfs rw 0 0\n"
    )

    assert datadir.is_on_network(Path(folder), mounts) == is_on_network


# The rest follow the steps of docs/deployment.md.


def answers(site):
    return [
        site.json("jobs"),
        site.json("usage", "account-by-user"),
        site.json("report", "4101188"),
    ]


@pytest.fixture(scope="module")
def moved_site(loaded_site, tmp_path_factory, postgres):
    folder = tmp_path_factory.mktemp("moved")
    dump = folder / "portal.jsonl.gz"
    loaded_site.run("dumpdata", "jobs", "reports", "hpcportal", "--format=jsonl", "--output", dump)
    moved = Site(folder, postgres.new_database())
    moved.run("migrate")
    moved.run("flush", "--no-input")
    moved.run("loaddata", dump)
    return moved


def test_a_backup_of_sqlite_restores(loaded_site, tmp_path):
    loaded_site.run("backup", tmp_path / "hpcportal.sqlite3")

    assert answers(Site(tmp_path)) == answers(loaded_site)


def test_postgresql_is_migrated_only_on_request(tmp_path, postgres):
    site = Site(tmp_path, postgres.new_database())

    assert "Run `hpcportal migrate`" in site.run("jobs", status=1).stderr


def test_the_move_to_postgresql_keeps_the_answers(loaded_site, moved_site):
    assert answers(moved_site) == answers(loaded_site)


def test_a_backup_of_postgresql_restores_and_takes_new_jobs(moved_site, tmp_path, postgres):
    dump = tmp_path / "dump"
    old_url = moved_site.env["HPCPORTAL_DATABASE_URL"]
    new_url = postgres.new_database()
    subprocess.run([postgres.bin / "pg_dump", "-Fc", "-f", dump, old_url], check=True)
    subprocess.run([postgres.bin / "pg_restore", "-d", new_url, dump], check=True)
    restored = Site(tmp_path, new_url)

    assert restored.json("jobs") == moved_site.json("jobs")
    assert restored.run("ingest", DATA / "cases/requeued-job.sacct").stdout.startswith("2 new")


def test_the_demo_makes_its_sample_site_apart_even_in_the_first_hour_of_a_year(site):
    site.set_clock(datetime(2027, 1, 1, 0, 5, tzinfo=UTC).timestamp())
    with site.serving("demo"):
        assert "a researcher" in site.browser().get("/").text
    assert not (site.folder / "hpcportal.sqlite3").exists()
    runs = Site(site.folder / "demo").json("jobs", "--user", "wren")
    assert runs
