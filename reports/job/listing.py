"""Which runs, in what order, a page at a time."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Case, Count, F, Max, Q, QuerySet, Sum
from django.db.models.functions import Length
from django.db.models.lookups import GreaterThan

from jobs.models import Cluster, Job, User
from jobs.models.job_filters import HAS_FAILED, trusted_cpu, trusted_memory
from jobs.sources.records import State
from reports.errors import BadRequestError
from reports.job import traits
from reports.job.rows import ROW_COLUMNS, JobRow, row_of
from reports.notes.matching import RuleBook
from reports.periods import Period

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


def matching(viewer: User, query: JobQuery, rules: RuleBook | None = None) -> QuerySet[Job]:
    if query.state and query.state.upper() not in State.__members__:
        raise BadRequestError("state", f"choose from {', '.join(State)}")
    visible = Job.objects.visible_to(viewer)
    if query.only_mine:
        visible = visible.owned_by(viewer)
    jobs = visible.in_period(query.period, query.clusters)
    exact = {
        "user": query.user,
        "state": query.state.upper(),
        "array_id": query.array,
        "workload": query.workload,
    }
    jobs = jobs.filter(**{column: value for column, value in exact.items() if value})
    if query.queue:
        jobs = jobs.in_queue(query.queue)
    if query.account and query.account != "root":
        charged = Q(pk__in=[])
        for cluster in query.clusters:
            charged |= Q(
                cluster=cluster, account__in=viewer.access.tree(cluster.pk).subtree(query.account)
            )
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
        cpu = (
            Q(cpu_efficiency__lt=cluster.low_cpu_threshold, cpu_doubt="")
            & ~Q(gpus__gt=0)
            & ~traits.SPARE_THREADS
        )
        memory = Q(memory_efficiency__lt=cluster.low_memory_threshold, memory_doubt="")
        low |= Q(cluster=cluster) & (cpu | memory | Q(gpu_efficiency__lt=cluster.low_gpu_threshold))
    return Q(elapsed_seconds__gt=traits.MIN_JUDGED_SECONDS) & low & ~traits.CONTROLLER


def _sort_key(sort: str) -> F | Case:
    name = sort.removeprefix("-")
    if name not in SORTS:
        raise BadRequestError(
            "sort", f"choose from {', '.join(SORTS)}, with - in front for the largest first"
        )
    if name == "cpu":
        return trusted_cpu(SORTS[name])
    if name == "memory":
        return trusted_memory(SORTS[name])
    return F(SORTS[name])


def _ordered(keyed: QuerySet[Any], sort: str, after: str = "", tie: str = "pk") -> QuerySet[Any]:
    rest = keyed.filter(_after(after, sort, tie)) if after else keyed
    # The time is never null, and saying nothing about nulls lets its index give the order.
    nulls_last = None if sort.endswith("time") else True
    if sort.startswith("-"):
        return rest.order_by(F("key").desc(nulls_last=nulls_last), f"-{tie}")
    return rest.order_by(F("key").asc(nulls_last=nulls_last), tie)


def _after(cursor: str, sort: str, tie_column: str) -> Q:
    text, _, pk_text = cursor.partition("_")
    try:
        pk, value = (
            int(pk_text),
            None if not text else int(text) if text.isdecimal() else float(text),
        )
        if not (abs(pk) < 2**63 and math.isfinite(value or 0) and abs(value or 0) < 2**63):
            raise ValueError
    except (ValueError, OverflowError):
        raise BadRequestError("after", "it must be the `next` of the page before") from None
    beyond = "lt" if sort.startswith("-") else "gt"
    tie = Q((f"{tie_column}__{beyond}", pk))
    if value is None:
        return Q(key__isnull=True) & tie
    further = Q((f"key__{beyond}e", value)) & (Q((f"key__{beyond}", value)) | tie)
    return further if sort.endswith("time") else further | Q(key__isnull=True)


def _cut(rows: list[Any], size: int) -> tuple[list[Any], str | None]:
    """Take a page of rows that start with their pk and sort key, and return it with the cursor of the next."""
    if len(rows) <= size:
        return rows, None
    pk, key = rows[size - 1][:2]
    return rows[:size], f"{'' if key is None else key}_{pk}"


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


def page(
    jobs: QuerySet[Job], query: JobQuery, after: str, size: int, fold_arrays: bool = False
) -> Page:
    # Asked for a non-null id, SQLite would walk the index of every array there has been, and not the period's runs.
    tasks = jobs.filter(GreaterThan(Length("array_id"), 0)).values("cluster", "array_id", "user")
    sort, key = query.sort, _sort_key(query.sort)

    def first(keyed: QuerySet[Any], pk: str = "pk") -> list[Any]:
        # Sorting narrow rows, then fetching the few that are shown, is faster than sorting whole ones.
        return list(_ordered(keyed, sort, after, pk).values_list(pk, "key")[: size + 1])

    if not fold_arrays:
        keys = first(jobs.annotate(key=key))
    elif sort.endswith(("charge", "unused")):
        # A folded row shows its array's sum, so it is sorted by that.
        keys = first(jobs.filter(array_id=None).annotate(key=key))
        keys += first(tasks.annotate(last=Max("pk"), key=Sum(key)), "last")
        sign = -1 if sort.startswith("-") else 1
        keys.sort(key=lambda row: (row[1] is None, sign * (row[1] or 0), sign * row[0]))
    else:
        last_tasks = tasks.annotate(last=Max("pk")).values("last")
        keys = first(jobs.filter(Q(array_id=None) | Q(pk__in=last_tasks)).annotate(key=key))
    keys, next_cursor = _cut(keys, size)
    found = Job.objects.in_bulk([pk for pk, _ in keys])
    clusters = {cluster.pk: cluster for cluster in query.clusters}
    for job in found.values():
        job.cluster = clusters[job.cluster_id]
    result = Page([found[pk] for pk, _ in keys], next_cursor)
    if fold_arrays:
        totals = tasks.filter(array_id__in={job.array_id for job in result.jobs}).annotate(
            last=Max("pk"),
            tasks=Count("*"),
            failed=Count("pk", filter=HAS_FAILED),
            charge=Sum("charge_micro_su"),
            unused=Sum("unused_micro_su"),
        )
        result.arrays = {
            t["last"]: ArrayTotals(t["tasks"], t["failed"], t["charge"], t["unused"])
            for t in totals
            if t["tasks"] > 1
        }
    return result


def page_of_rows(
    jobs: QuerySet[Job], query: JobQuery, after: str, size: int
) -> tuple[list[JobRow], str | None]:
    ordered = _ordered(jobs.annotate(key=_sort_key(query.sort)), query.sort, after)
    found, next_cursor = _cut(
        list(ordered.values_list("pk", "key", *ROW_COLUMNS, named=True)[: size + 1]), size
    )
    return list(_rows(found, query)), next_cursor


def all_rows(jobs: QuerySet[Job], query: JobQuery) -> Iterator[JobRow]:
    ordered = _ordered(jobs.annotate(key=_sort_key(query.sort)), query.sort)
    return _rows(ordered.values_list(*ROW_COLUMNS, named=True).iterator(2000), query)


def _rows(found: Iterable[Any], query: JobQuery) -> Iterator[JobRow]:
    clusters = {cluster.pk: cluster for cluster in query.clusters}
    return (row_of(job, clusters[job.cluster_id]) for job in found)
