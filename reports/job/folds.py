"""The tasks of a pipeline run or of an array, folded into one row of the list."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Max, Q, QuerySet, Sum
from django.db.models.functions import Coalesce

from jobs.models import Job
from jobs.models.compiled_once import Limit, compiled_once
from jobs.models.job import has_failed_for_good
from jobs.models.job_filters import IS_UNFINISHED
from jobs.sums.compiled import compiled
from jobs.sums.measures import CPU_EFFICIENCY, GPU_EFFICIENCY, MEMORY_EFFICIENCY, TIME_EFFICIENCY
from reports.job.ordering import Place, Sort
from reports.notes import judgement

IS_NO_TASK = Q(pipeline_run=None, array_id=None)


@dataclass(frozen=True)
class Fold:
    """The sums over those of the tasks that the list's period and filters let through."""

    runs: int
    # A task that was requeued or tried again counts once, and has failed only if its last run did.
    tasks: int
    failed: int
    running: int
    until: int
    longest_seconds: int | None
    most_cores: int | None
    most_gpus: int | None
    cpu_efficiency: float | None
    memory_efficiency: float | None
    gpu_efficiency: float | None
    time_efficiency: float | None
    charge_micro_su: int | None
    unused_micro_su: int | None
    # How many of the runs have each meter marked low.
    low_cpu_runs: int
    low_memory_runs: int
    low_gpu_runs: int
    low_time_runs: int

    def key(self, sort: Sort) -> float | None:
        keys = {
            "time": self.until,
            "elapsed": self.longest_seconds,
            "cores": self.most_cores,
            "cpu": self.cpu_efficiency,
            "memory": self.memory_efficiency,
            "gpu": self.gpu_efficiency,
            "limit": self.time_efficiency,
            "charge": self.charge_micro_su,
            "unused": self.unused_micro_su,
        }
        return keys[sort.name]


# What a folded row shows in each column, which is also what it is sorted by.
_SORT_KEYS = {
    "time": Max("until"),
    "elapsed": Max("elapsed_seconds"),
    "cores": Max("cores"),
    "cpu": CPU_EFFICIENCY.mean_of_whole_runs,
    "memory": MEMORY_EFFICIENCY.mean_of_whole_runs,
    "gpu": GPU_EFFICIENCY.mean_of_whole_runs,
    "limit": TIME_EFFICIENCY.mean_of_whole_runs,
    "charge": Sum("charge_micro_su"),
    "unused": Sum("unused_micro_su"),
}
_FIGURES = {
    "tie": Max("pk"),
    "runs": Count("*"),
    "tasks": Count(Coalesce("first_attempt_id", "job_id"), distinct=True),
    "failed": Count("pk", filter=~Q(was_retried=True) & has_failed_for_good()),
    "running": Count("pk", filter=IS_UNFINISHED),
    "most_gpus": Max("gpus"),
    "low_cpu_runs": Count("pk", filter=judgement.CPU_IS_LOW),
    "low_memory_runs": Count("pk", filter=judgement.MEMORY_IS_LOW),
    "low_gpu_runs": Count("pk", filter=judgement.GPU_IS_LOW),
    "low_time_runs": Count("pk", filter=judgement.TIME_IS_LOW),
    **{f"by_{name}": key for name, key in _SORT_KEYS.items()},
}


@dataclass(frozen=True)
class Family:
    """One way in which tasks belong together. A fold's last-stored run stands for it."""

    column: str
    is_member: Q

    def names(
        self, runs: Q, sort: Sort, after: Place | None, count: int, near: Q | None
    ) -> dict[Place, str]:
        """Name the list's first folds. With `near`, only those with a run that it matches."""
        first = _first_folds(self, runs, sort, after, Limit(count), near)
        return {Place(row["key"], row["tie"]): row[self.column] for row in first}

    def folds(self, runs: Q, names: set[str]) -> dict[int, Fold]:
        """Return the named folds, by the primary key of the run that stands for each."""
        if not names:
            return {}
        return self.all_folds(runs & Q((f"{self.column}__in", names)))

    def all_folds(self, runs: Q) -> dict[int, Fold]:
        return _by_tie(_figures_of_folds(self, runs))

    def groups(self, runs: Q) -> QuerySet[Job, Any]:
        tasks = Job.objects.filter(runs, self.is_member)
        groups: QuerySet[Job, Any] = tasks.values("cluster", "user", self.column)
        return groups


# Asked plainly for the runs that have an array, SQLite would walk the index of every array there
# has been, and not the runs of the period. It does not look inside NOT.
FAMILIES = [
    Family("pipeline_run", is_member=~Q(pipeline_run=None)),
    Family("array_id", is_member=~Q(array_id=None) & Q(pipeline_run=None)),
]


@compiled_once
def _first_folds(
    family: Family, runs: Q, sort: Sort, after: Place | None, limit: Limit, near: Q | None
) -> QuerySet[Job, Any]:
    groups = family.groups(runs)
    if near is not None:
        near_names = family.groups(runs & near).values(family.column)
        groups = groups.filter(**{f"{family.column}__in": near_names})
    folds: QuerySet[Job, Any] = groups.annotate(key=_SORT_KEYS[sort.name], tie=Max("pk"))
    return sort.rows(folds, after)[: limit.rows]


@compiled_once
def _figures_of_folds(family: Family, runs: Q) -> QuerySet[Job, Any]:
    return _with_figures(family.groups(runs))


def folded(groups: QuerySet[Job, Any]) -> dict[int, Fold]:
    """Sum up each group of tasks, by the primary key of the run that stands for it."""
    return _by_tie(_with_figures(groups))


def _with_figures(groups: QuerySet[Job, Any]) -> QuerySet[Job, Any]:
    return groups.annotate(**{name: compiled(figure, Job) for name, figure in _FIGURES.items()})


def _by_tie(rows: Iterable[dict[str, Any]]) -> dict[int, Fold]:
    return {row["tie"]: _fold_of(row) for row in rows}


def _fold_of(row: dict[str, Any]) -> Fold:
    return Fold(
        runs=row["runs"],
        tasks=row["tasks"],
        failed=row["failed"],
        running=row["running"],
        until=row["by_time"],
        longest_seconds=row["by_elapsed"],
        most_cores=row["by_cores"],
        most_gpus=row["most_gpus"],
        cpu_efficiency=row["by_cpu"],
        memory_efficiency=row["by_memory"],
        gpu_efficiency=row["by_gpu"],
        time_efficiency=row["by_limit"],
        charge_micro_su=row["by_charge"],
        unused_micro_su=row["by_unused"],
        low_cpu_runs=row["low_cpu_runs"],
        low_memory_runs=row["low_memory_runs"],
        low_gpu_runs=row["low_gpu_runs"],
        low_time_runs=row["low_time_runs"],
    )
