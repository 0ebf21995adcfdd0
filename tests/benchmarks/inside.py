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
    whole = _round_of_preparing(cluster)
    # A poll stores every run that is going, so an interval in the middle of the month is copied.
    since = NOW - 10 * DAY
    going = cluster.jobs.filter(start__lt=since + _PREPARING_INTERVAL_SECONDS, until__gte=since)
    shift_seconds = NOW - _PREPARING_INTERVAL_SECONDS - since
    copies = [_as_polled_now(run, shift_seconds) for run, _ in runs_of(going)]
    load(cluster, copies, Counts(), print)
    return {"whole": whole, "usual": _round_of_preparing(cluster)}


def _as_polled_now(run, shift_seconds):
    times = {
        name: getattr(run, name) + shift_seconds
        for name in ("submit", "eligible", "start", "end", "until")
    }
    run = replace(run, job_id=f"9{run.job_id}", **times)
    if run.until <= NOW:
        return run
    running = {"state": State.RUNNING, "outcome": "", "end": None, "until": NOW}
    return replace(run, elapsed_seconds=NOW - run.start, **running)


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
