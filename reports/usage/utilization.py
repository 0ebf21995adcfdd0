"""What became of a cluster's time: sreport's Utilization. It has no names, so it passes no gate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from django.db.models import Sum

from jobs.figures.efficiency import ratio
from jobs.models import Cluster, HourlyLoad
from jobs.sums.time_steps import DAY
from reports.coverage.recorded import Coverage
from reports.periods import ONE_DAY, Period
from reports.query.capacity import Capacity
from reports.query.sums import Sums
from reports.query.totals import TRES, Totals
from reports.query.utilization import RecordedCapacity
from reports.spans import Span

_HOUR = 3600


@dataclass
class UtilizationRow:
    """In resource-seconds, memory in MiB. These keys are public."""

    cluster: str
    tres: str
    allocated: int
    down: int | None = None
    planned_down: int | None = None
    idle: int | None = None
    planned: int | None = None
    reported: int | None = None
    # Of the allocated time, the part whose use was measured, and how much of that was used.
    measured: int | None = None
    used: int | None = None
    # The reported time for which there are no job records.
    not_recorded: int | None = None

    @property
    def parts(self) -> dict[str, "Part"]:
        """Each amount that is known, as a page shows it."""
        recorded = None
        if self.reported is not None and self.idle is not None:
            recorded = self.reported - (self.not_recorded or 0)
        amounts = {
            "allocated": self.allocated,
            "planned": self.planned if self.tres == "cpu" else None,
            "idle": self.idle,
            "down": self.down,
            "planned_down": self.planned_down,
            "recorded": recorded,
            "not_recorded": self.not_recorded or None,
        }
        return {
            name: Part(TRES[self.tres].in_units(seconds), ratio(seconds, recorded))
            for name, seconds in amounts.items()
            if seconds is not None
        }


@dataclass(frozen=True)
class Part:
    hours: float | None
    share_of_recorded: float | None


@dataclass(frozen=True)
class _Load:
    """The resource-seconds that jobs held, and waited for, in an hour or a day."""

    span: Span
    held: int
    waiting: int = 0


class Utilization:
    def __init__(self, whole_cluster: Sums, coverage: Coverage) -> None:
        self._cluster = whole_cluster.cluster
        self._sums = whole_cluster
        self._whole_span = Span.of(whole_cluster.period, self._cluster)
        self._coverage = coverage
        self.capacity = Capacity(self._cluster, whole_cluster.period)

    @cached_property
    def _covered(self) -> list[Span]:
        return self._coverage.inside(self._whole_span)

    @cached_property
    def by_day(self) -> dict[date, Totals]:
        return self._sums.by(DAY)

    @cached_property
    def totals(self) -> Totals:
        return Totals.of(self.by_day.values())

    def known_capacity(self, tres: str) -> int | None:
        """Return the resource-seconds that the cluster had, over the time that has job records."""
        return self._recorded(tres).known(self._whole_span)

    def held_share(self, tres: str) -> float | None:
        return ratio(self.totals[TRES[tres].column], self.known_capacity(tres))

    def row(self, tres: str) -> UtilizationRow:
        column = TRES[tres].column
        row = UtilizationRow(self._cluster.name, tres, allocated=self.totals[column])
        if self.totals.get(f"{column}_measured"):
            row.measured = self.totals[f"{column}_measured"]
            row.used = self.totals[f"{column}_used"]

        reported = self.capacity.reported(tres).seconds_in(self._whole_span)
        is_known_to_have_none = self.capacity.is_known and not row.allocated
        if reported or is_known_to_have_none:
            row.reported = reported
            row.not_recorded = self._recorded(tres).not_recorded(self._whole_span)
            if self._covered:
                self._divide_spare_time(row, reported - row.not_recorded - row.allocated)
        return row

    def _recorded(self, tres: str) -> RecordedCapacity:
        return RecordedCapacity(self.capacity, self._coverage, self.by_day, tres)

    def _divide_spare_time(self, row: UtilizationRow, spare: int) -> None:
        """Go hour by hour, as Slurm does: a long queue on Monday takes nothing from Sunday's idle.

        Only cores have planned time, so days are fine enough for the other resources.
        """
        reported = self.capacity.reported(row.tres)
        in_maintenance = self.capacity.planned_down(row.tres)
        failed = self.capacity.down(row.tres)
        loads = self._hourly_core_loads() if row.tres == "cpu" else self._daily_loads(row.tres)
        row.planned_down = row.down = row.planned = 0
        overbooked = 0
        for load in loads:
            free = reported.seconds_in(load.span) - load.held
            if free < 0:
                overbooked -= free
                continue
            planned_down = min(in_maintenance.seconds_in(load.span), free)
            down = min(failed.seconds_in(load.span), free - planned_down)
            row.planned_down += planned_down
            row.down += down
            row.planned += min(load.waiting, free - planned_down - down)
        row.idle = max(spare + overbooked - row.planned_down - row.down - row.planned, 0)

    def _daily_loads(self, tres: str) -> Iterator[_Load]:
        for covered in self._covered:
            for day in covered.days(self._cluster):
                span = Span.of_days(day, day + ONE_DAY, self._cluster).overlap(covered)
                yield _Load(span, held=self.by_day.get(day, Totals())[TRES[tres].column])

    def _hourly_core_loads(self) -> Iterator[_Load]:
        for covered in self._covered:
            for load in _whole_hours(self._cluster, covered):
                span = load.span.overlap(covered)
                # An hour that is cut by the period's edge counts in proportion.
                yield _Load(
                    span,
                    held=load.held * span.seconds // _HOUR,
                    waiting=load.waiting * span.seconds // _HOUR,
                )


def _whole_hours(cluster: Cluster, span: Span) -> Iterator[_Load]:
    """Only changes are stored, so carry the cores held and waiting from each hour to the next."""
    first_hour = span.since // _HOUR * _HOUR
    stored = HourlyLoad.objects.filter(cluster=cluster)
    earlier = stored.filter(hour__lt=first_hour).aggregate(
        held=Sum("held_change", default=0), waiting=Sum("waiting_change", default=0)
    )
    cores_held = earlier["held"]
    cores_waiting = earlier["waiting"]
    inside = stored.filter(hour__gte=first_hour, hour__lt=span.before)
    changes = {change.hour: change for change in inside}
    unchanged = HourlyLoad(held_change=0, held_seconds=0, waiting_change=0, waiting_seconds=0)
    for hour in range(first_hour, span.before, _HOUR):
        change = changes.get(hour, unchanged)
        yield _Load(
            Span(hour, hour + _HOUR),
            held=cores_held * _HOUR + change.held_seconds,
            waiting=cores_waiting * _HOUR + change.waiting_seconds,
        )
        cores_held += change.held_change
        cores_waiting += change.waiting_change


def utilization_rows(
    clusters: Sequence[Cluster], period: Period, tres_names: Sequence[str]
) -> list[UtilizationRow]:
    rows = []
    for cluster in clusters:
        utilization = Utilization(Sums(cluster, period), Coverage(cluster))
        rows += [utilization.row(tres) for tres in tres_names]
    return rows
