"""Which of a dimension's values a table or a chart shows, and in which order."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import Enum
from typing import Any

from jobs.sums.measures import Measure
from jobs.sums.summing import Names
from jobs.sums.time_steps import TimeStep
from reports.explore.dimensions import has_own_order, words_for
from reports.explore.measures import weight_of
from reports.query.questions import CLUSTER, AnyDimension, Row


class Folded(Enum):
    """Stands among an axis's values for its long tail."""

    OTHERS = "others"


class Axis:
    """Time and bands keep their own order. Anything else has its largest values first.

    The group that has no value comes last and is never folded, so its size is always seen.
    """

    def __init__(
        self,
        dimension: AnyDimension,
        by: Sequence[AnyDimension],
        rows: Sequence[Row],
        measure: Measure,
        most_values: int,
    ) -> None:
        """`by` lists all the dimensions of the rows. `measure` says which values are largest."""
        self.dimension = dimension
        self._place = by.index(dimension)
        weights: dict[Any, float] = defaultdict(float)
        for row in rows:
            weights[row.values[self._place]] += weight_of(measure, row)
        self._no_values = [value for value in weights if dimension.label(value) is None]
        self.kept = sorted(weights.keys() - self._no_values)
        self.folded_count = 0
        if isinstance(dimension, TimeStep):
            self.kept = _every_step(dimension, self.kept)
        elif not has_own_order(dimension):
            self.kept.sort(key=weights.__getitem__, reverse=True)
            self._fold(most_values)
        self._kept = set(self.kept)

    def _fold(self, most_values: int) -> None:
        if len(self.kept) > most_values and self.dimension is not CLUSTER:
            self.folded_count = len(self.kept) - (most_values - 1)
            del self.kept[most_values - 1 :]

    @property
    def is_time(self) -> bool:
        return isinstance(self.dimension, TimeStep)

    @property
    def values(self) -> list[Any]:
        others = [Folded.OTHERS] if self.folded_count else []
        return [*self.kept, *others, *self._no_values]

    def value_of(self, row: Row) -> Any:
        value = row.values[self._place]
        if self.folded_count and value not in self._kept and not self.is_no_value(value):
            return Folded.OTHERS
        return value

    def is_no_value(self, value: Any) -> bool:
        return value is not Folded.OTHERS and self.dimension.label(value) is None

    def words(self, value: Any) -> str:
        if value is Folded.OTHERS:
            return f"{self.folded_count:,} others"
        return words_for(self.dimension, value)


def regroup(rows: Iterable[Row], axes: Sequence[Axis]) -> dict[Names, Row]:
    """Join the rows that have the same place on these axes. With none, that gives the total."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(axis.value_of(row) for axis in axes)].append(row)
    return {values: Row.of(values, group) for values, group in groups.items()}


def _every_step(step: TimeStep, first_days: list[Any]) -> list[Any]:
    """A month in which nothing ran still has its place."""
    steps = first_days[:1]
    while steps and steps[-1] < first_days[-1]:
        steps.append(steps[-1] + step.length)
    return steps
