"""Counts the runs that ended on each day: by wait and size, and by outcome."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from jobs.figures.run_figures import Figures
from jobs.figures.waits import eligible_wait_seconds
from jobs.models import Cluster, DailyOutcomes, DailyRuns
from jobs.models.usage import UNKNOWN_BAND, UNKNOWN_PRIORITY
from jobs.sources.records import Run, Scheduler
from jobs.storing.tally import Change, Tally, day_at
from jobs.storing.usage_sums import gpu_type_of

# The upper edge of each band but the last.
WAIT_BAND_SECONDS = (60, 600, 3600, 6 * 3600, 86400)
SIZE_BAND_CORES = (1, 4, 16, 64, 256, 1024)


class _RunSums(NamedTuple):
    runs: int
    core_seconds: int
    wait_seconds: int


class _OutcomeSums(NamedTuple):
    runs: int
    runs_started: int
    runs_measured: int
    cpu_seconds: int
    cpu_micros: int


def count_waits_and_sizes(cluster: Cluster, changes: Iterable[Change]) -> None:
    keys = ("day", "queue", "gpu_type", "wait_band", "size_band", "outcome")
    tally = Tally(cluster, DailyRuns, keys, _RunSums._fields)
    zone = cluster.zone
    for run, _, sign in changes:
        if not run.outcome:
            continue
        waited = eligible_wait_seconds(run.submit, run.eligible, run.start)
        wait_band = UNKNOWN_BAND
        if waited is not None:
            wait_band = bisect_right(WAIT_BAND_SECONDS, waited)
        size_band = UNKNOWN_BAND
        if run.cores:
            size_band = bisect_left(SIZE_BAND_CORES, run.cores)
        core_seconds = 0
        if run.start:
            core_seconds = (run.cores or 0) * (run.elapsed_seconds or 0)
        day = day_at(run.until, zone).date
        key = (day, run.queue, gpu_type_of(run), wait_band, size_band, run.outcome)
        tally.add(key, _RunSums(runs=1, core_seconds=core_seconds, wait_seconds=waited or 0), sign)
    tally.write()


def count_outcomes(cluster: Cluster, changes: Iterable[Change]) -> None:
    keys = ("day", "queue", "qos", "priority_band", "outcome")
    tally = Tally(cluster, DailyOutcomes, keys, _OutcomeSums._fields)
    zone = cluster.zone
    for run, figures, sign in changes:
        if not run.outcome:
            continue
        cpu_seconds = _cpu_seconds(run, figures, cluster.scheduler)
        seconds, micros = divmod(round((cpu_seconds or 0) * 1e6), 1_000_000)
        sums = _OutcomeSums(
            runs=1,
            runs_started=int(run.start is not None),
            runs_measured=int(cpu_seconds is not None),
            cpu_seconds=seconds,
            cpu_micros=micros,
        )
        day = day_at(run.until, zone).date
        band = priority_band(run.priority, cluster.scheduler)
        tally.add((day, run.queue, run.qos, band, run.outcome), sums, sign)
    tally.write()


def priority_band(priority: int | None, scheduler: str) -> int:
    """Slurm's priorities are nearly all distinct, so only the first digit is kept: 3456 is 3000."""
    if priority is None:
        return UNKNOWN_PRIORITY
    if scheduler != Scheduler.SLURM or priority < 0:
        return priority
    magnitude: int = 10 ** (len(str(priority)) - 1)
    return priority - priority % magnitude


def _cpu_seconds(run: Run, figures: Figures, scheduler: str) -> float | None:
    # On Grid Engine a parallel job's tasks count under their own outcomes, not under the job's.
    if scheduler == Scheduler.GRID_ENGINE:
        return run.accounted_cpu_seconds
    return figures.cpu_seconds_used
