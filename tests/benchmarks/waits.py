"""How often the forecast's bound held for jobs that had already waited, on a real cluster's log.

`python -m tests.benchmarks.waits LOG.swf.gz` reads a log in the Standard Workload Format, and
scores its later half. Each job is told what the portal would have told it at that moment.
"""

import gzip
import math
import sys
import tempfile

import numpy as np

from tests.support.site import Site

HEADER = "JobID|User|Partition|State|Submit|Start|End|TimelimitRaw|AllocCPUS"
FIRST_SUBMIT = 1_600_000_000
AGES_SECONDS = {"5 minutes": 300, "1 hour": 3600, "6 hours": 6 * 3600, "1 day": 86400}
# The odd minutes keep the looks from falling at the same times each day.
SECONDS_BETWEEN_LOOKS = 3 * 3600 + 7 * 60


def as_sacct(path):
    with gzip.open(path, "rt") as log:
        jobs = [line.split() for line in log if line.strip() and not line.startswith(";")]
    shift = FIRST_SUBMIT - min(int(float(cells[1])) for cells in jobs)
    lines = [HEADER]
    for job_id, cells in enumerate(jobs, 1):
        submit, wait, elapsed, cores, limit = (int(float(cells[at])) for at in (1, 2, 3, 4, 8))
        if min(wait, elapsed) < 0 or min(cores, limit) <= 0:
            continue
        # CERIT's logs name the queue in a twentieth column.
        queue = cells[19] if len(cells) > 19 else cells[14]
        start = submit + shift + wait
        lines.append(
            f"{job_id}|u{cells[11]}|q{queue}|COMPLETED|{submit + shift}|{start}|{start + elapsed}"
            f"|{math.ceil(limit / 60)}|{cores}"
        )
    return "\n".join(lines) + "\n"


def cases_of(jobs):
    """Return, by name, some rows of the timeline and the moment at which each is asked about."""
    later = np.arange(len(jobs.pk) // 2, len(jobs.pk))
    cases = {}
    for name, age_seconds in AGES_SECONDS.items():
        rows = later[jobs.start[later] > jobs.eligible[later] + age_seconds]
        cases[f"After {name}"] = (rows, jobs.eligible[rows] + age_seconds)
    looks = np.arange(jobs.eligible[later[0]], jobs.eligible[-1], SECONDS_BETWEEN_LOOKS)
    is_waiting = (jobs.eligible[:, np.newaxis] < looks) & (looks < jobs.start[:, np.newaxis])
    rows, places = np.nonzero(is_waiting)
    cases["Whatever waits, about every 3 hours"] = (rows, looks[places])
    return cases


def scores():
    """This is called inside the installation, where the models can be imported."""
    from jobs.models import Cluster
    from reports.waiting.forecast.history import QueueHistory
    from reports.waiting.forecast.learning import Learner
    from reports.waiting.forecast.timeline import Questions

    history = QueueHistory(Cluster.objects.get())
    jobs = history.timeline(since=0)
    cases = cases_of(jobs)
    rows, moments = (np.concatenate(column) for column in zip(*cases.values(), strict=True))
    names = np.repeat(list(cases), [len(rows) for rows, _ in cases.values()])
    forecasts = Learner(history).replay(Questions(jobs, rows, moments))
    has_held = jobs.start[rows] - moments <= forecasts.bound_seconds
    return [
        f"{name}: held for {has_held[names == name].mean():.1%} of {np.sum(names == name):,}"
        for name in cases
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        site = Site(folder)
        site.run("ingest", "-", "--cluster", "c", "--timezone", "UTC", input=as_sacct(sys.argv[1]))
        print("\n".join(site.call_named("tests.benchmarks.waits:scores")))
