"""Runs that were read in local time: the hour that happens twice, and a zone that was wrong."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

from jobs.models import Cluster
from jobs.sources.records import RUN_TIMES, Run
from jobs.storing import table
from jobs.storing.merging import merged
from jobs.storing.table import Batch, StoredRun, locked
from jobs.sums.spreading import QUARTER_HOUR

RunKey = tuple[str, int, int]


def other_reading(moment: int, zone: ZoneInfo) -> int:
    """Return the other moment at which the clocks showed the same time. Mostly it is itself."""
    return moment + _seconds_to_repetition(moment - moment % QUARTER_HOUR, zone)


@lru_cache(maxsize=4096)
def _seconds_to_repetition(moment: int, zone: ZoneInfo) -> int:
    local = datetime.fromtimestamp(moment, zone)
    return int(local.replace(fold=1 - local.fold).timestamp()) - moment


def stored_version_of(
    run: Run, stored_by_key: Mapping[RunKey, StoredRun], zone: ZoneInfo
) -> StoredRun | None:
    """Find a run by its key, or else under the other reading of a submit time in local time."""
    if not stored_by_key:
        return None
    if run.key in stored_by_key:
        return stored_by_key[run.key]
    twin = stored_by_key.get((run.job_id, other_reading(run.submit, zone), run.rerun_start))
    if twin is None or not (run.read_in_zone or twin.run.read_in_zone):
        return None
    if run.start == twin.run.start:
        return twin
    if run.start and other_reading(run.start, zone) == twin.run.start:
        return twin
    return None


def move_misread_runs(cluster: Cluster) -> None:
    """Move the runs that were read in another zone than the cluster now has."""
    misread = cluster.jobs.exclude(read_in_zone__in=["", cluster.timezone]).order_by("pk")
    after_pk = 0
    while True:
        waiting = misread.filter(pk__gt=after_pk).values_list("pk", "job_id")
        job_ids_by_pk = dict(waiting[: table.BATCH_RUNS])
        if not job_ids_by_pk:
            return
        # All the runs of an id move together, as one may need the key that another has now.
        _move_jobs(cluster, set(job_ids_by_pk.values()))
        after_pk = max(job_ids_by_pk)


def _move_jobs(cluster: Cluster, job_ids: Iterable[str]) -> None:
    with locked(cluster) as cluster:
        misread = []
        stored_by_key = {}
        for stored in table.stored_with_ids(cluster, job_ids):
            if stored.run.read_in_zone in ("", cluster.timezone):
                stored_by_key[stored.run.key] = stored
            else:
                misread.append(stored)

        batch = Batch(cluster)
        # By key, what each stored row is to become.
        new_versions: dict[RunKey, Run] = {}
        stored_before: dict[RunKey, StoredRun] = {}
        for stored in misread:
            run = _as_read_in(cluster.zone, stored.run)
            twin = stored_version_of(run, stored_by_key, cluster.zone)
            if twin is None:
                stored_by_key[run.key] = stored._replace(run=run)
                stored_before[run.key] = stored
                new_versions[run.key] = run
                continue
            # It was also loaded with the right times, so the portal has held it twice.
            key = twin.run.key
            batch.remove(stored)
            stored_before.setdefault(key, twin)
            new_versions[key] = merged(run, new_versions.get(key, twin.run))
        for key, run in new_versions.items():
            batch.update(stored_before[key], run)
        batch.write()


def _as_read_in(zone: ZoneInfo, run: Run) -> Run:
    """Return a run as it would have been read, had its cluster's zone been right."""
    wrong_zone = ZoneInfo(run.read_in_zone)
    moved = replace(run, read_in_zone=zone.key)
    for name in RUN_TIMES:
        moment = getattr(run, name)
        if moment:
            local = datetime.fromtimestamp(moment, wrong_zone).replace(tzinfo=zone, fold=0)
            setattr(moved, name, int(local.timestamp()))

    if moved.start and moved.end and moved.elapsed_seconds is not None:
        latest_start = moved.end - moved.elapsed_seconds
        # In a repeated hour, the run time tells which start is meant.
        if moved.start < other_reading(moved.start, zone) <= latest_start:
            moved.start = other_reading(moved.start, zone)
        # An hour that the clocks skipped looked like a suspension.
        if moved.suspended_seconds:
            moved.suspended_seconds = min(
                moved.suspended_seconds, max(latest_start - moved.start, 0)
            )
    moved.until = max(moved.until, moved.start or 0)
    return moved
