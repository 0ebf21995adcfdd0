"""Any measures by any dimensions, over one cluster or several."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cache, partial
from typing import Any

from django.db.models import Q

from jobs.models import Cluster, User
from jobs.sums import dimensions, measures
from jobs.sums.amounts import Amount
from jobs.sums.dimensions import Dimension
from jobs.sums.measures import COST, Measure, Unit
from jobs.sums.summing import Names
from jobs.sums.time_steps import DAY, TIME_STEPS, TimeStep
from reports.coverage.currency import shared_currency
from reports.coverage.readiness import require_current_charges
from reports.errors import BadRequestError
from reports.periods import Period
from reports.query.sums import Key, Sums, singles_out_runs
from reports.query.totals import Totals
from reports.query.utilization import UTILIZATIONS, shares_of_capacity


@dataclass(frozen=True, eq=False)
class Mapped:
    """A dimension that is worked out while reading, from the cluster and its sources' values.

    It passes the gate as its sources do. `value_of` gives a blank for what is not known.
    """

    name: str
    title: str
    sources: tuple[Dimension, ...]
    value_of: Callable[..., str]

    def label(self, value: str) -> str | None:
        return value or None


AnyDimension = Dimension | TimeStep | Mapped

CLUSTER = Mapped("cluster", "Cluster", (), lambda cluster: cluster.name)
# People are counted and not summed. The same login on two clusters is one person.
PEOPLE = Measure("people", "Active people", Unit.COUNT, Amount("people", of_run=None))

DIMENSIONS: dict[str, AnyDimension] = {**TIME_STEPS, CLUSTER.name: CLUSTER, **dimensions.DIMENSIONS}
MEASURES = measures.MEASURES | {measure.name: measure for measure in (PEOPLE, *UTILIZATIONS)}


@dataclass
class Row:
    """`values` has one value for each dimension. They sort well, and its `label` words them."""

    values: Names
    totals: Totals = field(default_factory=Totals)
    # These are for counting, and not for the viewer.
    _logins: set[str] = field(default_factory=set, repr=False)
    _currencies: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, values: Names, rows: Iterable["Row"]) -> "Row":
        """Join rows, as for a total. Means and counts of people come out right."""
        joined = cls(values)
        for row in rows:
            joined.totals.add(row.totals)
            joined._logins |= row._logins
            joined._currencies |= row._currencies
        return joined

    @property
    def currency(self) -> str | None:
        if len(self._currencies) != 1:
            return None
        return next(iter(self._currencies)) or None

    def figure(self, measure: Measure) -> float | None:
        """Return one of the measures that were asked for. Money in two currencies has no sum."""
        if measure is PEOPLE:
            return len(self._logins)
        if measure.unit is Unit.MONEY and not self.currency:
            return None
        return measure.value(defaultdict(int, self.totals))


def query(
    viewer: User,
    clusters: Iterable[Cluster],
    period: Period,
    by: Sequence[AnyDimension],
    show: Sequence[Measure],
    where: Q | None = None,
) -> list[Row]:
    """Return a row for each group that has anything to show, in the order of their values.

    `where` is a condition on runs. Raise BadRequestError for what cannot be answered.
    """
    asks_utilization = any(measure in UTILIZATIONS for measure in show)
    if asks_utilization and (where or not all(map(_has_capacity, by))):
        problem = "utilisation is known only for whole clusters, so ask by time or cluster alone"
        raise BadRequestError("show", problem)

    answer = _Answer(by, period)
    summed = [measure for measure in show if measure not in (PEOPLE, *UTILIZATIONS)]
    shows_charges = any(measure.unit in (Unit.SERVICE_UNITS, Unit.MONEY) for measure in show)
    for cluster in clusters:
        if shows_charges:
            require_current_charges([cluster])
        sums = Sums(cluster, period, viewer, where or Q())
        if summed:
            answer.add_sums(cluster, sums.by_each(answer.keys, summed))
        if PEOPLE in show:
            answer.add_people(cluster, sums.people_by_each(answer.keys))
        if asks_utilization:
            answer.add_sums(cluster, shares_of_capacity(cluster, period, answer.step))
    return answer.rows()


def is_gated(viewer: User, by: Sequence[AnyDimension], where: Q) -> bool:
    """Tell whether `query` answers this only from the runs that the viewer may see."""
    return singles_out_runs(_dimensions_read(by), where) and not viewer.sees_everything


def _dimensions_read(by: Sequence[AnyDimension]) -> list[Dimension]:
    read: list[Dimension] = []
    for dimension in by:
        if isinstance(dimension, Mapped):
            read += dimension.sources
        elif isinstance(dimension, Dimension):
            read.append(dimension)
    return list(dict.fromkeys(read))


def _has_capacity(dimension: AnyDimension) -> bool:
    return isinstance(dimension, TimeStep) or dimension is CLUSTER


class _Answer:
    """Turns what is read from each cluster, by `keys`, into rows by the dimensions asked for."""

    def __init__(self, by: Sequence[AnyDimension], period: Period) -> None:
        self._by = by
        self._period = period
        self._rows: dict[Names, Row] = {}
        steps = {dimension for dimension in by if isinstance(dimension, TimeStep)}
        self.step = DAY if len(steps) > 1 else next(iter(steps), None)
        self.keys: list[Key] = [key for key in (self.step, *_dimensions_read(by)) if key]

    def add_sums(self, cluster: Cluster, sums: dict[Names, Totals]) -> None:
        currency_from = cache(partial(self._currency, cluster))
        for names, totals in sums.items():
            row = self._row(cluster, names)
            row.totals.add(totals)
            if totals.get(COST.amount.column):
                row._currencies.add(currency_from(names[0] if self.step else None))

    def add_people(self, cluster: Cluster, people: dict[Names, set[str]]) -> None:
        for names, logins in people.items():
            self._row(cluster, names)._logins.update(logins)

    def rows(self) -> list[Row]:
        return [self._rows[values] for values in sorted(self._rows)]

    def _currency(self, cluster: Cluster, first_day: date | None) -> str:
        """A cluster that changed its currency still has one in most steps of time."""
        currency = shared_currency([cluster], self._period)
        if currency or not (self.step and first_day):
            return currency
        return shared_currency([cluster], Period.of_days(first_day, first_day + self.step.length))

    def _row(self, cluster: Cluster, names: Names) -> Row:
        read: dict[Key | None, Any] = dict(zip(self.keys, names, strict=True))
        values: list[Any] = []
        for dimension in self._by:
            if isinstance(dimension, TimeStep):
                values.append(dimension.first_day(read[self.step]))
            elif isinstance(dimension, Mapped):
                values.append(dimension.value_of(cluster, *map(read.get, dimension.sources)))
            else:
                values.append(read[dimension])
        key = tuple(values)
        if key not in self._rows:
            self._rows[key] = Row(key)
        return self._rows[key]
