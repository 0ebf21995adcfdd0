"""When a page leaves what would save most to a panel, which loads after it."""

from reports.advice.preparing import MANY_RUNS, PREPARED_PRESETS
from reports.periods import Period
from reports.query.totals import Totals


def is_slow_to_rank(period: Period, totals: Totals) -> bool:
    return totals.runs > MANY_RUNS and period.preset not in PREPARED_PRESETS
