"""Measurements that are taken inside an installation. Each prints JSON."""

import json
import time
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from statistics import median

from django.db import connection
from django.db.models import Count

from jobs.models import Cluster, Job, User
from jobs.sources.parsing.text import TextFile
from jobs.sources.records import ReadOptions
from jobs.sources.slurm.queue import QueueSnapshot, read_squeue
from jobs.sources.slurm.sacct import SacctText
from jobs.sources.slurm.sprio import read_priorities
from jobs.storing.loading import load
from jobs.storing.queue import store_queue
from jobs.storing.runs import Counts, runs_of, store_runs
from reports.periods import Period, today
from reports.usage.sreport import usage_rows
from tests.benchmarks.data import as_it_stood


def seconds_for(work, repeats=5):
    def once():
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return median(once() for _ in range(repeats))


def cast():
    """The busiest user and account of the last 30 days, and one of that user's jobs."""
    recent = Job.objects.filter(until__gte=time.time() - 30 * 86400)
    user, account = (
        recent.values_list(key).annotate(n=Count("*")).order_by("-n")[0][0]
        for key in ("user", "account")
    )
    job = recent.filter(user=user, state="COMPLETED", elapsed_seconds__gt=3600).latest("until")
    print(json.dumps({"user": user, "account": account, "job": job.job_id}))


def year_report():
    cluster = Cluster.objects.get()
    period = Period.of_days(today([cluster]) - timedelta(days=365), today([cluster]))
    since, before = period.bounds(cluster.zone)

    def from_jobs():
        with connection.cursor() as cursor:
            cursor.execute(
                'SELECT account, "user", SUM(cores * (MIN(until, %s) - MAX(start, %s))) FROM jobs_job '
                "WHERE until > %s AND start < %s GROUP BY 1, 2",
                [before, since, since, before],
            )
            return sum(row[2] for row in cursor.fetchall())

    def from_rollups():
        return usage_rows(User.operator(), [cluster], "account-by-user", period, ["cpu"])[0].seconds

    assert from_jobs() == from_rollups()
    # They take turns, so that a drift in the machine's speed falls on each alike.
    rounds = [(seconds_for(from_rollups, 1), seconds_for(from_jobs, 1)) for _ in range(5)]
    print(json.dumps([median(column) for column in zip(*rounds, strict=True)]))


def changed_poll():
    cluster = Cluster.objects.get()

    def once():
        latest = cluster.jobs.filter(until__lt=time.time(), accounted_cpu_seconds__gt=0).order_by(
            "-until"
        )[:500]
        runs = [
            replace(run, accounted_cpu_seconds=run.accounted_cpu_seconds + 1)
            for run, _ in runs_of(latest)
        ]
        counts = Counts()
        seconds = seconds_for(lambda: store_runs(cluster, runs, [], counts), 1)
        assert counts.changed == 500
        return seconds

    print(json.dumps(median(once() for _ in range(9))))


def big_site_round(path, now, waiting=50_000):
    """Read and store what one round of the two-minute polls would fetch."""
    cluster, numbers = Cluster.objects.get(), range(9_000_000, 9_000_000 + waiting)
    pending = [
        f"{n}|{n}|alpha|run|user{n % 2000:04}|g|a|batch|normal|PENDING{'|' * 26}\n" for n in numbers
    ]
    sacct = TextFile.of("".join([*as_it_stood(Path(path), now, since=now - 720), *pending]))

    def table(header, row):
        return TextFile.of(
            "\n".join([header, *(row.format(n=n, u=n % 2000, p=n % 9973) for n in numbers)]) + "\n"
        )

    sprio = "JOBID|PARTITION|PRIORITY|SITE|AGE|ASSOC|FAIRSHARE|JOBSIZE|PARTITION|QOS|NICE|TRES"
    squeue = table(
        "JOBID|JOBID|USER|ACCOUNT|PARTITION|QOS|STATE|REASON|PRIORITY|SUBMIT_TIME|TIME_LIMIT|"
        "TRES_ALLOC|NAME",
        f"{{n}}|{{n}}|user{{u:04}}|acct001|batch|normal|PENDING|Priority|{{p}}|{now}|4:00:00|"
        "cpu=4,mem=8G,node=1|run",
    )
    points = table(sprio, "{n}|batch|{p}|0|10|0|{p}|5|0|0|0|cpu=1")
    factors = table(sprio, "{n}|batch|0.1|0|0.1|0|0.{p}|0.1|0|0|0|cpu=0.1")

    def read_and_store_queue():
        priorities = read_priorities(points, factors, weights=TextFile.of(""))
        store_queue(cluster, QueueSnapshot(read_squeue(squeue, cluster.zone), {}, priorities), now)

    counts = Counts()
    reader = SacctText.recognise(sacct, ReadOptions())
    jobs_seconds = seconds_for(lambda: load(cluster, reader.read(cluster.zone), counts, print), 1)
    print(
        json.dumps(
            [
                jobs_seconds,
                seconds_for(read_and_store_queue, 1),
                counts.changed,
            ]
        )
    )
