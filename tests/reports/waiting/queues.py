"""Waiting jobs, and histories of waits."""

from jobs.models import PendingJob
from jobs.polling import runner
from reports.waiting.priority import Waiting
from tests.support.data import DAY, HOUR, NOW, run

SHORT_WAIT = 300
LONG_WAIT = 4 * HOUR


def waiting(job_id):
    [entry] = Waiting.each_of(PendingJob.objects.filter(job_id=job_id))
    return entry


def change(job_id, /, **fields):
    PendingJob.objects.filter(job_id=job_id).update(**fields)


def waited(job_id, seconds, submit=NOW - DAY, **fields):
    fields = {"cores": 12, "seconds": 600} | fields
    return run(str(job_id), start=submit + seconds, submit=submit, eligible=submit, **fields)


def history(days=5, jobs_a_day=100):
    """Half of the jobs ask for a day and wait long. The rest ask for an hour and wait little."""
    runs = []
    for number in range(days * jobs_a_day):
        submit = NOW - days * DAY + number * DAY // jobs_a_day
        wait, limit = (LONG_WAIT, DAY) if number % 2 else (SHORT_WAIT, HOUR)
        # As on any cluster, some jobs are their owner's first.
        user = "wren" if number % 5 else f"newcomer{number}"
        runs.append(waited(1000 + number, wait, submit, time_limit_seconds=limit, user=user))
    return runs


def prepare_forecasts(cluster, command):
    command("cluster", cluster.name)
    result = runner.run_poll(cluster.polls.get(source="forecasts").pk)
    assert not result.is_failure, result.message
