"""A period of time, and the presets that name one."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta

from jobs import present
from jobs.models import Cluster
from reports.errors import BadRequestError

PRESETS = {
    "7d": "Last 7 days",
    "30d": "Last 30 days",
    "90d": "Last 90 days",
    "12m": "Last 12 months",
    "month": "This month",
    "last-month": "Last month",
    "quarter": "This quarter",
    "last-quarter": "Last quarter",
    "year": "This year",
    "last-year": "Last year",
    "all": "All time",
}
DEFAULT_PRESET = "30d"
ONE_DAY = timedelta(days=1)

_DAYS_IN_PRESET = {"7d": 7, "30d": 30, "90d": 90}
_MONTHS_IN_PRESET = {"month": 1, "quarter": 3, "year": 12, "12m": 12}
EARLIEST_DAY = date(1971, 1, 1)
LATEST_DAY = date(2200, 1, 1)
_UTC = ZoneInfo("UTC")


def midnight(day: date) -> datetime:
    return datetime.combine(day, time())


def epoch(moment: datetime, zone: ZoneInfo) -> int:
    """Return epoch seconds. The zone counts only where the moment has no offset of its own."""
    return int(moment.replace(tzinfo=moment.tzinfo or zone).timestamp())


def local(seconds: float | None, cluster: Cluster) -> datetime | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, cluster.zone)


def day_of(seconds: float, cluster: Cluster) -> date:
    return datetime.fromtimestamp(seconds, cluster.zone).date()


def start_of(day: date, cluster: Cluster) -> int:
    """Return the first second of a day on the cluster."""
    return epoch(midnight(day), cluster.zone)


def today(clusters: Iterable[Cluster]) -> date:
    """Return the date in whichever of the clusters is furthest ahead."""
    zones = [cluster.zone for cluster in clusters] or [_UTC]
    return max(present.now_in(zone).date() for zone in zones)


def day_label(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


@dataclass(frozen=True)
class Period:
    """Its ends are local to each cluster unless they carry an offset. The end is left out."""

    start: datetime | None = None
    end: datetime | None = None
    preset: str = ""

    def __post_init__(self) -> None:
        _check_year("start", self.start)
        _check_year("end", self.end)
        since, before = self.bounds(_UTC)
        if since >= before:
            raise BadRequestError("end", "it must be after the start, and is itself left out")

    @classmethod
    def of_days(cls, first: date | None, after_last: date | None, preset: str = "") -> "Period":
        start = midnight(first) if first else None
        end = midnight(after_last) if after_last else None
        return cls(start, end, preset)

    @classmethod
    def named(cls, preset: str, day: date) -> "Period":
        """Return what a preset means on a day."""
        if preset == "all":
            return cls(preset=preset)
        tomorrow = day + ONE_DAY
        if preset in _DAYS_IN_PRESET:
            return cls.of_days(tomorrow - timedelta(days=_DAYS_IN_PRESET[preset]), tomorrow, preset)
        months = _MONTHS_IN_PRESET[preset.removeprefix("last-")]
        if preset == "12m":
            return cls.of_days(day - relativedelta(months=months - 1, day=1), tomorrow, preset)
        first_day = day - relativedelta(months=(day.month - 1) % months, day=1)
        if preset.startswith("last-"):
            return cls.of_days(first_day - relativedelta(months=months), first_day, preset)
        return cls.of_days(first_day, tomorrow, preset)

    def bounds(self, zone: ZoneInfo) -> tuple[int, int]:
        """Return its first second and the one after its last."""
        since = epoch(self.start or midnight(EARLIEST_DAY), zone)
        before = epoch(self.end or midnight(LATEST_DAY), zone)
        return since, before

    def previous(self) -> "Period | None":
        """Return the period to compare this one with.

        Calendar periods go back by whole months, so the month so far is compared with the same days
        of last month. Any other is compared with the same length of time just before it.
        """
        if self.start is None or self.end is None:
            return None
        step = self._step_back(self.start.replace(tzinfo=None), self.end.replace(tzinfo=None))
        try:
            return Period(self.start - step, self.end - step)
        except BadRequestError:  # it would begin before the earliest year
            return None

    def _step_back(self, start: datetime, end: datetime) -> relativedelta | timedelta:
        if self.preset in _MONTHS_IN_PRESET:
            return relativedelta(months=_MONTHS_IN_PRESET[self.preset])
        if _starts_a_month(start) and _starts_a_month(end):
            return relativedelta(end, start)
        return end - start

    @property
    def last_day(self) -> date | None:
        if self.end is None:
            return None
        return (self.end - timedelta(seconds=1)).date()

    @property
    def has_time_of_day(self) -> bool:
        return any(edge.time() != time() for edge in (self.start, self.end) if edge)

    @property
    def dates(self) -> str:
        """Say when it is, for the middle of a sentence."""
        first, last = self._edge_labels()
        if first and last:
            return first if first == last else f"{first} to {last}"
        if first:
            return f"from {first}"
        if last:
            return f"to {last}"
        return "all time"

    def _edge_labels(self) -> tuple[str, str]:
        if self.has_time_of_day:
            return _moment_label(self.start), _moment_label(self.end)
        first = day_label(self.start) if self.start else ""
        last = day_label(self.last_day) if self.last_day else ""
        return first, last

    @property
    def label(self) -> str:
        if self.preset:
            return PRESETS[self.preset]
        return self.dates[0].upper() + self.dates[1:]

    @property
    def parameters(self) -> dict[str, str]:
        """What asks for it in an address."""
        if self.preset or not (self.start or self.end):
            return {"period": self.preset or "all"}
        edges = {"start": self.start, "end": self.end}
        return {
            name: edge.isoformat().removesuffix("T00:00:00") for name, edge in edges.items() if edge
        }


def _check_year(field: str, moment: datetime | None) -> None:
    if moment and not EARLIEST_DAY <= moment.date() <= LATEST_DAY:
        raise BadRequestError(
            field, f"it must be between {EARLIEST_DAY.year} and {LATEST_DAY.year}"
        )


def _starts_a_month(moment: datetime) -> bool:
    return moment.day == 1 and moment.time() == time()


def _moment_label(moment: datetime | None) -> str:
    if moment is None:
        return ""
    return f"{day_label(moment)} {moment:%H:%M %Z}".rstrip()
