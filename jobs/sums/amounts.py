"""An amount is a whole number that each run adds to a sum, written as SQL over the run."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from django.db.models import BigIntegerField, Case, F, Field, Func, Q, Sum, When
from django.db.models.expressions import RawSQL
from django.db.models.functions import Coalesce, Greatest, Least

from jobs.sources.records import Scheduler

WAITED_UNTIL = Coalesce("start", "until")
HAS_STARTED = Q(start__isnull=False)

# This is the SQL for `jobs.figures.waits.eligible_wait_seconds`.
_ELIGIBLE_AT = Greatest(Coalesce("eligible", "submit"), "submit")
HAS_WAIT = Q(start__gte=F("submit"))
ELIGIBLE_WAIT_SECONDS = Case(When(HAS_WAIT, then=Greatest(F("start") - _ELIGIBLE_AT, 0)))


class Timing(StrEnum):
    """When an amount counts. Each value is the column in which that time begins."""

    OVER_THE_RUN = "start"
    OVER_THE_WAIT = "eligible"
    AT_THE_END = "until"


_RUNS_WITH_TIMING = {
    Timing.OVER_THE_RUN: HAS_STARTED,
    Timing.OVER_THE_WAIT: Q(eligible__gt=0, eligible__lt=WAITED_UNTIL),
    Timing.AT_THE_END: Q(outcome__gt=""),
}


@dataclass(frozen=True, eq=False)
class Amount:
    """A run adds nothing where `of_run` is null. A rollup keeps the sum in `column`."""

    column: str
    of_run: Any
    timing: Timing = Timing.OVER_THE_RUN

    @property
    def summed(self) -> Sum:
        """The sum over whole runs. It is null if none of them has the amount."""
        runs = _RUNS_WITH_TIMING[self.timing]
        return Sum(self.of_run, filter=runs, output_field=BigIntegerField())


class Rounded(Func):
    """The nearest whole number, with a half going to the even one on both databases.

    Their own ROUND functions disagree about halves. A float this large has no room for a fraction.
    """

    _LARGE = 1.5 * 2**52
    template = f"CAST((%(expressions)s + {_LARGE}) - {_LARGE} AS bigint)"
    output_field = BigIntegerField()


class WholeNumber(Func):
    """A number that is never null, and that arrives as an int.

    PostgreSQL's sums are decimals, and Django would turn each into an int, one call at a time.
    """

    template = "CAST(COALESCE(%(expressions)s, 0) AS bigint)"
    output_field = Field()


def is_on(scheduler: Scheduler) -> Q:
    """A declaration may not join another table."""
    clusters = RawSQL("SELECT id FROM jobs_cluster WHERE scheduler = %s", [scheduler.value])
    return Q(cluster__in=clusters)


def only(condition: Q, value: Any) -> Case:
    return Case(When(condition, then=value), output_field=BigIntegerField())


def capped_share_of(whole: Any, share: str) -> Rounded:
    """A figure above 100% counts as 100% in an average."""
    return Rounded(whole * Least(share, 1.0))
