"""Decides which of two endings of one Slurm run is right.

Slurm itself is always right. A file is right unless it is older, or was cut by `sacct -T`.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, time
from zoneinfo import ZoneInfo

from jobs.sources.parsing.values import is_possible_cpu_time
from jobs.sources.records import UNFINISHED, Run
from jobs.storing.merging import completed, merged
from jobs.storing.zones import other_reading

# Files that are copied together get nearly the same time, in no particular order.
_SAME_AGE_SECONDS = 60
# Schedulers let a job overrun a little, and can take long to kill one.
_GRACE_SECONDS = 2 * 3600
_ASSUMED_LIMIT_SECONDS = 7 * 86400
_EDGES_OF_DAY = (time(0, 0, 0), time(23, 59, 59))


@dataclass(frozen=True)
class Origin:
    """Where records come from, which decides what they may change."""

    # When the file was last written. None is now.
    written_at: int | None = None
    is_slurm_poll: bool = False


class Corrections:
    """Joins each record of one batch to the stored version of its run."""

    def __init__(self, zone: ZoneInfo, origin: Origin, pairs: Iterable[tuple[Run, Run]]) -> None:
        self._zone = zone
        self._origin = origin
        self._earlier_ends = Counter(
            min(stored.until, run.until) for stored, run in pairs if self.ends_differ(stored, run)
        )

    def ends_differ(self, stored: Run, run: Run) -> bool:
        if not _are_both_ended_on_slurm(stored, run) or run.until == stored.until:
            return False
        is_local = run.read_in_zone or stored.read_in_zone
        return not (is_local and other_reading(run.until, self._zone) == stored.until)

    def joined(self, stored: Run, run: Run) -> Run:
        if not _are_both_ended_on_slurm(stored, run):
            return merged(stored, run)
        if self._origin.is_slurm_poll:
            return self._replaced(stored, by=run)
        if run.start != stored.start or self._may_be_cut(stored, run):
            return merged(stored, run)
        if (run.exported_at or 0) + _SAME_AGE_SECONDS < (stored.exported_at or 0):
            return self._replaced(run, by=stored)
        return self._replaced(stored, by=run)

    def _replaced(self, wrong: Run, by: Run) -> Run:
        run = completed(best=by, other=wrong)
        if not self.ends_differ(wrong, by):
            return run
        run = replace(run, end=by.end, until=by.until)
        cpu_seconds = run.accounted_cpu_seconds or 0
        if not is_possible_cpu_time(cpu_seconds, run.elapsed_seconds or 0, run.cores or 0):
            run.accounted_cpu_seconds = None
        return run

    def _may_be_cut(self, one: Run, other: Run) -> bool:
        """`sacct -T` keeps a run's state and moves its end to the window's, leaving no other sign.

        So the earlier end is taken for a window's if it looks like one.
        """
        if not self.ends_differ(one, other) or one.state != other.state:
            return False
        shorter, longer = sorted((one, other), key=lambda run: run.until)
        if datetime.fromtimestamp(shorter.until, self._zone).time() in _EDGES_OF_DAY:
            return True
        limit_seconds = one.time_limit_seconds or other.time_limit_seconds or _ASSUMED_LIMIT_SECONDS
        if (longer.elapsed_seconds or 0) > limit_seconds + _GRACE_SECONDS:
            return False
        return shorter.until % 60 == 0 or self._earlier_ends[shorter.until] > 1


def _are_both_ended_on_slurm(one: Run, other: Run) -> bool:
    return all(
        run.start and run.end and not run.rerun_start and run.state not in UNFINISHED
        for run in (one, other)
    )
