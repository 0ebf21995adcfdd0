"""Stored sums added up, and the figures that follow from them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from jobs.figures.efficiency import ratio
from jobs.models import Cluster
from jobs.models.accounts import AccountTree
from jobs.storing.rollups import SUMS


@dataclass(frozen=True)
class Resource:
    """`column` holds its sum in resource-seconds, and `unit` is what a page shows that in."""

    column: str
    unit: str
    seconds_per_unit: int = 3600

    def in_units(self, seconds: float | None) -> float | None:
        if seconds is None:
            return None
        return seconds / self.seconds_per_unit


# By Slurm's name for each. Memory is summed in MiB.
TRES = {
    "cpu": Resource("core_seconds", "Core-hours"),
    "gres/gpu": Resource("gpu_seconds", "GPU-hours"),
    "mem": Resource("memory_mib_seconds", "GiB-hours", seconds_per_unit=3600 * 1024),
    "node": Resource("node_seconds", "Node-hours"),
    "billing": Resource("billing_seconds", "Billing-hours"),
}


class Totals(dict[str, int]):
    """Sums by column. An efficiency is weighted by resource-time, over what was measured."""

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
        if key not in SUMS:
            raise KeyError(key)
        return 0

    @property
    def runs(self) -> int:
        """The runs that ended."""
        return self["runs"]

    @property
    def core_hours(self) -> float:
        return self["core_seconds"] / 3600

    @property
    def gpu_hours(self) -> float:
        return self["gpu_seconds"] / 3600

    @property
    def cpu_efficiency(self) -> float | None:
        return self.efficiency("core_seconds")

    @property
    def memory_efficiency(self) -> float | None:
        return self.efficiency("memory_mib_seconds")

    @property
    def gpu_efficiency(self) -> float | None:
        return self.efficiency("gpu_seconds")

    @property
    def cpu_measured_share(self) -> float | None:
        return self.measured_share("core_seconds")

    @property
    def memory_measured_share(self) -> float | None:
        return self.measured_share("memory_mib_seconds")

    @property
    def gpu_measured_share(self) -> float | None:
        return self.measured_share("gpu_seconds")

    @property
    def service_units(self) -> float:
        return self["charge_micro_su"] / 1e6

    @property
    def unused_service_units(self) -> float | None:
        if not self["charge_micro_su_measured"]:
            return None
        return self["unused_micro_su"] / 1e6

    @property
    def cost(self) -> float | None:
        return self["cost_micros"] / 1e6 or None

    def efficiency(self, column: str) -> float | None:
        return ratio(self[f"{column}_used"], self[f"{column}_measured"])

    def measured_share(self, column: str) -> float | None:
        return ratio(self[f"{column}_measured"], self[column])

    def used_seconds(self, column: str) -> int:
        return self[f"{column}_used"]

    def unused_seconds(self, column: str) -> int:
        return self[f"{column}_measured"] - self[f"{column}_used"]

    def unmeasured_seconds(self, column: str) -> int:
        return self[column] - self[f"{column}_measured"]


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
