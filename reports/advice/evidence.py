"""Sums a workload's runs up in the database, so that advice costs little however many there are."""

from collections import defaultdict
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from django.db.models import (
    Avg,
    Case,
    Count,
    F,
    FloatField,
    Max,
    Min,
    Q,
    QuerySet,
    Sum,
    Value,
    When,
)
from django.db.models.functions import Cast, Coalesce, NullIf
from django.db.models.lookups import LessThan

from jobs.figures.death import Death
from jobs.figures.gpu_findings import GpuFinding
from jobs.figures.pricing import MICRO
from jobs.figures.workload import Origin
from jobs.models import Job
from jobs.models.compiled_once import compiled_once
from jobs.models.job_filters import trusted_cpu, trusted_memory
from jobs.sources.queue_names import submitted_queue
from jobs.sources.records import State
from jobs.sources.slurm.submit_line import SINGLETON_FORM
from jobs.sums.compiled import compiled
from reports.advice.engine.history import MIN_MEASURED_SECONDS, Ending, Request, RunGroup
from reports.display.formatting import from_micro


class WorkloadKey(NamedTuple):
    cluster_id: int
    user: str
    workload: str


# In a shorter run, rounding to whole seconds distorts the number of busy cores.
_SHOWS_BUSY_CORES = Q(elapsed_seconds__gte=10)
_MOST_BUSY_CORES_WHEN_IDLE = 0.01

_BUSY_CORES = F("cpu_efficiency") * F("cores")
_NEVER_USED_ITS_GPUS = Q(gpus__gt=0, idle_gpus__gte=F("gpus"))
_IDLED_UNTIL_ITS_LIMIT = Q(
    LessThan(_BUSY_CORES, _MOST_BUSY_CORES_WHEN_IDLE),
    Q(gpus=0) | Q(gpus__isnull=True),
    cause_of_death=Death.TIME,
    cpu_doubt="",
)
# A first link waits for no other, but its submit line shows that more were meant to follow.
IS_IN_CHAIN = Q(is_in_chain=True) | Q(request_form__contains=SINGLETON_FORM)
_GOT_TO_WORK = Q(elapsed_seconds__gte=600)
_IS_A_WORKER = reduce(
    or_, (Q(workload__icontains=name) for name in ("dask", "worker", "parsl", "glidein"))
)
_WAS_MEANT_TO_BE_STOPPED = Q(IS_IN_CHAIN, state=State.TIMEOUT) | Q(
    Q(state__in=(State.CANCELLED, State.TIMEOUT), pipeline_key=""), _GOT_TO_WORK, _IS_A_WORKER
)
_JOB_SECONDS = F("elapsed_seconds") + Coalesce("earlier_seconds", 0)
_JOB_CPU_SECONDS = F("cpu_seconds_used") * Coalesce(
    Cast(_JOB_SECONDS, FloatField()) / NullIf("elapsed_seconds", 0), 1.0
)
_SUCCEEDED = Q(state=State.COMPLETED, cause_of_death="")
_WORKED_WITHOUT_ITS_GPUS = Q(
    _SUCCEEDED, _NEVER_USED_ITS_GPUS, cpu_seconds_used__gte=F("elapsed_seconds") / 2
)
# One that completed went on to work on its cores, and could not have been ended sooner.
_STALLED = Q(gpu_finding__in=(GpuFinding.STOPPED, GpuFinding.HUNG)) & ~Q(state=State.COMPLETED)
_COULD_HAVE_BEEN_ENDED = Q(_STALLED | Q(gpu_finding=GpuFinding.SESSION_IDLE), elapsed_seconds__gt=0)
_STALLED_SHARE = Cast("stalled_seconds", FloatField()) / F("elapsed_seconds")
_ENDING = Case(
    When(start__isnull=True, then=Value(Ending.NEVER_STARTED.value)),
    When(is_left_out=True, then=Value(Ending.LEFT_OUT.value)),
    When(cause_of_death=Death.MEMORY, then=Value(Ending.OUT_OF_MEMORY.value)),
    When(gpu_finding=GpuFinding.SERVING, then=Value(Ending.UNFINISHED.value)),
    When(_WORKED_WITHOUT_ITS_GPUS, then=Value(Ending.WITHOUT_ITS_GPUS.value)),
    When(
        _NEVER_USED_ITS_GPUS | _STALLED | _IDLED_UNTIL_ITS_LIMIT,
        then=Value(Ending.DID_NOTHING.value),
    ),
    When(_WAS_MEANT_TO_BE_STOPPED, then=Value(Ending.STOPPED.value)),
    When(cause_of_death=Death.TIME, then=Value(Ending.OUT_OF_TIME.value)),
    When(_SUCCEEDED, elapsed_seconds__gte=MIN_MEASURED_SECONDS, then=Value(Ending.COMPLETED.value)),
    When(_SUCCEEDED, then=Value(Ending.BRIEF.value)),
    When(_GOT_TO_WORK, state=State.CANCELLED, then=Value(Ending.CANCELLED.value)),
    default=Value(Ending.UNFINISHED.value),
)

# What `request_in` reads.
REQUEST_COLUMNS = (
    "queue",
    "nodes",
    "cores",
    "gpus",
    "memory_allocated_bytes",
    "memory_requested_bytes",
    "time_limit_seconds",
    "account",
    "qos",
    "gpu_type",
    "usage_factor",
    "billing",
)

# These are named for the fields of `RunGroup` that they fill.
_FIGURES = {
    "runs": Count("*"),
    "sample_id": Max("pk"),
    "retries": Count("first_attempt_id"),
    "retried": Count("pk", filter=Q(was_retried=True)),
    "first_submit": Min("submit"),
    "mean_submit": Avg("submit"),
    "last_submit": Max("submit"),
    "last_until": Max("until"),
    "occasions": Count(F("submit") / 3600, distinct=True, filter=Q(state=State.CANCELLED)),
    "total_seconds": Sum("elapsed_seconds"),
    "most_seconds": Max(_JOB_SECONDS),
    "runs_with_memory": Count(trusted_memory("node_peak_bytes")),
    "total_node_peak_bytes": Sum(trusted_memory("node_peak_bytes")),
    "most_node_peak_bytes": Max("node_peak_bytes"),
    "runs_with_cpu": Count(trusted_cpu("cpu_efficiency"), filter=_SHOWS_BUSY_CORES),
    "total_cpu_seconds": Sum(trusted_cpu("cpu_seconds_used")),
    "most_cpu_seconds": Max(_JOB_CPU_SECONDS),
    "most_busy_cores": Max(_BUSY_CORES, filter=_SHOWS_BUSY_CORES),
    "runs_with_gpu_figures": Count(F("gpu_efficiency") + F("gpu_memory_efficiency")),
    "most_gpu_share": Max("gpu_efficiency"),
    "most_gpu_memory_bytes": Max("gpu_memory_used_bytes"),
    "starved_runs": Count("pk", filter=Q(gpu_finding=GpuFinding.STARVED)),
    "total_stalled_seconds": Sum("stalled_seconds", filter=_COULD_HAVE_BEEN_ENDED),
    "stalled_service_units": Sum(
        _STALLED_SHARE * F("charge_micro_su") / MICRO, filter=_COULD_HAVE_BEEN_ENDED
    ),
    "most_gpu_memory_share": Max("gpu_memory_efficiency"),
    "always_idle_nodes": Min(Coalesce(trusted_cpu("idle_nodes"), 0)),
    "always_idle_gpus": Min(Coalesce("idle_gpus", 0)),
}


def _mark(number: int) -> str:
    return f"selection_{number}"


@compiled_once
def _grouped(runs: Q, selections: list[Q]) -> QuerySet[Any, Any]:
    marks = {}
    for number, is_selected in enumerate(selections):
        marks[_mark(number)] = Case(When(is_selected, then=True), default=False)
    alike = Job.objects.filter(runs).values(
        "cluster",
        "user",
        "workload",
        "pipeline_run",
        *Origin._fields,
        *REQUEST_COLUMNS,
        ending=compiled(_ENDING, Job),
        **marks,
    )
    figures = {name: compiled(figure, Job) for name, figure in _FIGURES.items()}
    rows: QuerySet[Any, Any] = alike.annotate(
        **figures, total_charge=Sum("charge_micro_su"), total_unused=Sum("unused_micro_su")
    )
    return rows.order_by()


def run_groups(runs: Q, selections: dict[str, Q]) -> dict[WorkloadKey, list[RunGroup]]:
    """Group the runs of each workload, keeping apart those in and out of each named selection."""
    groups = defaultdict(list)
    for row in _grouped(runs, list(selections.values())):
        selected_by = [name for number, name in enumerate(selections) if row[_mark(number)]]
        group = RunGroup(
            request=request_in(row),
            ending=Ending(row["ending"]),
            origin=Origin(row["folder_key"], row["command_key"]),
            selections=frozenset(selected_by),
            pipeline_run=row["pipeline_run"] or "",
            service_units=from_micro(row["total_charge"]),
            unused_service_units=from_micro(row["total_unused"]),
            **{name: row[name] or 0 for name in _FIGURES},
        )
        groups[WorkloadKey(row["cluster"], row["user"], row["workload"])].append(group)
    return groups


def request_of(job: Job) -> Request:
    return request_in({column: getattr(job, column) for column in REQUEST_COLUMNS})


def request_in(row: dict[str, Any]) -> Request:
    nodes = row["nodes"] or 1
    memory_bytes = row["memory_allocated_bytes"] or row["memory_requested_bytes"]
    return Request(
        queue=submitted_queue(row["queue"]),
        nodes=nodes,
        cores=row["cores"],
        gpus=row["gpus"] or 0,
        node_memory_bytes=memory_bytes // nodes if memory_bytes else None,
        seconds=row["time_limit_seconds"],
        account=row["account"],
        qos=row["qos"],
        gpu_type=row["gpu_type"],
        usage_factor=row["usage_factor"],
        billing=row["billing"],
        requested_memory_bytes=row["memory_requested_bytes"],
    )
