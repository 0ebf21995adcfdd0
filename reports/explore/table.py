"""Lays an answer out as a table: a line for each group, or one dimension down and one across."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cache, cached_property
from typing import Any

from jobs.figures.efficiency import ratio
from jobs.sums.measures import Measure
from jobs.sums.summing import Names
from jobs.sums.time_steps import WEEK, TimeStep
from reports.explore.answer import Answer
from reports.explore.axes import Axis, Folded, regroup
from reports.explore.measures import change_text, figure_text, is_a_sum, measured_text
from reports.explore.question import Question
from reports.periods import Period
from reports.query.questions import Row
from reports.spans import Span

MOST_VALUES_DOWN = 20
MOST_VALUES_ACROSS = 8
MOST_STEPS_ACROSS = 14
MOST_LINES = 400
# The limits above for a reader who asks to see all.
MOST_LINES_OF_ALL = 3000


@dataclass(frozen=True)
class Heading:
    words: str
    note: str = ""
    is_others: bool = False
    closer_look: Question | None = None


@dataclass(frozen=True)
class Cell:
    """It is blank where the group has no runs."""

    text: str = ""
    jobs_url: str = ""
    measured: str = ""
    change: str = ""


@dataclass(frozen=True)
class Line:
    headings: list[Heading]
    cells: list[Cell] = field(default_factory=list)
    # Its part of the first measure's total.
    share: float | None = None


class Table:
    def __init__(self, answer: Answer, shows_all: bool = False, may_go_across: bool = True) -> None:
        self._answer = answer
        self._measures = answer.question.show
        self._most_lines = MOST_LINES_OF_ALL if shows_all else MOST_LINES
        most_down = MOST_LINES_OF_ALL if shows_all else MOST_VALUES_DOWN
        first_measure = self._measures[0]
        by = answer.question.by
        self.down = [Axis(each, by, answer.rows, first_measure, most_down) for each in by]
        self.across: Axis | None = None
        if may_go_across and len(self.down) == 2 and len(self._measures) == 1:
            across = self.down.pop(_place_to_go_across(self.down))
            self.across = Axis(across.dimension, by, answer.rows, first_measure, MOST_VALUES_ACROSS)
        self.has_shares = bool(self.down) and is_a_sum(first_measure)
        self._groups = cache(self._regroup)
        self._earlier_groups = cache(self._regroup_earlier)

    @property
    def titles_down(self) -> list[str]:
        return ["Week from" if a.dimension is WEEK else a.dimension.title for a in self.down]

    @property
    def headings_across(self) -> list[Heading]:
        if self.across is None:
            return [Heading(measure.title) for measure in self._measures]
        return [*(self._heading(self.across, each) for each in self.across.values), Heading("All")]

    @cached_property
    def _places_of_lines(self) -> list[Names]:
        if not self.down:
            return []
        ranks = [{value: rank for rank, value in enumerate(axis.values)} for axis in self.down]

        def order(values: Names) -> list[int]:
            return [rank[value] for rank, value in zip(ranks, values, strict=True)]

        return sorted(self._groups(tuple(self.down)), key=order)

    @cached_property
    def lines(self) -> list[Line]:
        shown = self._places_of_lines[: self._most_lines]
        return [self._line(dict(zip(self.down, values, strict=True))) for values in shown]

    @property
    def lines_left_out(self) -> int:
        return max(len(self._places_of_lines) - self._most_lines, 0)

    @cached_property
    def total(self) -> Line:
        return self._line({})

    def _line(self, values: dict[Axis, Any]) -> Line:
        headings = [self._heading(axis, value) for axis, value in values.items()]
        cells = []
        if self.across:
            [measure] = self._measures
            for value in self.across.values:
                cells.append(self._cell(values | {self.across: value}, measure))
        cells += [self._cell(values, measure) for measure in self._measures]
        return Line(headings, cells, self._share(values))

    def _share(self, values: Mapping[Axis, Any]) -> float | None:
        if not self.has_shares:
            return None
        measure = self._measures[0]
        row = self._groups(tuple(values))[tuple(values.values())]
        return ratio(row.figure(measure), self._groups(())[()].figure(measure))

    def _heading(self, axis: Axis, value: Any) -> Heading:
        dimension = axis.dimension
        note = ""
        if isinstance(dimension, TimeStep) and self._is_cut_short(dimension, value):
            note = "in part"
        closer_look = self._answer.closer_look(dimension, value)
        return Heading(axis.words(value), note, value is Folded.OTHERS, closer_look)

    def _is_cut_short(self, step: TimeStep, first_day: date) -> bool:
        """Whether the period, the present or a gap in the records leaves part of a step out."""
        whole_on_some_cluster = False
        for coverage in self._answer.coverages:
            whole = Span.of_days(first_day, first_day + step.length, coverage.cluster)
            counted = coverage.inside(whole.overlap(Span.of(self._answer.period, coverage.cluster)))
            if counted == [whole]:
                whole_on_some_cluster = True
            elif counted:
                return True
        return not whole_on_some_cluster

    def _cell(self, values: Mapping[Axis, Any], measure: Measure) -> Cell:
        axes = tuple(values)
        place = tuple(values.values())
        row = self._groups(axes).get(place)
        if row is None:
            return Cell()
        return Cell(
            text=figure_text(measure, row),
            jobs_url=self._answer.jobs_url(values, measure),
            measured=measured_text(measure, row),
            change=self._change(axes, row, measure),
        )

    def _change(self, axes: tuple[Axis, ...], row: Row, measure: Measure) -> str:
        """A step of time has no twin in the period before, and a full grid would be too busy."""
        is_inside_grid = self.across is not None and len(axes) > 1
        if is_inside_grid or any(axis.is_time for axis in axes) or not self.period_before:
            return ""
        earlier = self._earlier_groups(axes).get(row.values, Row(row.values))
        return change_text(measure, row, earlier)

    @property
    def period_before(self) -> Period | None:
        if self._answer.earlier is None:
            return None
        return self._answer.earlier[0]

    def _regroup(self, axes: Sequence[Axis]) -> dict[Names, Row]:
        return regroup(self._answer.rows, axes)

    def _regroup_earlier(self, axes: Sequence[Axis]) -> dict[Names, Row]:
        _, rows = self._answer.earlier or (None, [])
        return regroup(rows, axes)


def _place_to_go_across(axes: list[Axis]) -> int:
    """Time reads best from left to right, for as long as it fits. Otherwise the second goes."""
    for place, axis in enumerate(axes):
        if axis.is_time:
            return place if len(axis.values) <= MOST_STEPS_ACROSS else 1 - place
    return 1
