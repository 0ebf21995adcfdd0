"""Which rollups can answer a question."""

from django.db.models import F, Q, Subquery
from django.db.models.expressions import RawSQL

from jobs.models.rollups import ROLLUPS, DailyUsage, Rollup
from jobs.sums.time_steps import DAY
from reports.query.reading import Reading

# It stands for whatever a subquery or raw SQL reads. No rollup has it.
_ANY_COLUMN = "*"


def rollups_that_cover(reading: Reading, filtered_by: set[str]) -> list[type[Rollup]]:
    """Return the smallest daily rollup, after a monthly one if that is smaller. Else nothing."""
    wants_days = reading.step is not None and not reading.step.is_whole_months
    monthly: list[type[Rollup]] = []
    for rollup in ROLLUPS:
        has_dimensions = set(reading.dimensions) <= set(rollup.dimensions)
        has_amounts = set(reading.amounts) <= set(rollup.amounts)
        if not (has_dimensions and has_amounts and filtered_by <= _columns_of_runs(rollup)):
            continue
        if rollup.step is DAY:
            return [*monthly, rollup]
        if not (wants_days or monthly):
            monthly.append(rollup)
    return []


def columns_in(condition: Q) -> set[str]:
    """Return the columns of runs that a condition depends on."""
    if any(isinstance(part, Subquery | RawSQL) for part in condition.flatten()):
        return {_ANY_COLUMN}
    return set(condition.referenced_base_fields)


def part_that_rollups_know(condition: Q) -> Q:
    """Return a wider condition, by which the runs can be counted without reading them."""
    if condition.negated or condition.connector != Q.AND:
        parts = [condition]
    else:
        parts = [Q(child) for child in condition.children]
    return Q(*(part for part in parts if columns_in(part) <= _columns_of_runs(DailyUsage)))


def _columns_of_runs(rollup: type[Rollup]) -> set[str]:
    """A condition means the same in a rollup only for the columns that it copies from the runs."""
    copied = {each.name for each in rollup.dimensions if each.of_run == F(each.name)}
    return {"cluster", *copied}
