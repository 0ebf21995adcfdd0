"""Runs on nodes that have meters."""

from jobs.models import Job
from jobs.units import JOULES_PER_KWH
from tests.support.data import DAY, HOUR, NOW, run

BEGUN = NOW - 2 * DAY


def metered(job_id, kwh, hours=2, after_hours=0, node_list="n1", start=BEGUN, **fields):
    """`kwh` is what the meters of its nodes read while it ran."""
    return run(
        str(job_id),
        start=start + round(after_hours * HOUR),
        seconds=round(hours * HOUR),
        node_list=node_list,
        accounted_joules=kwh and round(kwh * JOULES_PER_KWH),
        **fields,
    )


def kwh_by_job():
    rows = Job.objects.values_list("job_id", "energy_joules")
    return {int(job_id): joules and round(joules / JOULES_PER_KWH, 5) for job_id, joules in rows}
