"""What every part of the benchmark measures with."""

import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from statistics import median

from tests.benchmarks.data import FOLDER
from tests.support.services import Postgres
from tests.support.site import CHECKOUT, Site

# The targets are set against this commit.
RELEASE_1_1 = "39aff79"
_WARM_UP_ROUNDS = 2


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float


def say(text):
    print(text, flush=True)


def cost_of(argv, env):
    """Run a whole process."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    began = time.perf_counter()
    process = subprocess.Popen(list(map(str, argv)), env=env, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, argv
    return Cost(
        seconds=time.perf_counter() - began,
        cpu_seconds=usage.ru_utime + usage.ru_stime,
        peak_megabytes=usage.ru_maxrss / 1024,
    )


def cost_of_ingest(site, path):
    return cost_of(site.argv("ingest", path), site.env)


def seconds_for(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def milliseconds(*works, repeats=7):
    """Return each one's median. They take turns, so that a drift in speed falls on each alike."""
    rounds = [[seconds_for(work) for work in works] for _ in range(_WARM_UP_ROUNDS + repeats)]
    return [1000 * median(times) for times in zip(*rounds[_WARM_UP_ROUNDS:], strict=True)]


def getter(client, url, **options):
    return lambda: client.get(url, **options).raise_for_status()


def release_1_1():
    """Unpack release 1.1's source from the repository's history, and return its folder."""
    folder = FOLDER / RELEASE_1_1
    folder.mkdir(parents=True, exist_ok=True)
    argv = ["git", "archive", RELEASE_1_1, "hpcportal", "jobs", "reports", "templates"]
    archive = subprocess.check_output(argv, cwd=CHECKOUT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def new_site(name, database_url="", source=CHECKOUT):
    shutil.rmtree(FOLDER / name, ignore_errors=True)
    site = Site(FOLDER / name, database_url)
    site.env["PYTHONPATH"] = os.pathsep.join([str(source), str(CHECKOUT)])
    site.run("migrate")
    site.run("cluster", "alpha", "--no-slurm", "--timezone", "UTC")
    site.run("cluster", "alpha", "--price", "0.01", "--currency", "EUR")
    return site


def databases():
    """Yield each database's name, and a function that returns the URL of a new one."""
    yield "SQLite", lambda: ""
    with Postgres() as server:
        yield "PostgreSQL", server.new_database
