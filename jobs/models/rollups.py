"""Stored sums. A rollup is a list of dimensions and measures, and its table follows from that."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from django.db import models

from jobs.models.cluster import Cluster
from jobs.models.gate import OwnedQuerySet
from jobs.sums import dimensions as by
from jobs.sums import measures
from jobs.sums.amounts import Amount
from jobs.sums.dimensions import Dimension
from jobs.sums.measures import amounts_of
from jobs.sums.time_steps import DAY, MONTH, TimeStep


class Rollup(models.Model):
    """`day` is the first day of the step, in the cluster's zone."""

    step: ClassVar[TimeStep]
    dimensions: ClassVar[tuple[Dimension, ...]]
    amounts: ClassVar[tuple[Amount, ...]]

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    day = models.DateField()

    objects = OwnedQuerySet[Any].as_manager()

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return str(self.day)


def _rollup(
    name: str,
    step: TimeStep,
    dimensions: tuple[Dimension, ...],
    amounts: tuple[Amount, ...],
    indexes: Sequence[models.Index] = (),
) -> Any:
    fields: dict[str, Any] = {}
    for dimension in dimensions:
        field_type = models.BigIntegerField if dimension.is_number else models.TextField
        fields[dimension.name] = field_type()
    key = models.UniqueConstraint(fields=["cluster", "day", *fields], name=f"{name.lower()}_key")
    for amount in amounts:
        fields[amount.column] = models.BigIntegerField(default=0)

    meta = type("Meta", (), {"constraints": [key], "indexes": list(indexes)})
    declared = {"step": step, "dimensions": dimensions, "amounts": amounts}
    return type(name, (Rollup,), {"__module__": __name__, "Meta": meta, **declared, **fields})


_USAGE = amounts_of(measures.USAGE)
_OWNER = (by.ACCOUNT, by.USER, by.WCKEY)

# The rows of the first four hold no people, so they do not grow with their number.
DailyQueueUsage = _rollup("DailyQueueUsage", DAY, (by.QUEUE, by.GPU_TYPE), _USAGE)
DailyProgramUsage = _rollup("DailyProgramUsage", DAY, (by.PROGRAM,), _USAGE)
DailyOutcomes = _rollup(
    "DailyOutcomes", DAY, (by.QUEUE, by.QOS, by.PRIORITY_BAND, by.OUTCOME), measures.OUTCOME_AMOUNTS
)
DailyRuns = _rollup(
    "DailyRuns",
    DAY,
    (by.QUEUE, by.GPU_TYPE, by.WAIT_BAND, by.CORES_BAND, by.OUTCOME, by.STATE, by.INTERRUPTION),
    amounts_of([measures.RUNS, measures.CORE_HOURS, measures.GPU_HOURS, *measures.MEANS]),
)
# Keeping queue and QOS apart would triple its rows.
MonthlyUsage = _rollup(
    "MonthlyUsage",
    MONTH,
    _OWNER,
    _USAGE,
    indexes=[models.Index(fields=["user"], name="monthlyusage_by_user")],
)
DailyUsage = _rollup(
    "DailyUsage",
    DAY,
    (*_OWNER, by.QUEUE, by.QOS),
    _USAGE,
    # Without these, one person's or one group's chart would pass over everyone's rows.
    indexes=[
        models.Index(fields=["user", "day"], name="dailyusage_by_user"),
        models.Index(fields=["account", "day"], name="dailyusage_by_account"),
    ],
)

# Smallest first, as a question is answered from the first that covers it.
ROLLUPS: tuple[type[Rollup], ...] = (
    DailyQueueUsage,
    DailyProgramUsage,
    DailyOutcomes,
    DailyRuns,
    MonthlyUsage,
    DailyUsage,
)


def has_energy(clusters: Iterable[Cluster]) -> bool:
    with_energy = DailyQueueUsage.objects.filter(cluster__in=clusters, energy_joules__gt=0)
    return bool(with_energy.exists())


def dimensions_summed_with(rollup: type[Rollup]) -> list[Dimension]:
    """Rollups of the same amounts share one reading of the runs, by all of their dimensions."""
    alike = [other for other in ROLLUPS if other.amounts == rollup.amounts]
    return list(dict.fromkeys(dimension for other in alike for dimension in other.dimensions))
