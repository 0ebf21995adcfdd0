"""The one store step for runs. Storing the same data twice changes nothing."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

from django.db.models import Exists, OuterRef, QuerySet

from jobs import present
from jobs.figures.run_figures import Figures
from jobs.models import (
    Account,
    Cluster,
    DiscardedRecord,
    Job,
    ParallelTask,
    PrometheusStatus,
    Queue,
)
from jobs.sources.records import OUTCOME_OF_STATE, Refusal, Run, Scheduler, State, TaskLine
from jobs.storing import sql, table
from jobs.storing.corrections import Corrections, Origin
from jobs.storing.discarding import discard, without_discarded
from jobs.storing.forgotten import ForgottenPeople, nameless
from jobs.storing.free_runs import note_free_runs
from jobs.storing.merging import merged
from jobs.storing.related_runs import Reach
from jobs.storing.table import Batch, StoredRun, copy_of, locked
from jobs.storing.zones import RunKey, other_reading, stored_version_of


@dataclass
class Counts:
    new: int = 0
    changed: int = 0
    unchanged: int = 0
    refused: int = 0
    listed: int = 0
    without_cores: int = 0
    # Records whose ending was not taken, as they seem older or cut.
    with_other_end: int = 0

    def __str__(self) -> str:
        text = (
            f"{self.new:,} new, {self.changed:,} changed, "
            f"{self.unchanged:,} unchanged, {self.refused:,} refused"
        )
        if self.listed:
            text += f"; {self.listed:,} associations and events"
        return text

    @property
    def runs(self) -> int:
        return self.new + self.changed + self.unchanged


class _Arrival(NamedTuple):
    run: Run
    stored: StoredRun | None


def runs_of(jobs: QuerySet[Job]) -> Iterator[tuple[Run, Figures]]:
    for values in jobs.values_list(*table.VALUE_COLUMNS).iterator(2000):
        yield table.run_and_figures(values)


def store_runs(
    cluster: Cluster,
    runs: Sequence[Run],
    tasks: Sequence[TaskLine],
    counts: Counts,
    origin: Origin,
    reach: Reach,
) -> list[Refusal]:
    """Store one batch, with its charges and sums, in one transaction."""
    with locked(cluster) as cluster:
        forgotten = ForgottenPeople(cluster)
        runs = [forgotten.erased_from(run) for run in runs]
        if not origin.is_slurm_poll:
            believed = without_discarded(cluster, runs)
            counts.unchanged += len(runs) - len(believed)
            runs = believed
        note_free_runs(cluster, runs)
        arrivals, refusals = _matched_to_stored(cluster, runs, origin, forgotten)
        runs = [arrival.run for arrival in arrivals]
        _merge_with_stored(cluster, arrivals, counts, origin)
        _close_superseded(cluster)
        _add_queues_and_accounts(cluster, runs)
        if cluster.scheduler == Scheduler.GRID_ENGINE:
            _fold_tasks(cluster, runs, [forgotten.erased_from_task(task) for task in tasks])
        reach.extend(runs)
        Cluster.objects.filter(pk=cluster.pk).update(loaded_at=present.now())
    return refusals


def revise_runs(
    cluster: Cluster, pks: Iterable[int], change: Callable[[Run], Run] = copy_of
) -> int:
    """Change stored runs, work their figures out again, and return how many came out different.

    `change` must return a copy, and leave the run that it is given as it is.
    """
    with locked(cluster) as cluster:
        batch = Batch(cluster)
        for stored in table.stored_with_pks(pks):
            batch.update(stored, change(stored.run))
        return batch.write()


def _matched_to_stored(
    cluster: Cluster, runs: Sequence[Run], origin: Origin, forgotten: ForgottenPeople
) -> tuple[list[_Arrival], list[Refusal]]:
    """Make one record of each run, and find its stored version. No file may change its owner."""
    zone = cluster.zone
    submissions = {(run.job_id, run.submit) for run in runs}
    submissions |= {(run.job_id, other_reading(run.submit, zone)) for run in runs}
    stored_by_key = {
        stored.run.key: stored for stored in table.stored_as_submitted(cluster, submissions)
    }

    arrived: dict[RunKey, Run] = {}
    refusals = []
    for run in runs:
        stored = stored_version_of(run, stored_by_key, zone)
        key = stored.run.key if stored else run.key
        earlier = stored.run if stored else arrived.get(key)
        if earlier is None:
            arrived[key] = run
            continue
        # A first share is only a guess, and must not replace what was worked out before.
        run.node_share = None
        if not run.user and forgotten.is_alias(earlier.user):
            # This file has no column for the user, so only the stored run shows whose it is.
            run = nameless(run, earlier.user)
        if not origin.is_slurm_poll and _changes_owner(earlier, run):
            refusals.append(_owner_refusal(earlier, run))
        elif key in arrived:
            arrived[key] = merged(arrived[key], run)
        else:
            arrived[key] = run
    return [_Arrival(run, stored_by_key.get(key)) for key, run in arrived.items()], refusals


def _changes_owner(earlier: Run, run: Run) -> bool:
    return bool(earlier.user and run.user) and run.user != earlier.user


def _owner_refusal(earlier: Run, run: Run) -> Refusal:
    return Refusal(
        0,
        f"job {run.job_id} is {earlier.user}'s, but a record gives it to {run.user}. "
        "If the stored run is false, remove it under Jobs in the admin",
    )


def _merge_with_stored(
    cluster: Cluster, arrivals: Sequence[_Arrival], counts: Counts, origin: Origin
) -> None:
    now = present.now()
    exported_at = min(origin.written_at or now, now)
    pairs = [(stored.run, run) for run, stored in arrivals if stored]
    corrections = Corrections(cluster.zone, origin, pairs)
    corrected = []
    batch = Batch(cluster)
    for run, stored in arrivals:
        run.exported_at = exported_at
        if stored is None:
            counts.new += 1
            if run.cores is None:
                counts.without_cores += 1
            _mark_for_prometheus(cluster, run)
            batch.add(run)
            continue
        latest = corrections.joined(stored.run, run)
        if corrections.ends_differ(stored.run, latest):
            corrected.append(stored.run)
        if corrections.ends_differ(latest, run):
            counts.with_other_end += 1
        if latest == stored.run:
            counts.unchanged += 1
            continue
        counts.changed += 1
        if latest.until != stored.run.until or latest.state != stored.run.state:
            _mark_for_prometheus(cluster, latest)
        batch.update(stored, latest)
    batch.write()
    discard(cluster, corrected, DiscardedRecord.Cause.CORRECTED)


def _mark_for_prometheus(cluster: Cluster, run: Run) -> None:
    if not cluster.prometheus_url or not run.start:
        return
    if run.until > present.now() - cluster.retention_days * 86400:
        run.prometheus_status = PrometheusStatus.DUE.value


def _close_superseded(cluster: Cluster) -> None:
    """A job that has started again has left its earlier run, even if nothing says when."""
    later_runs = cluster.jobs.filter(
        job_id=OuterRef("job_id"),
        submit__gte=OuterRef("submit"),
        start__gt=OuterRef("start"),
        user=OuterRef("user"),
    )
    superseded = cluster.jobs.unfinished().filter(Exists(later_runs), end=None)
    pks = list(superseded.values_list("pk", flat=True))
    if pks:
        revise_runs(cluster, pks, _as_requeued)


def _as_requeued(run: Run) -> Run:
    return replace(run, state=State.REQUEUED.value, outcome=OUTCOME_OF_STATE[State.REQUEUED])


def _add_queues_and_accounts(cluster: Cluster, runs: Sequence[Run]) -> None:
    # A job that never started may name several queues at once, or one that does not exist.
    queues = {run.queue for run in runs if run.start and run.queue}
    queues -= set(cluster.queues.values_list("name", flat=True))
    Queue.objects.bulk_create(
        [Queue(cluster=cluster, name=name) for name in queues], ignore_conflicts=True
    )
    accounts = {run.account for run in runs if run.account}
    accounts -= set(cluster.accounts.values_list("name", flat=True))
    Account.objects.bulk_create(
        [Account(cluster=cluster, name=name) for name in accounts], ignore_conflicts=True
    )


def _fold_tasks(cluster: Cluster, runs: Sequence[Run], tasks: Sequence[TaskLine]) -> None:
    """Add parallel tasks' CPU time to the run that they started within, whichever came first."""
    rows = [ParallelTask(cluster=cluster, **asdict(task)) for task in tasks]
    ParallelTask.objects.bulk_create(rows, ignore_conflicts=True)

    job_ids = {run.job_id for run in runs} | {task.job_id for task in tasks}
    stored_tasks = sql.select(
        ParallelTask,
        columns=("job_id", "start", "cpu_seconds"),
        keys=("job_id", "cluster_id"),
        wanted=[(job_id, cluster.pk) for job_id in job_ids],
    )
    tasks_by_job = defaultdict(list)
    for job_id, start, cpu_seconds in stored_tasks:
        tasks_by_job[job_id].append((start, cpu_seconds))
    if not tasks_by_job:
        return

    batch = Batch(cluster)
    for stored in table.stored_with_ids(cluster, tasks_by_job):
        run = stored.run
        inside = [
            cpu_seconds
            for start, cpu_seconds in tasks_by_job[run.job_id]
            if run.start and run.start <= start <= run.until
        ]
        # fsum gives the same total in whatever order the tasks were loaded.
        batch.update(stored, replace(run, task_cpu_seconds=math.fsum(inside) if inside else None))
    batch.write()
