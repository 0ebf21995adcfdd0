"""How a measure's figures are written, stacked and compared."""

from jobs.figures.efficiency import ratio
from jobs.sums.amounts import Amount, Timing
from jobs.sums.measures import Measure, Unit
from reports.display import formatting
from reports.query.questions import MEASURES, PEOPLE, Row

# Below this, a mean says what share of the time it was measured over.
NEARLY_ALL_MEASURED = 0.95

_FORMATS = {
    Unit.SHARE: formatting.percent,
    Unit.SECONDS: formatting.duration,
    Unit.SERVICE_UNITS: formatting.service_units,
}


def figure_text(measure: Measure, row: Row) -> str:
    figure = row.figure(measure)
    if measure.unit is Unit.MONEY and row.currency:
        return formatting.money(figure, row.currency) or formatting.UNKNOWN
    return _FORMATS.get(measure.unit, formatting.number)(figure)


def is_a_mean(measure: Measure) -> bool:
    return isinstance(measure.per, Amount)


def is_a_sum(measure: Measure) -> bool:
    """Whether the figures of groups add up to the total. One person can be in several groups."""
    return not is_a_mean(measure) and measure is not PEOPLE


def counts_ended_runs(measure: Measure) -> bool:
    return measure.amount.timing is Timing.AT_THE_END


def weight_of(measure: Measure, row: Row) -> float:
    """Return how much a group matters. For a mean, that is how much it is the mean of."""
    if isinstance(measure.per, Amount):
        return row.totals.get(measure.per.column, 0)
    return row.figure(measure) or 0


def measured_share_of(measure: Measure) -> Measure | None:
    """Return the measure that says how much of an efficiency's time was measured."""
    resource, _, rest = measure.name.partition("_")
    if rest != "efficiency":
        return None
    return MEASURES.get(f"{resource}_measured_share")


def measured_text(measure: Measure, row: Row) -> str:
    measured_share = measured_share_of(measure)
    share = measured_share and row.figure(measured_share)
    if not share or share >= NEARLY_ALL_MEASURED:
        return ""
    return f"{formatting.percent(share)} measured"


def change_text(measure: Measure, row: Row, earlier: Row) -> str:
    now = row.figure(measure)
    before = earlier.figure(measure)
    if now is None or before is None:
        return ""
    if measure.unit is Unit.SHARE:
        return formatting.points_gained(now - before)
    if measure.unit is Unit.MONEY and row.currency != earlier.currency:
        return ""
    if now and not before:
        return "up from none"
    return formatting.growth(ratio(now - before, before))
