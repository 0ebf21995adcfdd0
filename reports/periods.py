"""A stretch of time. Its ends are local to each cluster unless they carry an offset, and the end is exclusive."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from jobs.models import Cluster
from jobs.sources import present
from reports.errors import BadRequestError

PRESETS = {
    "7d": "Last 7 days",
    "30d": "Last 30 days",
    "90d": "Last 90 days",
    "month": "This month",
    "last-month": "Last month",
    "quarter": "This quarter",
    "last-quarter": "Last quarter",
    "year": "This year",
    "last-year": "Last year",
    "all": "All time",
}
DEFAULT_PRESET = "30d"
_DAY = timedelta(days=1)
_EARLIEST, _LATEST = date(1971, 1, 1), date(2200, 1, 1)


def midnight(day: date) -> datetime:
    return datetime.combine(day, time())


def _months(moment: datetime) -> int:
    return moment.year * 12 + moment.month - 1


def epoch(moment: datetime, zone: ZoneInfo) -> int:
    return int(moment.replace(tzinfo=moment.tzinfo or zone).timestamp())


def local(seconds: float | None, cluster: Cluster) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, cluster.zone)


def today(clusters: Iterable[Cluster]) -> date:
    """Return the date in whichever of the clusters is furthest ahead."""
    return max(
        present.now_in(zone).date()
        for zone in [cluster.zone for cluster in clusters] or [ZoneInfo("UTC")]
    )


@dataclass(frozen=True)
class Period:
    start: datetime | None = None
    end: datetime | None = None
    preset: str = ""

    def __post_init__(self) -> None:
        for field, moment in (("start", self.start), ("end", self.end)):
            if moment and not _EARLIEST <= moment.date() <= _LATEST:
                raise BadRequestError(
                    field, f"it must be between {_EARLIEST.year} and {_LATEST.year}"
                )
        since, before = self.bounds(ZoneInfo("UTC"))
        if since >= before:
            raise BadRequestError("end", "it must be after the start, and is itself left out")

    @classmethod
    def of_days(cls, first: date | None, after_last: date | None, preset: str = "") -> "Period":
        return cls(
            midnight(first) if first else None, midnight(after_last) if after_last else None, preset
        )

    @classmethod
    def named(cls, preset: str, day: date) -> "Period":
        if preset == "all":
            return cls(preset=preset)
        if preset.endswith("d"):
            return cls.of_days(day - (int(preset[:-1]) - 1) * _DAY, day + _DAY, preset)
        months = {"month": 1, "quarter": 3, "year": 12}[preset.removeprefix("last-")]

        def first_day(within: date) -> date:
            return date(within.year, (within.month - 1) // months * months + 1, 1)

        if preset.startswith("last-"):
            return cls.of_days(first_day(first_day(day) - _DAY), first_day(day), preset)
        return cls.of_days(first_day(day), day + _DAY, preset)

    def bounds(self, zone: ZoneInfo) -> tuple[int, int]:
        return epoch(self.start or midnight(_EARLIEST), zone), epoch(
            self.end or midnight(_LATEST), zone
        )

    def previous(self) -> "Period | None":
        """Return the period that ends where this one starts: as many whole months, or else of the same length."""
        if not (self.start and self.end):
            return None
        if all(edge == midnight(edge.date().replace(day=1)) for edge in (self.start, self.end)):
            year, month = divmod(2 * _months(self.start) - _months(self.end), 12)
            return (
                Period(midnight(date(year, month + 1, 1)), self.start)
                if year >= _EARLIEST.year
                else None
            )
        length = self.end.replace(tzinfo=None) - self.start.replace(tzinfo=None)
        has_room = timedelta(0) < length < self.start.date() - _EARLIEST
        return Period(self.start - length, self.start) if has_room else None

    @property
    def last_day(self) -> date | None:
        return (self.end - timedelta(seconds=1)).date() if self.end else None

    @property
    def dates(self) -> str:
        first, last = (
            f"{day.day} {day:%b %Y}" if day else "" for day in (self.start, self.last_day)
        )
        return (
            f"{first} to {last}"
            if first and last
            else f"from {first}"
            if first
            else f"to {last}"
            if last
            else "all time"
        )

    @property
    def label(self) -> str:
        return PRESETS.get(self.preset) or self.dates[0].upper() + self.dates[1:]
