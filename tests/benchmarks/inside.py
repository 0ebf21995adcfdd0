"""What the benchmark does inside an installation, through `Site.call`."""

import io
import time
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlencode

from jobs.models import Cluster, Job, PendingJob
from jobs.sources.parsing.text import CommandOutput, TextFile
from jobs.sources.records import ReadOptions, State
from jobs.sources.slurm.queue import QueueSnapshot, read_squeue
from jobs.sources.slurm.sacct import SacctText
from jobs.sources.slurm.sprio import read_priorities
from jobs.storing.loading import load
from jobs.storing.queue import store_queue
from jobs.storing.runs import Counts, runs_of
from reports.advice.preparing import prepare_rankings
from reports.explore.ready import about_groups, about_the_cluster
from tests.benchmarks.data import DAY, HEAVY_ACCOUNT, HEAVY_USER, NOW, WAITING_ARRAY
from tests.benchmarks.measuring import seconds_for

# A poll makes up a mark that no value can hold, and has it end every field.
_POLLS_DELIMITER = "|5f3a9c1e|"
_PREPARING_INTERVAL_SECONDS = 900
_WAITING_IDS = range(9_000_000, 9_050_000)
_SQUEUE_HEADER = (
    "JOBID|JOBID|USER|ACCOUNT|PARTITION|QOS|STATE|REASON|PRIORITY|SUBMIT_TIME|TIME_LIMIT|"
    "TRES_ALLOC|NAME"
)
_SQUEUE_ROW = (
    "{id}|{id}|user{user:04}|acct001|batch|normal|PENDING|Priority|{priority}|{now}|4:00:00|"
    "cpu=4,mem=8G,node=1|run"
)
_ARRAY_ROW = (
    "{array}_{task}|{array}|{user}|{account}|batch|normal|PENDING|Priority|1000|{now}|4:00:00|"
    "cpu=4,mem=8G,node=1|sweep"
)
_SPRIO_HEADER = "JOBID|PARTITION|PRIORITY|SITE|AGE|ASSOC|FAIRSHARE|JOBSIZE|PARTITION|QOS|NICE|TRES"
_POINTS_ROW = "{id}|batch|{priority}|0|10|0|{priority}|5|0|0|0|cpu=1"
_FACTORS_ROW = "{id}|batch|0.1|0|0.1|0|0.{priority}|0.1|0|0|0|cpu=0.1"


def example_run():
    job = Job.objects.filter(state="COMPLETED", elapsed_seconds__gt=600).latest("until")
    return {
        "job_id": job.job_id,
        "pipeline": job.pipeline_run,
        "workload": urlencode({"user": job.user, "name": job.workload}),
    }


def ready_questions():
    ready = [*about_the_cluster(), *about_groups()]
    return {each.words: each.question.parameters for each in ready}


def one_round(sacct_path, now):
    """Read and store what one round of polls would fetch."""
    cluster = Cluster.objects.get()
    sacct = SacctText.recognise(TextFile.of(Path(sacct_path).read_bytes()), ReadOptions())
    squeue = _listing(_SQUEUE_HEADER, _SQUEUE_ROW, now)
    points = _listing(_SPRIO_HEADER, _POINTS_ROW, now)
    factors = _listing(_SPRIO_HEADER, _FACTORS_ROW, now)
    counts = Counts()

    def store_the_runs():
        load(cluster, sacct.read(cluster.zone), counts, print)

    def store_the_queue():
        priorities = read_priorities(points, factors, weights=TextFile.of(""))
        store_queue(cluster, QueueSnapshot(read_squeue(squeue, cluster.zone), {}, priorities), now)

    return {
        "runs_seconds": seconds_for(store_the_runs),
        "queue_seconds": seconds_for(store_the_queue),
        "changed": counts.changed,
    }


def rounds_of_preparing():
    """Prepare every workload, store what the polls of one interval would, and prepare again."""
    cluster = Cluster.objects.get()
    # A poll stores every run that is going, so an interval in the middle of the month is copied.
    before = NOW - 10 * DAY
    going = cluster.jobs.filter(start__lt=before, until__gte=before - _PREPARING_INTERVAL_SECONDS)
    copies = [_moved_on(run, seconds=NOW - before) for run, _ in runs_of(going)]
    _store_as_polled(cluster, copies, at=NOW - _PREPARING_INTERVAL_SECONDS)
    whole = _round_of_preparing(cluster)
    _store_as_polled(cluster, copies, at=NOW)
    return {"whole": whole, "usual": _round_of_preparing(cluster)}


def _moved_on(run, seconds):
    names = ("submit", "eligible", "start", "end", "until")
    times = {name: getattr(run, name) + seconds for name in names}
    return replace(run, job_id=f"9{run.job_id}", **times)


def _store_as_polled(cluster, runs, at):
    running = {"state": State.RUNNING, "outcome": "", "end": None, "until": at}
    ended = [run for run in runs if run.until <= at]
    going = [
        replace(run, elapsed_seconds=at - run.start, **running)
        for run in runs
        if run.start <= at < run.until
    ]
    load(cluster, [*ended, *going], Counts(), print)


def _round_of_preparing(cluster):
    began = time.process_time()
    workloads = prepare_rankings(cluster)
    return {"cpu_seconds": time.process_time() - began, "workloads": workloads}


def queue_an_array(tasks):
    """squeue gives each task a row of its own once it has been held, changed or requeued."""
    cluster = Cluster.objects.get()
    shared = {"array": WAITING_ARRAY, "user": HEAVY_USER, "account": HEAVY_ACCOUNT, "now": NOW}
    rows = [_ARRAY_ROW.format(task=task, **shared) for task in range(tasks)]
    squeue = _as_polled(_SQUEUE_HEADER, rows)
    store_queue(cluster, QueueSnapshot(read_squeue(squeue, cluster.zone), {}), NOW)
    return PendingJob.objects.count()


def _listing(header, row, now):
    rows = [
        row.format(id=job_id, user=job_id % 2000, priority=job_id % 9973, now=now)
        for job_id in _WAITING_IDS
    ]
    return _as_polled(header, rows)


def _as_polled(header, rows):
    text = "".join(f"{line}|\n" for line in [header, *rows]).replace("|", _POLLS_DELIMITER)
    return CommandOutput(io.BytesIO(text.encode()), _POLLS_DELIMITER)
