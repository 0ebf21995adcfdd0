"""Stored sums added up, and the figures that follow from them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from jobs.figures.efficiency import ratio
from jobs.models import Cluster
from jobs.models.accounts import AccountTree
from jobs.sums.measures import MEASURES, OUTCOME_AMOUNTS, Measure, amounts_of
from jobs.sums.time_steps import TimeStep

_COLUMNS = {amount.column for amount in amounts_of([*MEASURES.values(), *OUTCOME_AMOUNTS])}


@dataclass(frozen=True)
class Resource:
    """`column` holds its sum in resource-seconds, and `unit` is what a page shows that in."""

    measure: Measure
    unit: str
    seconds_per_unit: int = 3600

    @property
    def column(self) -> str:
        return self.measure.amount.column

    def in_units(self, seconds: float | None) -> float | None:
        if seconds is None:
            return None
        return seconds / self.seconds_per_unit


# By Slurm's name for each. Memory is summed in MiB.
TRES = {
    "cpu": Resource(MEASURES["core_hours"], "Core-hours"),
    "gres/gpu": Resource(MEASURES["gpu_hours"], "GPU-hours"),
    "mem": Resource(MEASURES["memory_gib_hours"], "GiB-hours", seconds_per_unit=3600 * 1024),
    "node": Resource(MEASURES["node_hours"], "Node-hours"),
    "billing": Resource(MEASURES["billing_hours"], "Billing-hours"),
}


class Totals(dict[str, int]):
    """Sums by column. Each measure is an attribute, which is right if it was asked for."""

    @classmethod
    def of(cls, parts: Iterable["Totals"]) -> "Totals":
        total = cls()
        for part in parts:
            total.add(part)
        return total

    def add(self, other: Mapping[str, int]) -> None:
        for column, amount in other.items():
            self[column] = self.get(column, 0) + amount

    def __missing__(self, key: str) -> int:
        # A template tries totals["x"] before totals.x, so only a column may read as 0.
        if key not in _COLUMNS:
            raise KeyError(key)
        return 0

    def __getattr__(self, name: str) -> Any:
        if name not in MEASURES:
            raise AttributeError(name)
        return MEASURES[name].value(self)

    def efficiency(self, column: str) -> float | None:
        return ratio(self[f"{column}_used"], self[f"{column}_measured"])

    def used_seconds(self, column: str) -> int:
        return self[f"{column}_used"]

    def unused_seconds(self, column: str) -> int:
        return self[f"{column}_measured"] - self[f"{column}_used"]

    def unmeasured_seconds(self, column: str) -> int:
        return self[column] - self[f"{column}_measured"]


def in_steps(by_day: Mapping[date, Totals], step: TimeStep) -> dict[date, Totals]:
    """Join days into longer steps, which saves asking again."""
    by_step: dict[date, Totals] = {}
    for day, totals in sorted(by_day.items()):
        by_step.setdefault(step.first_day(day), Totals()).add(totals)
    return by_step


def with_parents(own: Mapping[str, Totals], tree: AccountTree) -> dict[str, Totals]:
    """Return each account's use together with that of all accounts below it, in today's tree."""
    summed: dict[str, Totals] = {}
    for account, totals in own.items():
        for name in tree.lineage(account):
            summed.setdefault(name, Totals()).add(totals)
    return summed


@dataclass
class TotalsRow:
    """A member, an account or a day, as a spreadsheet gets it. These columns are public."""

    cluster: str
    kind: str
    name: str
    runs: int
    core_hours: float
    gpu_hours: float
    cpu_efficiency: float | None
    memory_efficiency: float | None
    gpu_efficiency: float | None
    service_units: float
    unused_service_units: float | None
    cost: float | None
    currency: str | None

    @classmethod
    def of(cls, cluster: Cluster, kind: str, name: str, used: Totals, currency: str) -> "TotalsRow":
        return cls(
            cluster=cluster.name,
            kind=kind,
            name=name,
            runs=used.runs,
            core_hours=used.core_hours,
            gpu_hours=used.gpu_hours,
            cpu_efficiency=used.cpu_efficiency,
            memory_efficiency=used.memory_efficiency,
            gpu_efficiency=used.gpu_efficiency,
            service_units=used.service_units,
            unused_service_units=used.unused_service_units,
            cost=used.cost if currency else None,
            currency=currency or None,
        )
