"""CPU time by how runs ended. These are totals with no names, so they pass no gate."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db.models import F, Sum, Value

from jobs.figures.efficiency import ratio
from jobs.models import Cluster, ParallelTask
from jobs.sources.records import Outcome, Scheduler
from jobs.sums.dimensions import OUTCOME, PRIORITY_BAND, QOS, QUEUE, UNKNOWN_BAND
from jobs.sums.measures import OUTCOME_AMOUNTS
from reports.periods import Period
from reports.query.sums import Sums
from reports.spans import Span

_DIMENSIONS = {"priority": PRIORITY_BAND, "qos": QOS, "queue": QUEUE}
GROUPINGS = {name: dimension.title for name, dimension in _DIMENSIONS.items()}
ALL = "all"
UNKNOWN = "unknown"
_USUAL_GROUPING = {
    Scheduler.SLURM: "qos",
    Scheduler.PBS: "queue",
    Scheduler.GRID_ENGINE: "priority",
}


@dataclass
class OutcomeRow:
    """These keys are public. CPU seconds are null where runs started but none was measured."""

    cluster: str
    outcome: str
    group: str
    cpu_seconds: float | None
    fraction: float | None
    runs: int


@dataclass
class OutcomeLine:
    """One group's three rows. Over the limit is a part of failed, so they must not be added."""

    group: str
    succeeded: OutcomeRow
    failed: OutcomeRow
    over_time_limit: OutcomeRow

    @property
    def failed_otherwise_fraction(self) -> float:
        return (self.failed.fraction or 0) - (self.over_time_limit.fraction or 0)


@dataclass(frozen=True)
class _Count:
    """Some runs with the same outcome. `value` is their queue, QOS or band of priority."""

    outcome: str
    value: str | int
    cpu_seconds: float | None
    runs: int = 0
    started: int = 0


@dataclass
class _GroupSums:
    cpu_seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    runs: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    has_started_runs: bool = False
    has_measured_runs: bool = False

    def add(self, count: _Count) -> None:
        outcomes = [count.outcome]
        if count.outcome == Outcome.EXCEEDED_TIME_LIMIT:
            outcomes.append(Outcome.FAIL)
        for outcome in outcomes:
            self.cpu_seconds[outcome] += count.cpu_seconds or 0
            self.runs[outcome] += count.runs
        self.has_started_runs |= count.started > 0
        self.has_measured_runs |= count.cpu_seconds is not None


class Outcomes:
    """The runs that ended in a period. Without `by`, they are grouped as suits the scheduler."""

    def __init__(self, cluster: Cluster, period: Period, by: str | None = None) -> None:
        self.cluster = cluster
        self.period = period
        self.by = by or _USUAL_GROUPING[Scheduler(cluster.scheduler)]
        self.heading = GROUPINGS[self.by]
        self.what_counts_as_failed = what_counts_as_failed(cluster)
        # The first line is the sum of the others.
        self.lines = self._lines()

    @property
    def all(self) -> OutcomeLine:
        return self.lines[0]

    @property
    def has_runs(self) -> bool:
        return bool(self.all.succeeded.runs or self.all.failed.runs)

    def rows(self) -> list[OutcomeRow]:
        return [
            *(line.succeeded for line in self.lines),
            *(line.failed for line in self.lines),
            *(line.over_time_limit for line in self.lines),
        ]

    def _lines(self) -> list[OutcomeLine]:
        whole = _GroupSums()
        groups: dict[Any, _GroupSums] = defaultdict(_GroupSums)
        for count in self._counts():
            whole.add(count)
            groups[count.value].add(count)
        unknown = groups.pop(UNKNOWN_BAND if self.by == "priority" else "", None)
        lines = [self._line(ALL, whole)]
        lines += [self._line(self._label(value), groups[value]) for value in sorted(groups)]
        if unknown:
            lines.append(self._line(UNKNOWN, unknown))
        return lines

    def _label(self, value: str | int) -> str:
        """Slurm's priorities are nearly all different, so they are banded: 3000-3999."""
        text = str(value)
        is_band = self.by == "priority" and self.cluster.scheduler == Scheduler.SLURM
        if is_band and len(text) > 1:
            return f"{text}-{text.replace('0', '9')}"
        return text

    def _line(self, group: str, sums: _GroupSums) -> OutcomeLine:
        all_cpu_seconds = sums.cpu_seconds[Outcome.SUCCESS] + sums.cpu_seconds[Outcome.FAIL]
        is_unknown = sums.has_started_runs and not sums.has_measured_runs

        def row(outcome: Outcome) -> OutcomeRow:
            return OutcomeRow(
                cluster=self.cluster.name,
                outcome=outcome.value,
                group=group,
                cpu_seconds=None if is_unknown else sums.cpu_seconds[outcome],
                fraction=ratio(sums.cpu_seconds[outcome], all_cpu_seconds),
                runs=sums.runs[outcome],
            )

        return OutcomeLine(
            group,
            succeeded=row(Outcome.SUCCESS),
            failed=row(Outcome.FAIL),
            over_time_limit=row(Outcome.EXCEEDED_TIME_LIMIT),
        )

    def _counts(self) -> Iterator[_Count]:
        yield from self._counts_from_runs()
        if self.cluster.scheduler == Scheduler.GRID_ENGINE:
            yield from self._counts_from_parallel_tasks()

    def _counts_from_runs(self) -> Iterator[_Count]:
        keys = (OUTCOME, _DIMENSIONS[self.by])
        groups = Sums(self.cluster, self.period).by_each(keys, OUTCOME_AMOUNTS)
        for (outcome, value), sums in groups.items():
            cpu_seconds = None
            if sums["runs_measured"]:
                cpu_seconds = sums["cpu_seconds"] + sums["cpu_micros"] / 1e6
            yield _Count(outcome, value, cpu_seconds, sums.runs, sums["runs_started"])

    def _counts_from_parallel_tasks(self) -> Iterator[_Count]:
        """On Grid Engine each line of the log counts under its own outcome. A task has no QOS."""
        span = Span.of(self.period, self.cluster)
        tasks = ParallelTask.objects.filter(
            cluster=self.cluster, end__gte=span.since, end__lt=span.before
        )
        key = Value("") if self.by == "qos" else F(self.by)
        for sums in tasks.values("outcome", value=key).annotate(cpu=Sum("cpu_seconds")):
            yield _Count(sums["outcome"], sums["value"], sums["cpu"])


def outcome_rows(clusters: Sequence[Cluster], period: Period, by: str | None) -> list[OutcomeRow]:
    return [row for cluster in clusters for row in Outcomes(cluster, period, by).rows()]


def what_counts_as_failed(cluster: Cluster) -> str:
    """Say why this count of failures is not the number of Failed jobs in the job list."""
    if cluster.scheduler == Scheduler.GRID_ENGINE:
        return (
            "As in Grid Engine's own records, a run fails here only if it was stopped or could "
            "not start. A script that ends with an error is a success here, and Failed in the "
            "job list."
        )
    return (
        "Every run that did not complete counts as failed here, even one that was cancelled or "
        "requeued. The job list gives each its own state."
    )
