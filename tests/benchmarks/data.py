"""Sample accounting files that end today. They are kept, as the largest take minutes to write."""

import csv
import hashlib
import os
import tempfile
import time
from pathlib import Path
from random import Random

from tests.lab import make_sacct

_ROOT = os.environ.get("BENCH_DIR") or Path(tempfile.gettempdir()) / "hpcportal-bench"
FOLDER = Path(_ROOT) / time.strftime("%F")
DAY = 86400
NOW = int(time.time())
HEAVY_USER = "heavy"
HEAVY_ACCOUNT = "lab"
WAITING_ARRAY = 9_000_000
CRON_JOB = "42"

_FIRST_ID = 5_000_000
_TRES = "billing=4,cpu=4,mem=16G,node=1"
_HEAVY_JOB = make_sacct.BLANK | {
    "Cluster": "alpha",
    "JobName": "sweep",
    "User": HEAVY_USER,
    "Account": HEAVY_ACCOUNT,
    "Partition": "batch",
    "QOS": "normal",
    "Timelimit": "04:00:00",
    "NNodes": "1",
    "NCPUS": "4",
    "ReqCPUS": "4",
    "ReqMem": "16G",
    "ReqTRES": _TRES,
    "Priority": "1000",
    "WorkDir": "/scratch/heavy/sweep",
}
# Nodes, cores, GPUs, MiB and seconds, as `make_sacct.job_rows` takes them.
_HEAVY_REQUEST = (1, 4, 0, 16384, 14400)


def file_of(shape, jobs, delimiter="|"):
    suffix = "psv" if delimiter == "|" else "csv"
    path = FOLDER / f"{shape.__name__}-{jobs}.{suffix}"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        with unfinished.open("w") as file:
            writer = csv.DictWriter(
                file, make_sacct.FIELDS, delimiter=delimiter, lineterminator="\n"
            )
            writer.writeheader()
            writer.writerows(shape(jobs))
        unfinished.rename(path)
    return path


def history(jobs):
    """About 1,830 jobs a day, so that more jobs are a longer history."""
    seconds_per_job = make_sacct.SECONDS_PER_JOB
    return make_sacct.generate(jobs, 1, NOW - jobs * seconds_per_job, seconds_per_job)


def month(jobs):
    """One month of 5,000 people in 800 accounts."""
    seconds_per_job = 27 * DAY / jobs
    return make_sacct.generate(jobs, 1, NOW - 29 * DAY, seconds_per_job, users=5000, accounts=800)


def year(jobs):
    """One year of 5,000 people in 800 accounts."""
    seconds_per_job = 360 * DAY / jobs
    return make_sacct.generate(jobs, 1, NOW - 363 * DAY, seconds_per_job, users=5000, accounts=800)


def big_sites_week(jobs):
    return make_sacct.generate(jobs, 1, NOW - 7 * DAY, 7 * DAY / jobs)


def array(tasks):
    random = Random(1)
    for task in range(tasks):
        raw_id = _FIRST_ID + (task + 1) % tasks
        yield from make_sacct.job_rows(
            random, _HEAVY_JOB, _HEAVY_REQUEST, 1, NOW - 20 * DAY, f"{_FIRST_ID}_{task}", raw_id
        )


def pipeline(tasks):
    """One Nextflow run of 26 processes."""
    random = Random(1)
    for task in range(tasks):
        sample, process = divmod(task, 26)
        digest = hashlib.sha256(str(task).encode()).hexdigest()
        job = _HEAVY_JOB | {
            "JobName": f"nf-RNASEQ_STEP{chr(ord('A') + process)}_(s{sample})",
            "WorkDir": f"/scratch/heavy/work/{digest[:2]}/{digest[2:32]}",
        }
        submit = NOW - 20 * DAY + task * 15 * DAY // tasks
        job_id = _FIRST_ID + task
        yield from make_sacct.job_rows(random, job, _HEAVY_REQUEST, 1, submit, str(job_id), job_id)


def cron(runs):
    """Many runs of one id, as scrontab makes."""
    for run in range(runs):
        start = NOW - 28 * DAY + run * 120
        yield _HEAVY_JOB | {
            "JobID": CRON_JOB,
            "JobIDRaw": CRON_JOB,
            "State": "COMPLETED",
            "ExitCode": "0:0",
            "AllocTRES": _TRES,
            "Submit": make_sacct.stamp(start - 110),
            "Start": make_sacct.stamp(start),
            "End": make_sacct.stamp(start + 10),
            "Elapsed": "00:00:10",
        }


def runaway(jobs):
    """Jobs that have been running for 700 days."""
    start = make_sacct.stamp(NOW - 700 * DAY)
    for job_id in range(1, jobs + 1):
        yield _HEAVY_JOB | {
            "JobID": str(job_id),
            "JobIDRaw": str(job_id),
            "State": "RUNNING",
            "ExitCode": "0:0",
            "AllocTRES": _TRES,
            "Submit": start,
            "Start": start,
            "End": "Unknown",
            "Elapsed": "700-00:00:00",
        }
