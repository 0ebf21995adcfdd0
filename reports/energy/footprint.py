"""The energy and carbon of many runs, and how good the figures are."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from jobs.sums.measures import CARBON, ENERGY, amounts_of
from reports.display import formatting
from reports.query.sums import Sums
from reports.query.totals import Totals

SHOWN = (*ENERGY, *CARBON)
# Less than this would be written as 0%.
_LEAST_SHARE_NAMED = 0.005

# The sums that `summed_columns` names.
SummedColumns = dict[str, Any]


@dataclass(frozen=True)
class Footprint:
    """It is false where no run has a figure for energy."""

    totals: Totals

    @classmethod
    def in_period(cls, sums: Sums, usage: Totals) -> "Footprint":
        """`usage` is the total of these sums, which has all but the carbon."""
        if usage.energy_kwh is None:
            return cls(usage)
        return cls(Totals(usage | sums.total(CARBON)))

    @classmethod
    def of_sums(cls, rows: Iterable[SummedColumns]) -> "Footprint":
        """Add up rows that have the `summed_columns`."""
        totals = Totals()
        for row in rows:
            totals.add({each.column: row[f"sum_{each.column}"] or 0 for each in amounts_of(SHOWN)})
        return cls(totals)

    def __bool__(self) -> bool:
        return self.totals.energy_kwh is not None

    @property
    def energy(self) -> str:
        return formatting.energy(self.totals.energy_kwh)

    @property
    def carbon(self) -> str:
        if self.totals.co2e_kg is None:
            return ""
        return formatting.carbon(self.totals.co2e_kg)

    @property
    def quality(self) -> str:
        sentences = [self._sources, self._only_gpus, self._unknown_time, self._unknown_carbon]
        return " ".join(filter(None, sentences))

    @property
    def _sources(self) -> str:
        shares = {
            "measured": self.totals.energy_measured_share,
            "shared out from the meters of shared nodes": self.totals.energy_shared_share,
            "estimated from watts for each core and GPU": self.totals.energy_estimated_share,
        }
        parts = [
            f"{formatting.percent(share)} was {words}"
            for words, share in shares.items()
            if share >= _LEAST_SHARE_NAMED
        ]
        return f"Of this energy, {listed(parts)}."

    @property
    def _only_gpus(self) -> str:
        share = self.totals.energy_gpus_only_share
        if share < _LEAST_SHARE_NAMED:
            return ""
        return f"{formatting.percent(share)} comes from jobs of which only the GPUs are counted."

    @property
    def _unknown_time(self) -> str:
        share = 1 - (self.totals.energy_known_share or 0)
        if share < _LEAST_SHARE_NAMED:
            return ""
        return (
            f"The energy of {formatting.percent(share)} of the core-hours is not known, "
            "and is left out."
        )

    @property
    def _unknown_carbon(self) -> str:
        share = 1 - self.totals.carbon_known_share
        if not self.carbon or share < _LEAST_SHARE_NAMED:
            return ""
        return (
            f"The carbon leaves out {formatting.percent(share)} of the energy, "
            "for which no PUE and intensity are recorded."
        )


def summed_columns() -> dict[str, Any]:
    return {f"sum_{amount.column}": amount.summed for amount in amounts_of(SHOWN)}


def listed(parts: list[str]) -> str:
    if len(parts) < 2:
        return "".join(parts)
    return f"{', '.join(parts[:-1])} and {parts[-1]}"
