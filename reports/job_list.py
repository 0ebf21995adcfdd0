"""Which runs, in what order, a page at a time."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db.models import Case, Count, F, Max, OuterRef, Q, QuerySet, Subquery, Sum, When
from django.db.models.functions import Length
from django.db.models.lookups import GreaterThan

from jobs.models import Cluster, Job, User
from jobs.models.job import run_label, undoubted
from jobs.pricing import EXECUTION_SUFFIX
from reports import traits
from reports.errors import BadRequestError
from reports.formatting import from_micro
from reports.notes.matching import RuleBook
from reports.periods import Period, local

SORTS = {
    "time": "until",
    "elapsed": "elapsed_seconds",
    "cores": "cores",
    "cpu": "cpu_efficiency",
    "memory": "memory_efficiency",
    "gpu": "gpu_efficiency",
    "limit": "time_efficiency",
    "charge": "charge_micro_su",
    "unused": "unused_micro_su",
}
DEFAULT_SORT = "-time"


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


_ROW_COLUMNS = [
    *(column.attname for column in Job._meta.fields if column.name in JobRow.__annotations__),
    *("rerun_start", "charge_micro_su", "unused_micro_su", "cost_micros"),
]


def row_of(job: Job, cluster: Cluster) -> JobRow:
    """`job` needs only _ROW_COLUMNS, so a named tuple serves, which is much quicker to fetch than a model."""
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


@dataclass(frozen=True)
class JobQuery:
    clusters: list[Cluster]
    period: Period = field(default_factory=Period)
    user: str = ""
    # Accounts below it count too.
    account: str = ""
    queue: str = ""
    state: str = ""
    name: str = ""
    array: str = ""
    workload: str = ""
    rule: str = ""
    only_mine: bool = False
    only_inefficient: bool = False
    sort: str = DEFAULT_SORT


def during(jobs: QuerySet[Job], clusters: Iterable[Cluster], period: Period) -> QuerySet[Job]:
    """Keep the runs that were waiting or running at some time in the period."""
    by_bounds = defaultdict(list)
    for cluster in clusters:
        by_bounds[period.bounds(cluster.zone)].append(cluster.pk)
    within = Q(pk__in=[])
    for (since, before), pks in by_bounds.items():
        within |= Q(cluster__in=pks, until__gte=since, submit__lt=before)
    # The outer bound lets the index serve clusters in several zones.
    return jobs.filter(within, until__gte=min(by_bounds, default=(0, 0))[0])


def matching(viewer: User, query: JobQuery, rules: RuleBook | None = None) -> QuerySet[Job]:
    visible = Job.objects.visible_to(viewer)
    jobs = during(visible.owned_by(viewer) if query.only_mine else visible, query.clusters, query.period)
    exact = {
        "user": query.user,
        "state": query.state.upper(),
        "array_id": query.array,
        "workload": query.workload,
    }
    jobs = jobs.filter(**{column: value for column, value in exact.items() if value})
    if query.queue:
        jobs = jobs.filter(queue__in=[query.queue, query.queue + EXECUTION_SUFFIX])
    if query.account and query.account != "root":
        charged = Q(pk__in=[])
        for cluster in query.clusters:
            charged |= Q(cluster=cluster, account__in=viewer.access.tree(cluster.pk).subtree(query.account))
        jobs = jobs.filter(charged)
    if query.name:
        jobs = jobs.filter(name__icontains=query.name)
    if query.only_inefficient:
        jobs = jobs.filter(_inefficient(query.clusters))
    return jobs.filter((rules or RuleBook()).showing(query.rule)) if query.rule else jobs


def _inefficient(clusters: list[Cluster]) -> Q:
    """Runs with a CPU, memory or GPU meter that is marked low."""
    low = Q(pk__in=[])
    for cluster in clusters:
        cpu = Q(cpu_efficiency__lt=cluster.low_cpu_threshold, cpu_doubt="") & ~Q(gpus__gt=0) & ~traits.SPARE_THREADS
        memory = Q(memory_efficiency__lt=cluster.low_memory_threshold, memory_doubt="")
        low |= Q(cluster=cluster) & (cpu | memory | Q(gpu_efficiency__lt=cluster.low_gpu_threshold))
    return Q(elapsed_seconds__gt=traits.MIN_JUDGED_SECONDS) & low & ~traits.CONTROLLER


def _sort_key(sort: str) -> F | Case:
    name = sort.removeprefix("-")
    if name not in SORTS:
        raise BadRequestError("sort", f"choose from {', '.join(SORTS)}, with - in front for the largest first")
    return undoubted(SORTS[name]) if name in ("cpu", "memory") else F(SORTS[name])


def _ordered(keyed: QuerySet[Any], sort: str) -> QuerySet[Any]:
    # The time is never null, and saying nothing about nulls lets its index give the order.
    nulls_last = None if sort.endswith("time") else True
    if sort.startswith("-"):
        return keyed.order_by(F("key").desc(nulls_last=nulls_last), "-pk")
    return keyed.order_by(F("key").asc(nulls_last=nulls_last), "pk")


def _after(cursor: str, sort: str) -> Q:
    text, _, pk_text = cursor.partition("_")
    try:
        pk, value = int(pk_text), None if not text else int(text) if text.isdecimal() else float(text)
        if not (abs(pk) < 2**63 and math.isfinite(value or 0) and abs(value or 0) < 2**63):
            raise ValueError
    except (ValueError, OverflowError):
        raise BadRequestError("after", "it must be the `next` of the page before") from None
    beyond = "lt" if sort.startswith("-") else "gt"
    tie = Q((f"pk__{beyond}", pk))
    if value is None:
        return Q(key__isnull=True) & tie
    further = Q((f"key__{beyond}e", value)) & (Q((f"key__{beyond}", value)) | tie)
    return further if sort.endswith("time") else further | Q(key__isnull=True)


def _slice(keyed: QuerySet[Any], sort: str, after: str, size: int, *columns: str) -> tuple[list[Any], str | None]:
    """Return one page as named tuples, and the cursor of the next page."""
    ordered = _ordered(keyed, sort)
    rest = ordered.filter(_after(after, sort)) if after else ordered
    rows = list(rest.values_list("pk", "key", *columns, named=True)[: size + 1])
    if len(rows) <= size:
        return rows, None
    last = rows[size - 1]
    return rows[:size], f"{'' if last.key is None else last.key}_{last.pk}"


@dataclass
class ArrayTotals:
    tasks: int
    failed: int
    charge_micro_su: int | None
    unused_micro_su: int | None


@dataclass
class Page:
    jobs: list[Job]
    next: str | None
    # For a folded list: by the pk of the task that stands for its array.
    arrays: dict[int, ArrayTotals] = field(default_factory=dict)


def page(jobs: QuerySet[Job], query: JobQuery, after: str, size: int, fold_arrays: bool = False) -> Page:
    # Asked for a non-null id, SQLite would walk the index of every array there has been, and not the period's runs.
    tasks = jobs.filter(GreaterThan(Length("array_id"), 0)).values("cluster", "array_id", "user")
    key = _sort_key(query.sort)
    if fold_arrays:
        if query.sort.endswith(("charge", "unused")):
            siblings = tasks.filter(cluster=OuterRef("cluster"), array_id=OuterRef("array_id"), user=OuterRef("user"))
            key = Case(When(array_id=None, then=key), default=Subquery(siblings.annotate(sum=Sum(key)).values("sum")))
        jobs = jobs.filter(Q(array_id=None) | Q(pk__in=tasks.annotate(last=Max("pk")).values("last")))
    # Sorting narrow rows, then fetching the few that are shown, is faster than sorting whole ones.
    keys, next_cursor = _slice(jobs.annotate(key=key), query.sort, after, size)
    found = Job.objects.in_bulk([row.pk for row in keys])
    clusters = {cluster.pk: cluster for cluster in query.clusters}
    for job in found.values():
        job.cluster = clusters[job.cluster_id]
    result = Page([found[row.pk] for row in keys], next_cursor)
    if fold_arrays:
        totals = tasks.filter(array_id__in={job.array_id for job in result.jobs}).annotate(
            last=Max("pk"),
            tasks=Count("*"),
            failed=Count("pk", filter=~Q(outcome__in=["success", ""])),
            charge=Sum("charge_micro_su"),
            unused=Sum("unused_micro_su"),
        )
        result.arrays = {
            t["last"]: ArrayTotals(t["tasks"], t["failed"], t["charge"], t["unused"]) for t in totals if t["tasks"] > 1
        }
    return result


def page_of_rows(jobs: QuerySet[Job], query: JobQuery, after: str, size: int) -> tuple[list[JobRow], str | None]:
    found, next_cursor = _slice(jobs.annotate(key=_sort_key(query.sort)), query.sort, after, size, *_ROW_COLUMNS)
    return list(_rows(found, query)), next_cursor


def all_rows(jobs: QuerySet[Job], query: JobQuery) -> Iterator[JobRow]:
    ordered = _ordered(jobs.annotate(key=_sort_key(query.sort)), query.sort)
    return _rows(ordered.values_list(*_ROW_COLUMNS, named=True).iterator(2000), query)


def _rows(found: Iterable[Any], query: JobQuery) -> Iterator[JobRow]:
    clusters = {cluster.pk: cluster for cluster in query.clusters}
    return (row_of(job, clusters[job.cluster_id]) for job in found)
