"""How quickly files load, and whether that grows no faster than the work."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean

from tests.benchmarks import data
from tests.benchmarks.data import FOLDER, file_of
from tests.benchmarks.measuring import Cost, cost_of, cost_of_ingest, new_site, say
from tests.support.services import Postgres
from tests.support.site import BIN

JOBS = 100_000


def ingest():
    peers_file = file_of(data.history, JOBS, delimiter=",")
    (FOLDER / "peer.db").unlink(missing_ok=True)
    argv = [BIN / "slurm2sql", FOLDER / "peer.db", "--csv-input", peers_file]
    peer, ours = _beside_our_load(lambda: cost_of(argv, os.environ | {"TZ": "UTC"}))
    say(
        f"SQLite: {JOBS / ours.cpu_seconds:,.0f} jobs per CPU-second in "
        f"{ours.peak_megabytes:.0f} MB: {peer.cpu_seconds / ours.cpu_seconds:.1f}x slurm2sql's rate"
    )

    with Postgres() as server:
        site = new_site("postgresql", server.new_database())
        idle_seconds = _server_cpu_seconds(server)
        client, ours = _beside_our_load(lambda: cost_of_ingest(site, file_of(data.history, JOBS)))
        seconds = client.cpu_seconds + _server_cpu_seconds(server) - idle_seconds
    say(f"PostgreSQL, with its server: {ours.cpu_seconds / seconds:.2f} of SQLite's rate")


def growth():
    """A tenth of the work cannot take less than a tenth of the time, so 1x is linear."""
    sizes = {data.history: 100_000, data.pipeline: 10_000, data.cron: 2000}
    for shape, jobs in sizes.items():
        few = cost_of_ingest(new_site("few"), file_of(shape, jobs))
        many = cost_of_ingest(new_site("many"), file_of(shape, 10 * jobs))
        say(
            f"{shape.__name__}, {10 * jobs:,} against {jobs:,}: "
            f"{many.cpu_seconds / few.cpu_seconds / 10:.2f}x the time per job; "
            f"{many.peak_megabytes:.0f} MB against {few.peak_megabytes:.0f} MB"
        )

    with_runaways = new_site("many")
    with_runaways.run("ingest", file_of(data.runaway, 1000))
    slowed = cost_of_ingest(with_runaways, file_of(data.month, 10_000))
    plain = cost_of_ingest(new_site("few"), file_of(data.month, 10_000))
    say(f"A load beside 1,000 runaway jobs: {slowed.cpu_seconds / plain.cpu_seconds:.2f}x")


def _beside_our_load(work):
    """Load a file over and over while `work` runs, so that a drift in speed falls on both."""
    path = file_of(data.history, JOBS)
    loads = []
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(work)
        while not other.done():
            loads.append(cost_of_ingest(new_site("ours"), path))
    ours = Cost(
        cpu_seconds=mean(load.cpu_seconds for load in loads),
        peak_megabytes=max(load.peak_megabytes for load in loads),
    )
    return other.result(), ours


def _server_cpu_seconds(server):
    """Count the server's processes, both running and ended."""
    pid = (server.folder / "data/postmaster.pid").read_text().split()[0]
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    ticks = 0
    for process in [pid, *children]:
        after_name = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
        # These are the user and system ticks of the process and of its ended children.
        ticks += sum(map(int, after_name[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")
