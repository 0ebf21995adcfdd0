"""How a measure's figures are written, stacked and compared."""

from jobs.figures.efficiency import ratio
from jobs.models import Cluster
from jobs.models.rollups import has_energy
from jobs.sums.amounts import Amount, Timing
from jobs.sums.measures import CARBON, ENERGY, Measure, Unit
from reports.display import formatting
from reports.query.questions import MEASURES, PEOPLE, Row

# Below this, a mean says what share of the time it was measured over.
NEARLY_ALL_MEASURED = 0.95

_FORMATS = {
    Unit.SHARE: formatting.percent,
    Unit.SECONDS: formatting.duration,
    Unit.SERVICE_UNITS: formatting.service_units,
    Unit.KWH: formatting.energy,
    Unit.CARBON_KG: formatting.carbon,
}


def measures_offered(clusters: list[Cluster], chosen: tuple[Measure, ...]) -> list[Measure]:
    """Energy is offered only where there is some."""
    hidden = set() if has_energy(clusters) else {*ENERGY, *CARBON} - set(chosen)
    return [measure for measure in MEASURES.values() if measure not in hidden]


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
    """Return the measure that says how much of the time a figure covers."""
    if measure.unit is Unit.KWH:
        return MEASURES["energy_known_share"]
    if measure.unit is Unit.CARBON_KG:
        return MEASURES["carbon_known_share"]
    resource, _, rest = measure.name.partition("_")
    if rest != "efficiency":
        return None
    return MEASURES.get(f"{resource}_measured_share")


def measured_text(measure: Measure, row: Row) -> str:
    measured_share = measured_share_of(measure)
    share = measured_share and row.figure(measured_share)
    if measure.unit is Unit.KWH and row.figure(measure) and not share:
        return "GPUs only"
    if not share or share >= NEARLY_ALL_MEASURED:
        return ""
    if measure.unit in (Unit.KWH, Unit.CARBON_KG):
        return f"{formatting.percent(share)} known"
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
