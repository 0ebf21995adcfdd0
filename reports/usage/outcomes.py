"""CPU time by how runs ended. Over the time limit is a part of failed, so the three must not be added."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, F, Q, Sum, TextField, Value
from django.db.models.functions import Cast, Left, Length, RPad

from jobs.figures.efficiency import ratio
from jobs.models import Cluster, ParallelTask
from jobs.sources.records import Outcome, Scheduler
from reports.periods import Period

GROUPINGS = ("priority", "qos", "queue")
ALL, UNKNOWN = "all", "unknown"


@dataclass
class OutcomeRow:
    """These keys are public. CPU seconds are null where runs started but none was measured."""

    cluster: str
    outcome: str
    group: str
    cpu_seconds: float | None
    fraction: float | None
    runs: int


def default_grouping(cluster: Cluster) -> str:
    return {"slurm": "qos", "pbs": "queue", "gridengine": "priority"}[cluster.scheduler]


def outcome_rows(cluster: Cluster, period: Period, by: str) -> list[OutcomeRow]:
    """Count the runs that ended in the period. These are totals with no names, so they pass no gate."""
    since, before = period.bounds(cluster.zone)
    is_grid_engine, is_banded = (
        cluster.scheduler == Scheduler.GRID_ENGINE,
        by == "priority" and cluster.scheduler == Scheduler.SLURM,
    )
    key: Any = F(by)
    if is_banded:
        # Slurm's priorities are nearly all distinct, so keep the first digit: 3000 to 3999, 10000 to 19999.
        digits = Cast("priority", TextField())
        key = RPad(Left(digits, 1), Length(digits), Value("0"), output_field=TextField())
    # On Grid Engine each line of the log counts under its own outcome, a parallel job's tasks included.
    cpu = "accounted_cpu_seconds" if is_grid_engine else "cpu_seconds_used"
    ended = cluster.jobs.filter(until__gte=since, until__lt=before).exclude(outcome="")
    cells = list(
        ended.values_list("outcome", key).annotate(
            seconds=Sum(cpu), runs=Count("*"), started=Count("pk", filter=Q(start__isnull=False))
        )
    )
    if is_grid_engine:
        tasks = ParallelTask.objects.filter(cluster=cluster, end__gte=since, end__lt=before)
        summed = tasks.values_list("outcome", Value("") if by == "qos" else by).annotate(
            seconds=Sum("cpu_seconds")
        )
        cells += [(*cell, 0, 0) for cell in summed]

    seconds: dict[tuple[str, Any], float] = defaultdict(float)
    runs: dict[tuple[str, Any], int] = defaultdict(int)
    measured, started = set(), set()
    for outcome, value, cpu_seconds, run_count, started_count in cells:
        for group in (None, _group(value, is_banded)):
            for name in {outcome, Outcome.SUCCESS if outcome == Outcome.SUCCESS else Outcome.FAIL}:
                seconds[name, group] += cpu_seconds or 0
                runs[name, group] += run_count
            measured |= {group} if cpu_seconds is not None else set()
            started |= {group} if started_count else set()
    groups = [None, *sorted({group for _, group in runs if group})]
    return [
        OutcomeRow(
            cluster.name,
            outcome.value,
            group[2] if group else ALL,
            seconds[outcome, group] if group in measured or group not in started else None,
            ratio(
                seconds[outcome, group],
                seconds[Outcome.SUCCESS, group] + seconds[Outcome.FAIL, group],
            ),
            runs[outcome, group],
        )
        for outcome in Outcome
        for group in groups
    ]


def _group(value: Any, is_banded: bool) -> tuple[bool, int, str]:
    """Return a group's sort key, ending in its label."""
    if value is None or value == "":
        return True, 0, UNKNOWN
    if is_banded and len(value) > 1:
        return False, int(value), f"{value}-{value[0]}{'9' * (len(value) - 1)}"
    return False, int(value) if is_banded or isinstance(value, int) else 0, str(value)
