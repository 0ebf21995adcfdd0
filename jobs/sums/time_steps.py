"""The steps that time can be cut into, from a day to a year."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta


@dataclass(frozen=True, eq=False)
class TimeStep:
    """A step is known by its first day, in the cluster's zone."""

    name: str
    title: str
    length: timedelta | relativedelta
    first_day: Callable[[date], date]
    label: Callable[[date], str]

    @property
    def is_whole_months(self) -> bool:
        return isinstance(self.length, relativedelta)

    def first_day_at(self, moment: int, zone: ZoneInfo) -> date:
        return self.first_day(datetime.fromtimestamp(moment, zone).date())

    def starts_between(self, since: int, before: int, zone: ZoneInfo) -> list[int]:
        """Return the first second of each step that begins after `since` and before `before`."""
        starts = []
        day = self.first_day_at(since, zone) + self.length
        while (start := first_second(day, zone)) < before:
            starts.append(start)
            day += self.length
        return starts


def first_second(day: date, zone: ZoneInfo) -> int:
    return int(datetime.combine(day, time(), zone).timestamp())


def _monday(day: date) -> date:
    return day - timedelta(days=day.weekday())


def _first_of_month(day: date) -> date:
    return day.replace(day=1)


def _first_of_quarter(day: date) -> date:
    return date(day.year, day.month - (day.month - 1) % 3, 1)


def _first_of_year(day: date) -> date:
    return date(day.year, 1, 1)


def _quarter_label(day: date) -> str:
    return f"{day.year}-Q{(day.month + 2) // 3}"


DAY = TimeStep("day", "Day", timedelta(days=1), lambda day: day, date.isoformat)
WEEK = TimeStep("week", "Week", timedelta(weeks=1), _monday, "{:%G-W%V}".format)
MONTH = TimeStep("month", "Month", relativedelta(months=1), _first_of_month, "{:%Y-%m}".format)
QUARTER = TimeStep("quarter", "Quarter", relativedelta(months=3), _first_of_quarter, _quarter_label)
YEAR = TimeStep("year", "Year", relativedelta(years=1), _first_of_year, "{:%Y}".format)

TIME_STEPS = {step.name: step for step in (DAY, WEEK, MONTH, QUARTER, YEAR)}
