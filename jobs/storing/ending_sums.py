"""Counts the runs that ended on each day: by wait and size, and by outcome."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import lru_cache

from jobs.figures.waits import eligible_wait_seconds
from jobs.models import Cluster, DailyOutcomes, DailyRuns
from jobs.models.usage import UNKNOWN_BAND, UNKNOWN_PRIORITY
from jobs.sources.records import Scheduler
from jobs.storing.tally import Change, Tally, day_at
from jobs.storing.usage_sums import gpu_type_of

# The upper edge of each band but the last.
WAIT_BAND_SECONDS = (60, 600, 3600, 6 * 3600, 86400)
SIZE_BAND_CORES = (1, 4, 16, 64, 256, 1024)


def count_endings(cluster: Cluster, changes: Iterable[Change]) -> None:
    by_wait = Tally(
        cluster,
        DailyRuns,
        keys=("day", "queue", "gpu_type", "wait_band", "size_band", "outcome"),
        sums=("runs", "core_seconds", "wait_seconds"),
    )
    by_outcome = Tally(
        cluster,
        DailyOutcomes,
        keys=("day", "queue", "qos", "priority_band", "outcome"),
        sums=("runs", "runs_started", "runs_measured", "cpu_seconds", "cpu_micros"),
    )
    zone = cluster.zone
    for change in changes:
        if change.run.outcome:
            day = day_at(change.run.until, zone).date
            _count_wait_and_size(by_wait, day, change)
            _count_outcome(by_outcome, day, change, cluster.scheduler)
    by_wait.write()
    by_outcome.write()


def _count_wait_and_size(tally: Tally, day: str, change: Change) -> None:
    run = change.run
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
    key = (day, run.queue, gpu_type_of(run), wait_band, size_band, run.outcome)
    tally.add(key, (1, core_seconds, waited or 0), change.sign)


def _count_outcome(tally: Tally, day: str, change: Change, scheduler: str) -> None:
    run = change.run
    cpu_seconds = change.figures.cpu_seconds_used
    # On Grid Engine a parallel job's tasks count under their own outcomes, not under the job's.
    if scheduler == Scheduler.GRID_ENGINE:
        cpu_seconds = run.accounted_cpu_seconds
    seconds, micros = divmod(round((cpu_seconds or 0) * 1e6), 1_000_000)
    started = 0 if run.start is None else 1
    measured = 0 if cpu_seconds is None else 1
    key = (day, run.queue, run.qos, priority_band(run.priority, scheduler), run.outcome)
    tally.add(key, (1, started, measured, seconds, micros), change.sign)


@lru_cache(maxsize=4096)
def priority_band(priority: int | None, scheduler: str) -> int:
    """Slurm's priorities are nearly all distinct, so only the first digit is kept: 3456 is 3000."""
    if priority is None:
        return UNKNOWN_PRIORITY
    if scheduler != Scheduler.SLURM or priority < 0:
        return priority
    magnitude: int = 10 ** (len(str(priority)) - 1)
    return priority - priority % magnitude
