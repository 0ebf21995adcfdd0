"""A run as a row, for the API, CSV and the commands."""

from dataclasses import dataclass, fields
from datetime import datetime

from jobs.models import Cluster, Job
from jobs.models.job import run_label
from reports.display.formatting import from_micro
from reports.energy.of_run import energy_kwh
from reports.periods import local


@dataclass
class FirstColumns:
    """A report's own columns follow these, so one that is added here would move them."""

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


@dataclass
class LaterColumns:
    """These come last in the job list and in a report alike."""

    currency: str | None
    energy_kwh: float | None
    energy_source: str | None
    co2e_kg: float | None
    read_bytes: int | None
    written_bytes: int | None


# A dataclass takes the fields of its last base first.
@dataclass
class JobRow(LaterColumns, FirstColumns):
    """A run, as the API and the commands give it. These keys are public."""


_NAMES = {column.name for column in fields(JobRow)}

ROW_COLUMNS = [
    *(column.attname for column in Job._meta.fields if column.name in _NAMES),
    "rerun_start",
    "charge_micro_su",
    "unused_micro_su",
    "cost_micros",
    "energy_joules",
    "co2e_milligrams",
]


def currency_of(job: Job, cluster: Cluster) -> str:
    if job.cost_micros is None:
        return ""
    return cluster.price_history.currency_at(job.start or job.submit)


def row_of(job: Job, cluster: Cluster) -> JobRow:
    """This reads only ROW_COLUMNS, so `job` may be a named tuple, which is quicker to fetch."""
    return JobRow(
        cluster=cluster.name,
        job_id=job.job_id,
        run=run_label(job.submit, job.rerun_start),
        raw_id=job.raw_id or None,
        name=job.name or None,
        user=job.user or None,
        account=job.account or None,
        queue=job.queue or None,
        qos=job.qos or None,
        state=job.state,
        submit=local(job.submit, cluster),
        start=local(job.start, cluster),
        end=local(job.end, cluster),
        elapsed_seconds=job.elapsed_seconds,
        time_limit_seconds=job.time_limit_seconds,
        nodes=job.nodes,
        cores=job.cores,
        gpus=job.gpus,
        memory_requested_bytes=job.memory_requested_bytes,
        memory_allocated_bytes=job.memory_allocated_bytes,
        memory_used_bytes=job.memory_used_bytes,
        cpu_seconds_used=job.cpu_seconds_used,
        cpu_efficiency=job.cpu_efficiency,
        memory_efficiency=job.memory_efficiency,
        gpu_efficiency=job.gpu_efficiency,
        gpu_memory_efficiency=job.gpu_memory_efficiency,
        time_efficiency=job.time_efficiency,
        cpu_doubt=job.cpu_doubt or None,
        memory_doubt=job.memory_doubt or None,
        service_units=from_micro(job.charge_micro_su),
        unused_service_units=from_micro(job.unused_micro_su),
        cost=from_micro(job.cost_micros),
        currency=currency_of(job, cluster) or None,
        energy_kwh=energy_kwh(job),
        energy_source=job.energy_source or None,
        co2e_kg=from_micro(job.co2e_milligrams),
        read_bytes=job.read_bytes,
        written_bytes=job.written_bytes,
    )
