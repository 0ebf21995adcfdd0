"""A question as it is typed, and its answer as plain rows. Page, API and command share both."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, make_dataclass
from functools import cached_property
from typing import Any, TypeVar

from django.db.models import Q

from jobs.models import Cluster, User
from jobs.sources.labels import label_name
from jobs.sums.measures import CORE_HOURS, Measure, Unit
from reports.errors import BadRequestError, did_you_mean
from reports.explore.dimensions import every_dimension
from reports.notes.conditions import compile_filter
from reports.periods import Period
from reports.query.questions import MEASURES, AnyDimension, Row, query

MAX_DIMENSIONS = 6

_Word = TypeVar("_Word")


@dataclass(frozen=True)
class Question:
    by: tuple[AnyDimension, ...]
    show: tuple[Measure, ...]
    # In the note rules' language. It is checked when the question is answered.
    where: str = ""

    @classmethod
    def read(cls, by: str, show: str, where: str = "") -> "Question":
        """`by` and `show` are names with commas between them."""
        dimensions = _named("by", by, every_dimension())
        if len(dimensions) > MAX_DIMENSIONS:
            raise BadRequestError("by", f"it can have at most {MAX_DIMENSIONS} dimensions")
        return cls(dimensions, _named("show", show, MEASURES) or (CORE_HOURS,), where.strip())

    @property
    def parameters(self) -> dict[str, str]:
        """What asks for it in an address."""
        spelled = {
            "by": ",".join(dimension.name for dimension in self.by),
            "show": ",".join(measure.name for measure in self.show),
            "where": self.where,
        }
        return {name: text for name, text in spelled.items() if text}

    @property
    def title(self) -> str:
        """Such as "GPU-hours by department and month"."""
        first, *later = [measure.title for measure in self.show]
        measures = _listed([first, *map(in_sentence, later)])
        if not self.by:
            return measures
        return f"{measures} by {_listed([in_sentence(each.title) for each in self.by])}"

    @cached_property
    def condition(self) -> Q:
        if not self.where:
            return Q()
        return compile_filter(self.where)

    def check(self) -> None:
        """Raise BadRequestError if it could not be answered for any cluster or period."""
        self.rows(User.operator(), [], Period())

    def rows(self, viewer: User, clusters: Iterable[Cluster], period: Period) -> list[Row]:
        return query(viewer, clusters, period, self.by, self.show, self.condition)

    @cached_property
    def row_type(self) -> type:
        """A dataclass with a field for each dimension and measure, for JSON and CSV."""
        names = [each.name for each in (*self.by, *self.show)]
        if self._shows_money:
            names.append("currency")
        return make_dataclass("ExploreRow", names)

    def plain_row(self, row: Row) -> Any:
        cells: list[Any] = [
            dimension.label(value) for dimension, value in zip(self.by, row.values, strict=True)
        ]
        cells += map(row.figure, self.show)
        if self._shows_money:
            cells.append(row.currency)
        return self.row_type(*cells)

    @property
    def _shows_money(self) -> bool:
        return any(measure.unit is Unit.MONEY for measure in self.show)


def _named(field: str, text: str, words: Mapping[str, _Word]) -> tuple[_Word, ...]:
    """A label can be asked for as its column was headed, such as Cost centre."""
    names = dict.fromkeys(filter(None, map(label_name, text.split(","))))
    for name in names:
        if name not in words:
            hint = did_you_mean(name, words)
            problem = f"there is no {name[:60]!r}.{hint} Choose from {', '.join(words)}"
            raise BadRequestError(field, problem)
    return tuple(words[name] for name in names)


def in_sentence(title: str) -> str:
    """Lower the first letter, unless it is that of a word such as GPU."""
    if title[1:2].isupper():
        return title
    return title[:1].lower() + title[1:]


def _listed(words: list[str]) -> str:
    if len(words) == 1:
        return words[0]
    return f"{', '.join(words[:-1])} and {words[-1]}"
