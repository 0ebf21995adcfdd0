"""The order of a list of runs, and the cursor by which it is read a page at a time."""

import math
from dataclasses import dataclass
from typing import Any, TypeVar

from django.db.models import Case, F, Q, QuerySet

from jobs.models import Job
from jobs.models.job_filters import trusted_cpu, trusted_memory
from reports.errors import BadRequestError

SORTS: dict[str, F | Case] = {
    "time": F("until"),
    "elapsed": F("elapsed_seconds"),
    "cores": F("cores"),
    "cpu": trusted_cpu("cpu_efficiency"),
    "memory": trusted_memory("memory_efficiency"),
    "gpu": F("gpu_efficiency"),
    "limit": F("time_efficiency"),
    "charge": F("charge_micro_su"),
    "unused": F("unused_micro_su"),
}
DEFAULT_SORT = "-time"
_LARGEST_IN_A_DATABASE = 2**63 - 1

_Rows = TypeVar("_Rows", bound=QuerySet[Any, Any])


@dataclass(frozen=True)
class Place:
    """Where a row stands in a list: by its sort key, and then by a run's primary key."""

    key: int | float | None
    tie: int

    @classmethod
    def of_cursor(cls, cursor: str) -> "Place | None":
        if not cursor:
            return None
        key, _, tie = cursor.partition("_")
        try:
            return cls(_number(key) if key else None, int(_number(tie)))
        except (ValueError, OverflowError):
            raise BadRequestError("after", "it must be the `next` of the page before") from None

    @property
    def cursor(self) -> str:
        if self.key is None:
            return f"_{self.tie}"
        return f"{self.key}_{self.tie}"


def _number(text: str) -> float:
    number = int(text) if text.isdecimal() else float(text)
    if not math.isfinite(number) or abs(number) > _LARGEST_IN_A_DATABASE:
        raise ValueError(text)
    return number


@dataclass(frozen=True)
class Sort:
    """Unknown figures come last in either direction."""

    name: str
    descending: bool

    @classmethod
    def parse(cls, text: str) -> "Sort":
        name = text.removeprefix("-")
        if name not in SORTS:
            choices = ", ".join(SORTS)
            raise BadRequestError("sort", f"choose from {choices}; - puts the largest first")
        return cls(name, descending=text.startswith("-"))

    def __str__(self) -> str:
        return f"-{self.name}" if self.descending else self.name

    @property
    def is_by_time(self) -> bool:
        return self.name == "time"

    def runs(self, runs: QuerySet[Job], after: Place | None = None) -> QuerySet[Any, Any]:
        return self.rows(runs.annotate(key=SORTS[self.name], tie=F("pk")), after)

    def rows(self, rows: _Rows, after: Place | None) -> _Rows:
        """Order rows that have a `key` and a `tie`, leaving out those up to a place."""
        if after:
            rows = rows.filter(self._beyond(after))
        # The time is never null, and saying nothing about nulls lets its index give the order.
        nulls_last = None if self.is_by_time else True
        if self.descending:
            return rows.order_by(F("key").desc(nulls_last=nulls_last), "-tie")
        return rows.order_by(F("key").asc(nulls_last=nulls_last), "tie")

    def rank(self, place: Place) -> tuple[bool, float, int]:
        """Return a key by which Python sorts as `rows` does."""
        sign = -1 if self.descending else 1
        return place.key is None, sign * (place.key or 0), sign * place.tie

    def _beyond(self, place: Place) -> Q:
        past = "lt" if self.descending else "gt"
        wins_tie = Q((f"tie__{past}", place.tie))
        if place.key is None:
            return Q(key__isnull=True) & wins_tie
        # Written with one plain bound on the key, so that an index can start there.
        at_or_past = Q((f"key__{past}e", place.key))
        beyond = at_or_past & (Q((f"key__{past}", place.key)) | wins_tie)
        if self.is_by_time:
            return beyond
        return beyond | Q(key__isnull=True)


EVERY_SORT = [Sort(name, descending) for name in SORTS for descending in (True, False)]
