"""What a run adds to the sums of usage, and how that is spread over time.

Every amount is an integer, and a run's parts in adjoining periods add up to the whole exactly.
That is why sums which are kept up by adding and taking away always equal a rebuild.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from jobs.figures.run_figures import Figures
from jobs.sources.records import Run
from jobs.units import MIB

# A run is spread in exact proportion over this much of its end. Before that it adds a fixed
# amount in each quarter of an hour, so that the days of a runaway job can be summed at one stroke.
PROPORTIONAL_SECONDS = 31 * 86400
# Midnight falls on a quarter of an hour in every zone.
QUARTER_HOUR = 900


class Amounts(NamedTuple):
    """Each field is a column of `Usage`."""

    core_seconds: int = 0
    gpu_seconds: int = 0
    memory_mib_seconds: int = 0
    node_seconds: int = 0
    billing_seconds: int = 0
    core_seconds_measured: int = 0
    core_seconds_used: int = 0
    memory_mib_seconds_measured: int = 0
    memory_mib_seconds_used: int = 0
    gpu_seconds_measured: int = 0
    gpu_seconds_used: int = 0
    charge_micro_su: int = 0
    charge_micro_su_measured: int = 0
    unused_micro_su: int = 0
    cost_micros: int = 0
    planned_core_seconds: int = 0
    planned_gpu_seconds: int = 0
    planned_run_seconds: int = 0
    runs: int = 0


SUMS = Amounts._fields

# The columns of `Job` that `sums_between` reads, and those that its sums are kept by.
SUMMED_JOB_COLUMNS = (
    "account",
    "user",
    "wckey",
    "eligible",
    "start",
    "until",
    "outcome",
    "elapsed_seconds",
    "suspended_seconds",
    "nodes",
    "cores",
    "cores_requested",
    "gpus",
    "billing",
    "memory_requested_bytes",
    "memory_granted_bytes",
    "cpu_efficiency",
    "cpu_doubt",
    "memory_efficiency",
    "memory_doubt",
    "gpu_efficiency",
    "charge_micro_su",
    "unused_micro_su",
    "cost_micros",
)


def whole_amounts(run: Run, figures: Figures) -> Amounts:
    waited = 0
    if run.eligible:
        waited = max((run.start or run.until) - run.eligible, 0)
    planned_core_seconds = (run.cores_requested or 0) * waited
    planned_gpu_seconds = (run.gpus or 0) * waited
    runs = int(bool(run.outcome))
    if run.start is None:
        return Amounts(
            planned_core_seconds=planned_core_seconds,
            planned_gpu_seconds=planned_gpu_seconds,
            planned_run_seconds=waited,
            runs=runs,
        )

    # As in sreport, time spent suspended comes off cores alone.
    elapsed = run.elapsed_seconds or 0
    held = elapsed + (run.suspended_seconds or 0)
    core_seconds = (run.cores or 0) * elapsed
    gpu_seconds = (run.gpus or 0) * held
    memory_mib_seconds = (run.memory_granted_bytes or run.memory_requested_bytes or 0) // MIB * held
    charge = figures.charge_micro_su or 0

    cores_measured = _measured(core_seconds, figures.cpu_efficiency, figures.cpu_doubt)
    memory_measured = _measured(memory_mib_seconds, figures.memory_efficiency, figures.memory_doubt)
    gpus_measured = _measured(gpu_seconds, figures.gpu_efficiency)
    return Amounts(
        core_seconds=core_seconds,
        gpu_seconds=gpu_seconds,
        memory_mib_seconds=memory_mib_seconds,
        node_seconds=(run.nodes or 0) * held,
        billing_seconds=(run.billing or 0) * held,
        core_seconds_measured=cores_measured,
        core_seconds_used=_used(cores_measured, figures.cpu_efficiency),
        memory_mib_seconds_measured=memory_measured,
        memory_mib_seconds_used=_used(memory_measured, figures.memory_efficiency),
        gpu_seconds_measured=gpus_measured,
        gpu_seconds_used=_used(gpus_measured, figures.gpu_efficiency),
        charge_micro_su=charge,
        charge_micro_su_measured=_measured(charge, figures.unused_micro_su),
        unused_micro_su=figures.unused_micro_su or 0,
        cost_micros=figures.cost_micros or 0,
        planned_core_seconds=planned_core_seconds,
        planned_gpu_seconds=planned_gpu_seconds,
        planned_run_seconds=waited,
        runs=runs,
    )


def _measured(allocated: int, figure: float | None, doubt: str = "") -> int:
    if figure is None or doubt:
        return 0
    return allocated


def _used(measured: int, efficiency: float | None) -> int:
    if not efficiency:
        return 0
    if efficiency > 1:
        return measured
    return round(measured * efficiency)


def sums_between(job: Any, since: int, before: int) -> Amounts:
    """Return a stored run's part of the sums in a period. `job` needs the SUMMED_JOB_COLUMNS."""
    return part_between(job, whole_amounts(run=job, figures=job), since, before)


def part_between(run: Run, whole: Amounts, since: int, before: int) -> Amounts:
    start = run.start or run.until
    if since <= min(start, run.eligible or start) and run.until < before:
        return whole
    while_running = Amounts._make(spread(whole, start, run.until, since, before))
    waited = 0
    if run.eligible:
        waited = max(min(start, before) - max(run.eligible, since), 0)
    has_ended_here = bool(run.outcome) and since <= run.until < before
    return while_running._replace(
        planned_core_seconds=(run.cores_requested or 0) * waited,
        planned_gpu_seconds=(run.gpus or 0) * waited,
        planned_run_seconds=waited,
        runs=int(has_ended_here),
    )


def spread(totals: Sequence[int], start: int, until: int, since: int, before: int) -> Sequence[int]:
    """Return the part that falls in a period, of totals that built up from `start` to `until`."""
    by_the_end = _accrued(totals, start, until, before)
    if since <= start:
        return by_the_end
    already = _accrued(totals, start, until, since)
    return [later - earlier for later, earlier in zip(by_the_end, already, strict=True)]


def _accrued(totals: Sequence[int], start: int, until: int, moment: int) -> Sequence[int]:
    """Return how much of each total had built up before a moment."""
    if moment <= start:
        return [0] * len(totals)
    if moment >= until:
        return totals
    steady_until = until - PROPORTIONAL_SECONDS
    if steady_until <= start:
        passed = moment - start
        span = until - start
        return [total * passed // span for total in totals]

    accrued = []
    passed = max(moment - steady_until, 0)
    for total in totals:
        rate = quarter_hour_rate(total, until - start)
        steady = rate * min(moment, steady_until) // QUARTER_HOUR - rate * start // QUARTER_HOUR
        accrued.append(steady + (total - steady) * passed // PROPORTIONAL_SECONDS)
    return accrued


def quarter_hour_rate(total: int, span_seconds: int) -> int:
    # Adding 1 keeps the rate the same from poll to poll, whichever way the total was rounded.
    return (total + 1) * QUARTER_HOUR // span_seconds
