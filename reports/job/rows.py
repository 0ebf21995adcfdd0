"""A run as a row, for the API, CSV and the commands."""

from dataclasses import dataclass
from datetime import datetime

from jobs.models import Cluster, Job
from jobs.models.job import run_label
from reports.display.formatting import from_micro
from reports.periods import local


@dataclass
class JobRow:
    """A run, as the API and the commands give it. These keys are public."""

    cluster: str
    job_id: str
    run: str
    raw_id: str | None
    name: str | None
    user: str | None
    account: str | None
    queue: str | None
    qos: str | None
    state: str
    submit: datetime | None
    start: datetime | None
    end: datetime | None
    elapsed_seconds: int | None
    time_limit_seconds: int | None
    nodes: int | None
    cores: int | None
    gpus: int | None
    memory_requested_bytes: int | None
    memory_allocated_bytes: int | None
    memory_used_bytes: int | None
    cpu_seconds_used: float | None
    cpu_efficiency: float | None
    memory_efficiency: float | None
    gpu_efficiency: float | None
    gpu_memory_efficiency: float | None
    time_efficiency: float | None
    cpu_doubt: str | None
    memory_doubt: str | None
    service_units: float | None
    unused_service_units: float | None
    cost: float | None


ROW_COLUMNS = [
    *(column.attname for column in Job._meta.fields if column.name in JobRow.__annotations__),
    *("rerun_start", "charge_micro_su", "unused_micro_su", "cost_micros"),
]


def row_of(job: Job, cluster: Cluster) -> JobRow:
    """`job` needs only ROW_COLUMNS, so a named tuple serves, which is much quicker to fetch than a model."""
    return JobRow(
        cluster.name,
        job.job_id,
        run_label(job.submit, job.rerun_start),
        job.raw_id or None,
        job.name or None,
        job.user or None,
        job.account or None,
        job.queue or None,
        job.qos or None,
        job.state,
        local(job.submit, cluster),
        local(job.start, cluster),
        local(job.end, cluster),
        job.elapsed_seconds,
        job.time_limit_seconds,
        job.nodes,
        job.cores,
        job.gpus,
        job.memory_requested_bytes,
        job.memory_allocated_bytes,
        job.memory_used_bytes,
        job.cpu_seconds_used,
        job.cpu_efficiency,
        job.memory_efficiency,
        job.gpu_efficiency,
        job.gpu_memory_efficiency,
        job.time_efficiency,
        job.cpu_doubt or None,
        job.memory_doubt or None,
        from_micro(job.charge_micro_su),
        from_micro(job.unused_micro_su),
        from_micro(job.cost_micros),
    )
