"""What the routes of every subject share."""

from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from ninja import Schema

from reports.periods import Period

_Row = TypeVar("_Row")


@dataclass
class Items(Generic[_Row]):
    items: list[_Row]
    # Pass it as `after` for the next page. Most lists have only one.
    next: str | None = None


class Scope(Schema):
    cluster: str = ""
    start: datetime | None = None
    end: datetime | None = None

    def period(self) -> Period:
        return Period(self.start, self.end)
