"""Every figure that can be asked of a set of runs.

A measure in USAGE is kept in the rollups of usage, so a new one needs a migration that sets
`rollups_are_stale`. Any other is read from the runs, unless a rollup lists it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from django.db.models import Case, F, FloatField, Q, Value, When
from django.db.models.functions import Cast, Coalesce, NullIf
from django.db.models.lookups import IsNull

from jobs.figures.efficiency import ratio
from jobs.sources.records import EnergySource, Scheduler
from jobs.sums.amounts import (
    ELIGIBLE_WAIT_SECONDS,
    HAS_STARTED,
    HAS_WAIT,
    WAITED_UNTIL,
    Amount,
    Rounded,
    Timing,
    capped_share_of,
    is_on,
    only,
)
from jobs.units import GIB, JOULES_PER_KWH

_HOUR = 3600
_MICRO = 1_000_000
_MIB = 2**20


class Unit(StrEnum):
    """How a measure's values are written."""

    COUNT = "count"
    HOURS = "hours"
    SERVICE_UNITS = "service_units"
    MONEY = "money"
    SHARE = "share"
    SECONDS = "seconds"
    CORES = "cores"
    KWH = "kwh"
    CARBON_KG = "carbon_kg"


@dataclass(frozen=True, eq=False)
class Measure:
    """The sum of `amount`, divided by a number or, for a mean, by another sum."""

    name: str
    title: str
    unit: Unit
    amount: Amount
    per: int | Amount = 1
    # Where this sum is 0, the measure is not known.
    known_by: Amount | None = None

    @property
    def amounts(self) -> list[Amount]:
        return [part for part in (self.amount, self.per, self.known_by) if isinstance(part, Amount)]

    @property
    def mean_of_whole_runs(self) -> Any:
        """A mean as SQL, for a list that sorts its groups of runs by it."""
        total, weight = self.amounts
        return Cast(total.summed, FloatField()) / NullIf(Cast(weight.summed, FloatField()), 0.0)

    def value(self, sums: Mapping[str, int]) -> float | None:
        if self.known_by and not sums[self.known_by.column]:
            return None
        total = sums[self.amount.column]
        if isinstance(self.per, Amount):
            return ratio(total, sums[self.per.column])
        if self.per == 1:
            return total
        return total / self.per


def amounts_of(shown: Iterable[Measure | Amount]) -> tuple[Amount, ...]:
    amounts = []
    for each in shown:
        amounts += each.amounts if isinstance(each, Measure) else [each]
    return tuple(dict.fromkeys(amounts))


def _efficiency(name: str, title: str, held: Amount, doubt: str = "") -> Measure:
    """The mean of the run's figure of the same name, weighted by resource-time."""
    is_measured = Q((f"{name}__isnull", False))
    if doubt:
        is_measured &= Q((doubt, ""))
    used = Amount(f"{held.column}_used", only(is_measured, capped_share_of(held.of_run, name)))
    measured = Amount(f"{held.column}_measured", only(is_measured, held.of_run))
    return Measure(name, title, Unit.SHARE, used, per=measured)


def _measured_share(name: str, title: str, efficiency: Measure, held: Amount) -> Measure:
    _, measured = efficiency.amounts
    return Measure(name, title, Unit.SHARE, measured, per=held)


def _hours(name: str, title: str, seconds: Amount) -> Measure:
    return Measure(name, title, Unit.HOURS, seconds, per=_HOUR)


def _while_waiting(column: str, requested: Any) -> Amount:
    return Amount(column, requested * (WAITED_UNTIL - F("eligible")), Timing.OVER_THE_WAIT)


def _at_the_end(column: str, of_run: Any) -> Amount:
    return Amount(column, of_run, Timing.AT_THE_END)


def _count(column: str, condition: Q) -> Amount:
    return _at_the_end(column, only(condition, 1))


def _mean_of_started(name: str, title: str, unit: Unit, column: str) -> Measure:
    is_known = HAS_STARTED & Q((f"{column}__isnull", False))
    total = _at_the_end(f"summed_{column}", only(is_known, F(column)))
    return Measure(name, title, unit, total, per=_count(f"runs_with_{column}", is_known))


# As in sreport, time spent suspended comes off cores alone.
_HELD_SECONDS = Coalesce("elapsed_seconds", 0) + Coalesce("suspended_seconds", 0)
_MEMORY_BYTES = Coalesce(NullIf("memory_granted_bytes", 0), "memory_requested_bytes")

_CORE_SECONDS = Amount("core_seconds", F("cores") * F("elapsed_seconds"))
_GPU_SECONDS = Amount("gpu_seconds", F("gpus") * _HELD_SECONDS)
_MIB_SECONDS = Amount("memory_mib_seconds", _MEMORY_BYTES / _MIB * _HELD_SECONDS)
_COST = Amount("cost_micros", F("cost_micros"))

RUNS = Measure("runs", "Runs", Unit.COUNT, _at_the_end("runs", Value(1)))
CORE_HOURS = _hours("core_hours", "Core-hours", _CORE_SECONDS)
GPU_HOURS = _hours("gpu_hours", "GPU-hours", _GPU_SECONDS)
SERVICE_UNITS = Measure(
    "service_units",
    "Charge",
    Unit.SERVICE_UNITS,
    Amount("charge_micro_su", F("charge_micro_su")),
    per=_MICRO,
)
COST = Measure("cost", "Cost", Unit.MONEY, _COST, per=_MICRO, known_by=_COST)
CPU_EFFICIENCY = _efficiency("cpu_efficiency", "CPU efficiency", _CORE_SECONDS, "cpu_doubt")
MEMORY_EFFICIENCY = _efficiency(
    "memory_efficiency", "Memory efficiency", _MIB_SECONDS, "memory_doubt"
)
GPU_EFFICIENCY = _efficiency("gpu_efficiency", "GPU efficiency", _GPU_SECONDS)
HOURS_WAITED = _hours(
    "hours_waited", "Hours waited", _while_waiting("planned_run_seconds", Value(1))
)

JOULES = Amount("energy_joules", F("energy_joules"))


def _share_of_energy(name: str, title: str, joules: Any) -> Measure:
    return Measure(
        f"energy_{name}_share", title, Unit.SHARE, Amount(f"{name}_joules", joules), JOULES
    )


def _joules_from(source: EnergySource) -> Case:
    return only(Q(energy_source=source), F("energy_joules"))


_HAS_WHOLE_ENERGY = Q(energy_joules__isnull=False) & ~Q(energy_source=EnergySource.GPUS_ONLY)
_UNMEASURED_JOULES = F("energy_joules") - Coalesce("measured_joules", 0)

ENERGY = (
    Measure("energy_kwh", "Energy", Unit.KWH, JOULES, per=JOULES_PER_KWH, known_by=JOULES),
    _share_of_energy("measured", "Energy measured", F("measured_joules")),
    _share_of_energy("shared", "Energy shared out", _joules_from(EnergySource.SHARED)),
    _share_of_energy(
        "estimated",
        "Energy estimated",
        only(~Q(energy_source=EnergySource.SHARED), _UNMEASURED_JOULES),
    ),
    _share_of_energy("gpus_only", "Energy of GPUs alone", _joules_from(EnergySource.GPUS_ONLY)),
    Measure(
        "energy_known_share",
        "Core time with known energy",
        Unit.SHARE,
        Amount("core_seconds_with_energy", only(_HAS_WHOLE_ENERGY, _CORE_SECONDS.of_run)),
        per=_CORE_SECONDS,
    ),
)

# In a period, these two are worked out from each day's energy: see `reports.query.carbon`.
CO2E_MILLIGRAMS = Amount("co2e_milligrams", F("co2e_milligrams"))
JOULES_WITH_CARBON = Amount(
    "joules_with_carbon", only(Q(co2e_milligrams__isnull=False), F("energy_joules"))
)
CO2E = Measure(
    "co2e_kg", "Carbon", Unit.CARBON_KG, CO2E_MILLIGRAMS, per=_MICRO, known_by=JOULES_WITH_CARBON
)
CARBON = (
    CO2E,
    Measure(
        "carbon_known_share", "Energy with known carbon", Unit.SHARE, JOULES_WITH_CARBON, JOULES
    ),
)


def _data_moved(name: str, title: str) -> Measure:
    moved_bytes = Amount(f"{name}_bytes", F(f"{name}_bytes"))
    return Measure(f"{name}_gib", title, Unit.COUNT, moved_bytes, per=GIB, known_by=moved_bytes)


_DATA = (_data_moved("read", "GiB read"), _data_moved("written", "GiB written"))

USAGE = (
    RUNS,
    CORE_HOURS,
    GPU_HOURS,
    _hours("node_hours", "Node-hours", Amount("node_seconds", F("nodes") * _HELD_SECONDS)),
    Measure("memory_gib_hours", "Memory GiB-hours", Unit.HOURS, _MIB_SECONDS, per=1024 * _HOUR),
    _hours(
        "billing_hours", "Billing-hours", Amount("billing_seconds", F("billing") * _HELD_SECONDS)
    ),
    SERVICE_UNITS,
    COST,
    Measure(
        "unused_service_units",
        "Unused charge",
        Unit.SERVICE_UNITS,
        Amount("unused_micro_su", F("unused_micro_su")),
        per=_MICRO,
        known_by=Amount(
            "charge_micro_su_measured", only(Q(unused_micro_su__isnull=False), F("charge_micro_su"))
        ),
    ),
    CPU_EFFICIENCY,
    MEMORY_EFFICIENCY,
    GPU_EFFICIENCY,
    _measured_share("cpu_measured_share", "Core time measured", CPU_EFFICIENCY, _CORE_SECONDS),
    _measured_share("memory_measured_share", "Memory measured", MEMORY_EFFICIENCY, _MIB_SECONDS),
    _measured_share("gpu_measured_share", "GPU time measured", GPU_EFFICIENCY, _GPU_SECONDS),
    HOURS_WAITED,
    _hours(
        "core_hours_waited",
        "Core-hours waited for",
        _while_waiting("planned_core_seconds", F("cores_requested")),
    ),
    _hours(
        "gpu_hours_waited", "GPU-hours waited for", _while_waiting("planned_gpu_seconds", F("gpus"))
    ),
    *ENERGY,
)

# Most cards are cut into seven slices, and the A30, whose slices have these names, into four.
_CARD_PARTS = 28
_PARTS_HELD = Case(
    When(gpu_type__contains="1g.6gb", then=7),
    When(gpu_type__contains="2g.12gb", then=14),
    When(gpu_type__contains="4g.24gb", then=28),
    *(When(gpu_type__contains=f"{slices}g.", then=4 * slices) for slices in (1, 2, 3, 4)),
    default=_CARD_PARTS,
)
CARD_HOURS = Measure(
    "card_hours",
    "GPU card-hours",
    Unit.HOURS,
    Amount("card_part_seconds", _GPU_SECONDS.of_run * _PARTS_HELD),
    per=_CARD_PARTS * _HOUR,
)
TIME_EFFICIENCY = _efficiency(
    "time_efficiency", "Time efficiency", Amount("limit_seconds", F("time_limit_seconds"))
)
GPU_MEMORY_EFFICIENCY = _efficiency(
    "gpu_memory_efficiency",
    "GPU memory efficiency",
    Amount("gpu_memory_seconds", _GPU_SECONDS.of_run),
)

# These are plain means over the runs that started, and that ended in the period.
MEAN_WAIT = Measure(
    "mean_wait_seconds",
    "Mean wait",
    Unit.SECONDS,
    _at_the_end("wait_seconds", ELIGIBLE_WAIT_SECONDS),
    per=_count("runs_with_wait", HAS_WAIT),
)
MEANS = (
    _mean_of_started("mean_cores", "Mean size", Unit.CORES, "cores"),
    _mean_of_started("mean_run_seconds", "Mean run time", Unit.SECONDS, "elapsed_seconds"),
    MEAN_WAIT,
)

# On Grid Engine a parallel job's tasks count under their own outcomes, not under the job's.
_CPU_SECONDS = Case(
    When(is_on(Scheduler.GRID_ENGINE), then="accounted_cpu_seconds"),
    default="cpu_seconds_used",
)

# What the report of outcomes is made of. In microseconds alone, the CPU time could overflow.
OUTCOME_AMOUNTS = (
    RUNS.amount,
    _count("runs_started", HAS_STARTED),
    _count("runs_measured", Q(IsNull(_CPU_SECONDS, False))),
    _at_the_end("cpu_seconds", Rounded(_CPU_SECONDS)),
    _at_the_end("cpu_micros", Rounded((_CPU_SECONDS - Rounded(_CPU_SECONDS)) * _MICRO)),
)

MEASURES = {
    measure.name: measure
    for measure in (
        *USAGE,
        *CARBON,
        *_DATA,
        CARD_HOURS,
        TIME_EFFICIENCY,
        GPU_MEMORY_EFFICIENCY,
        *MEANS,
    )
}
