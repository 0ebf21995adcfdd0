"""Keeps the cores that were held and that were waited for, hour by hour."""

from collections import defaultdict
from collections.abc import Iterable

from jobs.models import Cluster, HourlyLoad
from jobs.sources.records import Run
from jobs.storing import sql
from jobs.storing.tally import Change

HOUR = 3600
_SUMS = ("held_change", "held_seconds", "waiting_change", "waiting_seconds")


class _Level:
    """A number of cores that rises and falls. Only the hours in which it does so are noted."""

    def __init__(self) -> None:
        self.change: dict[int, int] = defaultdict(int)
        self.seconds: dict[int, int] = defaultdict(int)

    def raise_between(self, since: int, before: int, cores: int) -> None:
        if since < before:
            self._raise_at(since, cores)
            self._raise_at(before, -cores)

    def _raise_at(self, moment: int, cores: int) -> None:
        into_hour = moment % HOUR
        hour = moment - into_hour
        self.change[hour] += cores
        self.seconds[hour] += cores * (HOUR - into_hour)


def sum_load(cluster: Cluster, changes: Iterable[Change]) -> None:
    held = _Level()
    waiting = _Level()
    for run, _, sign in changes:
        if run.start:
            held.raise_between(run.start, run.until, sign * _mean_cores(run, run.start))
        if run.eligible and run.cores_requested:
            waiting.raise_between(run.eligible, run.start or run.until, sign * run.cores_requested)

    hours = {*held.change, *waiting.change}
    rows = []
    for hour in hours:
        sums = (held.change[hour], held.seconds[hour], waiting.change[hour], waiting.seconds[hour])
        if any(sums):
            rows.append((cluster.pk, hour, *sums))
    sql.add_up(HourlyLoad, ("cluster_id", "hour"), _SUMS, rows)
    if hours:
        touched = HourlyLoad.objects.filter(cluster=cluster, hour__range=(min(hours), max(hours)))
        touched.filter(**dict.fromkeys(_SUMS, 0)).delete()


def _mean_cores(run: Run, start: int) -> int:
    """A suspended run gives its cores back, but accounting does not say when."""
    cores = run.cores or 0
    if not run.suspended_seconds or run.until == start:
        return cores
    return round(cores * (run.elapsed_seconds or 0) / (run.until - start))
