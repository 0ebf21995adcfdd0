"""Keeps a release's databases and its answers, for every later version to be tested on.

At a release, run `python -m tests.support.release`. It opens the latest kept database, and keeps
it under the new version's name. If people fill any new table, first have it store some rows there.
"""

import gzip
import json
import re
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from tests.support.services import Postgres
from tests.support.site import SECRET_KEY, Site

RELEASES = Path(__file__).parents[1] / "data/releases"
PERIOD = "--start 2020-01-01 --end 2026-12-01"
COMMANDS = (
    "jobs",
    "report 4101188 --cluster alpha",
    "priority 44",
    f"usage account-by-user --tres cpu,billing {PERIOD}",
    f"outcomes --cluster old {PERIOD}",
    "cost -q normal -n 4 -m 16GB -t 2:00 --cluster old",
    "statement 2026-03 --by job --cluster alpha",
)
WORDING_KEYS = {
    "notes",
    "verdict",
    "next_time",
    "explanation",
    "action",
    "working",
    "assumptions",
    "advice_remark",
}
# A later version may improve the wording, and the last of these depends on today's date.
UNRECORDED_KEYS = WORDING_KEYS | {"problems", "is_stale"}


@dataclass(frozen=True)
class Release:
    version: str

    @classmethod
    def kept(cls):
        paths = sorted(RELEASES.glob("*.sqlite3.gz"))
        return [cls(path.name.removesuffix(".sqlite3.gz")) for path in paths]

    def __str__(self):
        return self.version

    def file(self, suffix):
        return RELEASES / f"{self.version}.{suffix}"

    def record(self):
        return json.loads(self.file("json").read_text())

    def on_sqlite(self, folder):
        database = gzip.decompress(self.file("sqlite3.gz").read_bytes())
        (folder / "hpcportal.sqlite3").write_bytes(database)
        return Site(folder, SECRET_KEY=SECRET_KEY)

    def on_postgresql(self, folder, postgres):
        url = postgres.new_database()
        dump = gzip.decompress(self.file("sql.gz").read_bytes())
        argv = [postgres.bin / "psql", "--set", "ON_ERROR_STOP=1", url]
        subprocess.run(argv, input=dump, stdout=subprocess.DEVNULL, check=True)
        return Site(folder, url)


def _answers(site):
    answers = {}
    for command in COMMANDS:
        rows = as_rows(site.json(*command.split()))
        answers[command] = [
            {key: value for key, value in row.items() if key not in UNRECORDED_KEYS} for row in rows
        ]
    return answers


def as_rows(answer):
    """Every command prints a list, except `cost`."""
    if isinstance(answer, list):
        return answer
    return [answer]


def _credentials(site):
    token = site.run(*"user ibis --lead genomics --cluster alpha --token".split()).stdout.strip()
    with site.serving():
        session = site.browser("admin", "--admin").cookies["hpcportal_session"]
        listed = site.browser().get("/api/v1/jobs", headers={"Authorization": f"Bearer {token}"})
    with closing(sqlite3.connect(site.folder / "hpcportal.sqlite3")) as database, database:
        database.execute("UPDATE django_session SET expire_date = '2200-01-01 00:00:00'")
    job_ids = [row["job_id"] for row in listed.json()["items"]]
    return {"admin's session": session, "lead's token": token, "lead's job ids": job_ids}


def _as_postgresql_dump(site):
    rows = site.folder / "rows.jsonl"
    site.run("dumpdata", "jobs", "reports", "hpcportal", "sessions", "--format=jsonl", "-o", rows)
    with Postgres() as postgres:
        url = postgres.new_database()
        moved = Site(site.folder, url)
        moved.run("migrate")
        moved.run("flush", "--no-input")
        moved.run("loaddata", rows)
        dump = subprocess.check_output([postgres.bin / "pg_dump", "--no-owner", url])
    # Older versions of psql do not know these two commands.
    return re.sub(rb"(?m)^\\(un)?restrict .*", b"", dump)


def keep(site):
    """Keep the site's database, under the version of the program that runs it."""
    release = Release(site.run("--version").stdout.strip())
    record = _credentials(site) | {"answers": _answers(site)}
    release.file("json").write_text(json.dumps(record))
    copy = site.folder / "copy.sqlite3"
    site.run("backup", copy)
    release.file("sqlite3.gz").write_bytes(gzip.compress(copy.read_bytes()))
    release.file("sql.gz").write_bytes(gzip.compress(_as_postgresql_dump(site)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        upgraded = Release.kept()[-1].on_sqlite(Path(folder))
        keep(upgraded)
