"""How quickly files load, and whether that grows no faster than the work."""

import os

from tests.benchmarks import data
from tests.benchmarks.data import FOLDER, file_of
from tests.benchmarks.measuring import (
    cost_of,
    cost_of_ingest,
    databases,
    new_site,
    release_1_1,
    say,
)
from tests.support.services import Postgres
from tests.support.site import BIN

JOBS = 100_000
ROUNDS = 3


def ingest():
    """They take turns, as a large file is read on one core while it is stored on another."""
    path = file_of(data.history, JOBS)
    on_sqlite = []
    on_postgresql = []
    of_peer = []
    of_release = []
    with Postgres() as server:
        for _ in range(ROUNDS):
            on_sqlite.append(cost_of_ingest(new_site("ours"), path))
            of_peer.append(_cost_of_slurm2sql())
            of_release.append(cost_of_ingest(new_site("before", source=release_1_1()), path))
            site = new_site("postgresql", server.new_database())
            on_postgresql.append(cost_of_ingest(site, path))

    ours = _middle(on_sqlite)
    peer = _middle(of_peer)
    say(
        f"SQLite: {ours.seconds:.1f} s, {peer.seconds / ours.seconds:.1f}x as fast as slurm2sql; "
        f"{peer.cpu_seconds / ours.cpu_seconds:.1f}x by CPU time; "
        f"{ours.peak_megabytes:.0f} MB in the larger process"
    )
    say(f"{ours.cpu_seconds / _middle(of_release).cpu_seconds:.2f}x release 1.1's CPU time")
    say(f"PostgreSQL: {ours.seconds / _middle(on_postgresql).seconds:.2f} of SQLite's rate")


def _cost_of_slurm2sql():
    database = FOLDER / "peer.db"
    database.unlink(missing_ok=True)
    argv = [BIN / "slurm2sql", database, "--csv-input", file_of(data.history, JOBS, ",")]
    return cost_of(argv, os.environ | {"TZ": "UTC"})


def _middle(costs):
    by_time = sorted(costs, key=lambda cost: cost.seconds)
    return by_time[len(by_time) // 2]


def growth():
    for database, new_url in databases():
        say(f"-- {database}")
        _ten_times_the_jobs(new_url)
        _beside_runaways(new_url)


def _ten_times_the_jobs(new_url):
    """Starting the process takes as long for few jobs as for many, so 1x or less is linear."""
    sizes = {data.history: 100_000, data.pipeline: 10_000, data.cron: 2000}
    for shape, jobs in sizes.items():
        few = cost_of_ingest(new_site("few", new_url()), file_of(shape, jobs))
        many = cost_of_ingest(new_site("many", new_url()), file_of(shape, 10 * jobs))
        say(
            f"{shape.__name__}, {10 * jobs:,} against {jobs:,}: "
            f"{many.seconds / few.seconds / 10:.2f}x the time per job; "
            f"{many.peak_megabytes:.0f} MB against {few.peak_megabytes:.0f} MB"
        )


def _beside_runaways(new_url):
    with_runaways = new_site("many", new_url())
    with_runaways.run("ingest", file_of(data.runaway, 1000))
    slowed = cost_of_ingest(with_runaways, file_of(data.month, 10_000))
    plain = cost_of_ingest(new_site("few", new_url()), file_of(data.month, 10_000))
    say(f"A load beside 1,000 runaway jobs: {slowed.seconds / plain.seconds:.2f}x")
