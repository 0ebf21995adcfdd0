"""Whole installations, run as a person would run them."""

import gzip
import json
import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from hpcportal import datadir
from tests.support.data import DATA
from tests.support.services import free_port, program, wait_for
from tests.support.site import Site

SAMPLE = DATA / "jobstats/sacct.txt"


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "data")
    site.env["PATH"] = str(tmp_path)  # so that no real Slurm answers
    return site


def test_first_start_then_polling_then_a_clean_stop(site, tmp_path):
    with site.serving(stdout=subprocess.PIPE, text=True):
        link = re.search(
            r"http\S+/sign-in/link/\w+", "".join(site.server.stdout.readline() for _ in range(3))
        )[0]
        client = site.browser()
        assert "There is no cluster here yet" in client.get(link).text
        assert client.get("/static/plotly/plotly.min.js").status_code == 200
        site.run("cluster", "old", "--log-path", DATA / "pbs/torque.log")
        wait_for(lambda: "job4.sh" in client.get("/jobs/").text, "the poll loop")
        site.server.terminate()
        assert site.server.wait(30) == 0
        with pytest.raises(ProcessLookupError):
            os.killpg(site.server.pid, 0)
    private = [site.folder, site.folder / "secret_key", site.folder / "hpcportal.sqlite3"]
    assert [path.stat().st_mode & 0o077 for path in private] == [0, 0, 0]


def test_first_uses_at_once_migrate_once(site):
    commands = [
        subprocess.Popen(site.argv("user", f"u{n}"), env=site.env, stderr=subprocess.DEVNULL)
        for n in range(3)
    ]
    assert [command.wait() for command in commands] == [0, 0, 0]


def test_mistakes_get_a_message_and_the_right_status(site):
    assert "16 new" in site.run("ingest", "-", input=SAMPLE.read_text()).stdout
    for arguments, status, message in [
        (["nonsense"], 2, "there is no command"),
        (["ingest", "absent.txt"], 1, "no such file"),
        (["jobs", "--cluster", "beta"], 2, "There is: alpha"),
        (["jobs", "--start", "yesterday"], 2, "is not a date"),
        (["cluster", "beta", "--timezone", "Mars"], 2, "is not a time zone"),
        (["cluster", "alpha", "--prometheus", "http://u:p@host"], 2, "keep credentials out"),
        (["user", "a", "--lead", "nowhere"], 2, "has no account"),
    ]:
        assert message in site.run(*arguments, status=status).stderr
    site.set(DEBUG="maybe")
    assert "HPCPORTAL_DEBUG must be true or false" in site.run("jobs", status=1).stderr


def test_a_newer_schema_is_refused(site):
    site.run("user", "a")
    with closing(sqlite3.connect(site.folder / "hpcportal.sqlite3")) as database, database:
        database.execute(
            "INSERT INTO django_migrations (app, name, applied) VALUES ('jobs', '9999_future', '2030-01-01')"
        )
    assert "made by a newer hpcportal" in site.run("jobs", status=1).stderr


def test_doctor_names_each_fault_and_its_fix(site):
    site.set(REDIS_URL=f"redis://:hunter2@127.0.0.1:{free_port()}")
    site.run("cluster", "a", "--prometheus", f"http://127.0.0.1:{free_port()}")
    site.run("poll", status=1)
    output = site.run("doctor", status=1).stdout
    for fault in ("Redis", "sacct", "sprio", "Prometheus", "Poll of jobs"):
        assert re.search(rf"fault +{fault}: .*\n +Fix: ", output), fault
    assert "hunter2" not in output


def test_metrics_need_the_token(db, client, settings, command):
    settings.METRICS_TOKEN = "t0ken"
    command("cluster", "a", "--no-slurm")
    command("poll")
    assert client.get("/metrics", headers={"Authorization": "Bearer wrong"}).status_code == 401
    text = client.get("/metrics", headers={"Authorization": "Bearer t0ken"}).text
    assert 'hpcportal_poll_failures{cluster="a",source="upkeep"} 0' in text
    subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, check=True)


def test_check_deploy_is_clean(site):
    site.set(URL="https://hpc.example.org/portal")
    assert "no issues" in site.run("check", "--deploy", "--fail-level", "WARNING").stdout


def test_a_network_filesystem_is_recognised(tmp_path):
    (tmp_path / "mounts").write_text(
        "/dev/a / ext4 rw 0 0\nfiler:/h /home nfs4 rw 0 0\n/dev/b /home/local xfs rw 0 0\n"
    )
    places = ("/home/wren/data", "/home/local/data", "/homework")
    assert [datadir.is_on_network(Path(place), tmp_path / "mounts") for place in places] == [
        True,
        False,
        False,
    ]


def answers(site):
    return [
        site.json("jobs"),
        site.json("usage", "account-by-user"),
        site.json("report", "4101188"),
    ]


def test_backup_restore_and_the_move_to_postgresql(site, tmp_path, postgres):
    """These are the steps of docs/deployment.md."""
    site.run("ingest", SAMPLE, "--timezone", "UTC")
    site.run("user", "wren", "--lead", "genomics", "--token")
    expected, restored = answers(site), Site(tmp_path / "restored")
    restored.folder.mkdir()
    site.run("backup", restored.folder / "hpcportal.sqlite3")
    assert answers(restored) == expected

    site.run(
        "dumpdata",
        "jobs",
        "reports",
        "hpcportal",
        "--output",
        tmp_path / "portal.jsonl.gz",
        "--format",
        "jsonl",
    )
    moved = Site(tmp_path / "moved", postgres.new_database())
    assert "Run `hpcportal migrate`" in moved.run("jobs", status=1).stderr
    for arguments in (
        ["migrate"],
        ["flush", "--no-input"],
        ["loaddata", tmp_path / "portal.jsonl.gz"],
    ):
        moved.run(*arguments)
    assert answers(moved) == expected

    url = postgres.new_database()
    subprocess.run(
        [
            postgres.bin / "pg_dump",
            "-Fc",
            "-f",
            tmp_path / "dump",
            moved.env["HPCPORTAL_DATABASE_URL"],
        ],
        check=True,
    )
    subprocess.run([postgres.bin / "pg_restore", "-d", url, tmp_path / "dump"], check=True)
    again = Site(tmp_path / "again", url)
    assert answers(again) == expected
    assert again.run("ingest", DATA / "cases/requeued-job.sacct").stdout.startswith("2 new")


@pytest.mark.parametrize(
    "release", sorted((DATA / "releases").glob("*.sqlite3.gz")), ids=lambda path: path.name
)
def test_a_released_database_opens_whole(site, release):
    """Every value that the release stored is still there, and its answers still hold."""
    site.folder.mkdir()
    old, new = site.folder / "old.sqlite3", site.folder / "hpcportal.sqlite3"
    old.write_bytes(gzip.decompress(release.read_bytes()))
    shutil.copy(old, new)
    for command, rows in json.loads(
        release.with_name(release.name.replace(".sqlite3.gz", ".json")).read_text()
    ).items():
        now = site.json(*command.split())
        assert [
            {key: ours[key] for key in row} for row, ours in zip(rows, now, strict=True)
        ] == rows
    with closing(sqlite3.connect(old)) as before, closing(sqlite3.connect(new)) as after:
        tables = [
            name
            for (name,) in before.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        ]
        for table in (
            name for name in tables if name.startswith(("jobs_", "reports_", "hpcportal_"))
        ):
            columns = ", ".join(
                f'"{row[1]}"' for row in before.execute(f"PRAGMA table_info({table})")
            )
            assert set(before.execute(f"SELECT {columns} FROM {table}")) <= set(
                after.execute(f"SELECT {columns} FROM {table}")
            )


@pytest.mark.parametrize(("url", "links"), [("", 1), ("http://hpc.example.org", 0)])
def test_only_a_private_site_prints_a_sign_in_link(tmp_path, url, links):
    with Site(tmp_path, URL=url).serving(stdout=subprocess.PIPE, text=True) as site:
        pass
    assert site.server.stdout.read().count("/sign-in/link/") == links
