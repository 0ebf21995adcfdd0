"""The one store step for runs. Storing the same data twice changes nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace

from django.db import transaction
from django.db.models import QuerySet

from jobs.figures.efficiency import Figures, figures
from jobs.figures.pricing import PriceList
from jobs.models import Account, Cluster, Job, ParallelTask, PrometheusStatus, Queue
from jobs.sources import present
from jobs.sources.records import (
    OUTCOME_OF_STATE,
    RUN_COLUMNS,
    UNFINISHED,
    Run,
    Scheduler,
    State,
    TaskLine,
    run_values,
)
from jobs.storing import sql
from jobs.storing.merging import merged, reread_in, twin_of
from jobs.storing.rollups import Tally

_COLUMNS = ("cluster_id", *RUN_COLUMNS, *Figures._fields)


@dataclass
class Counts:
    new: int = 0
    changed: int = 0
    unchanged: int = 0
    refused: int = 0
    listed: int = 0
    without_cores: int = 0

    def __str__(self) -> str:
        runs = f"{self.new:,} new, {self.changed:,} changed, {self.unchanged:,} unchanged, {self.refused:,} refused"
        return runs + (f"; {self.listed:,} associations and events" if self.listed else "")

    @property
    def runs(self) -> int:
        return self.new + self.changed + self.unchanged


@dataclass(slots=True)
class _Stored:
    pk: int
    run: Run
    figures: Figures


@contextmanager
def locked(cluster: Cluster) -> Iterator[Cluster]:
    """Take the cluster's write lock for one transaction, and yield it as it now is."""
    with transaction.atomic():
        yield Cluster.objects.select_for_update(no_key=True).get(pk=cluster.pk)


def runs_of(jobs: QuerySet[Job]) -> Iterator[tuple[Run, Figures]]:
    split = len(RUN_COLUMNS)
    for row in jobs.values_list(*RUN_COLUMNS, *Figures._fields).iterator(2000):
        yield Run(*row[:split]), Figures(*row[split:])


def store_runs(
    cluster: Cluster, runs: Sequence[Run], tasks: Sequence[TaskLine], counts: Counts
) -> None:
    """Store one batch, with its charges and sums, in one transaction."""
    with locked(cluster) as cluster:
        writer = _Writer(cluster)
        stored = _stored(cluster, "job_id", {run.job_id for run in runs})
        by_key, by_id = {old.run.key: old for old in stored}, defaultdict(list)
        for old in stored:
            by_id[old.run.job_id].append(old.run)
        arrived: dict[tuple[str, int, int], Run] = {}
        for run in runs:
            key = run.key
            if (
                run.job_id in by_id
                and key not in by_key
                and (twin := twin_of(run, by_id[run.job_id], cluster.zone))
            ):
                key = twin.key
            arrived[key] = merged(arrived[key], run) if key in arrived else run
        for key, run in arrived.items():
            if (known := by_key.get(key)) is None:
                counts.new += 1
                counts.without_cores += run.cores is None
                writer.put(run, None, is_news=True)
            elif (run := merged(known.run, run)) != known.run:
                counts.changed += 1
                writer.put(run, known, is_news=True)
            else:
                counts.unchanged += 1
        writer.write()
        _close_superseded(
            cluster,
            [*(old.run for key, old in by_key.items() if key not in arrived), *arrived.values()],
        )
        _name_queues_and_accounts(cluster, writer.prices, runs)
        if cluster.scheduler == Scheduler.GRID_ENGINE:
            _fold_tasks(cluster, runs, tasks)
        Cluster.objects.filter(pk=cluster.pk).update(loaded_at=present.now())


def revise_runs(
    cluster: Cluster, pks: Iterable[int], change: Callable[[Run], Run] = replace
) -> int:
    """Change stored runs, work their figures out again, and return how many came out different."""
    with locked(cluster) as cluster:
        writer = _Writer(cluster)
        for old in _stored(cluster, "id", pks):
            writer.put(change(old.run), old)
        return writer.write()


def reread_runs(cluster: Cluster, job_ids: Iterable[str]) -> None:
    """Move the runs that were read in another zone than the cluster's. One may turn out to be stored already."""
    with locked(cluster) as cluster:
        misread = [
            old
            for old in _stored(cluster, "job_id", job_ids)
            if old.run.read_in_zone not in ("", cluster.timezone)
        ]
        tally = Tally(cluster)
        for old in misread:
            tally.add(old.run, old.figures, -1)
        tally.write()
        Job.objects.filter(pk__in=[old.pk for old in misread]).delete()
        store_runs(cluster, [reread_in(cluster.zone, old.run) for old in misread], [], Counts())


def _stored(cluster: Cluster, column: str, values: Iterable[str | int]) -> list[_Stored]:
    split = 2 + len(RUN_COLUMNS)
    rows = sql.select(Job, ("id", *_COLUMNS), column, values)
    return [
        _Stored(row[0], Run(*row[2:split]), Figures(*row[split:]))
        for row in rows
        if row[1] == cluster.pk
    ]


class _Writer:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster_id, self.prices, self._tally = cluster.pk, PriceList(cluster), Tally(cluster)
        self._threads_per_core = {
            name: queue.threads_per_core for name, queue in self.prices.queues.items()
        }
        self._retained_since = (
            present.now() - cluster.retention_days * 86400 if cluster.prometheus_url else None
        )
        self._new: list[sql.Row] = []
        self._changed: dict[int, sql.Row] = {}

    def put(self, run: Run, old: _Stored | None, is_news: bool = False) -> None:
        # A run keeps the usage factor that it first had, whatever its QOS is changed to later.
        if run.usage_factor is None:
            run.usage_factor = self.prices.usage_factors.get(run.qos)
        if run.threads_per_core is None:
            run.threads_per_core = self._threads_per_core.get(run.queue)
        is_retained = (
            self._retained_since is not None and run.start and run.until > self._retained_since
        )
        if (
            is_news
            and is_retained
            and (old is None or old.run.until != run.until or old.run.state != run.state)
        ):
            run.prometheus_status = PrometheusStatus.DUE.value
        worked_out = figures(run, self.prices)
        if old and (run, worked_out) == (old.run, old.figures):
            return
        row = (self._cluster_id, *run_values(run), *worked_out)
        self._tally.add(run, worked_out)
        if old:
            self._tally.add(old.run, old.figures, -1)
            self._changed[old.pk] = row
        else:
            self._new.append(row)

    def write(self) -> int:
        sql.replace(Job, _COLUMNS, self._changed)
        if self._new:
            sql.insert(Job, _COLUMNS, self._new)
        self._tally.write()
        return len(self._changed)


def _close_superseded(cluster: Cluster, runs: Sequence[Run]) -> None:
    """A job that has started again is no longer on its earlier run, even if nothing says when that ended."""
    unfinished = [run for run in runs if run.state in UNFINISHED]
    if not unfinished:
        return
    latest = {
        (run.job_id, run.user): run.start or 0
        for run in sorted(runs, key=lambda run: run.start or 0)
    }
    keys = {run.key for run in unfinished if (run.start or 0) < latest[run.job_id, run.user]}
    if not keys:
        return
    stored = _stored(cluster, "job_id", {job_id for job_id, _, _ in keys})
    pks = [old.pk for old in stored if old.run.key in keys and old.run.state in UNFINISHED]
    state = State.REQUEUED.value
    revise_runs(
        cluster, pks, lambda run: replace(run, state=state, outcome=OUTCOME_OF_STATE[state])
    )


def _name_queues_and_accounts(cluster: Cluster, prices: PriceList, runs: Sequence[Run]) -> None:
    queues = {run.queue for run in runs if run.start} - {"", *prices.queues}
    accounts = {run.account for run in runs} - {
        "",
        *cluster.accounts.values_list("name", flat=True),
    }
    Queue.objects.bulk_create(
        [Queue(cluster=cluster, name=name) for name in queues], ignore_conflicts=True
    )
    Account.objects.bulk_create(
        [Account(cluster=cluster, name=name) for name in accounts], ignore_conflicts=True
    )


def _fold_tasks(cluster: Cluster, runs: Sequence[Run], tasks: Sequence[TaskLine]) -> None:
    """Add the CPU time of parallel tasks to the run that they started within, whichever was loaded first."""
    rows = [ParallelTask(cluster=cluster, **asdict(task)) for task in tasks]
    ParallelTask.objects.bulk_create(rows, ignore_conflicts=True)
    job_ids = {run.job_id for run in runs} | {task.job_id for task in tasks}
    by_job = defaultdict(list)
    for cluster_id, job_id, *use in sql.select(
        ParallelTask, ("cluster_id", "job_id", "start", "cpu_seconds"), "job_id", job_ids
    ):
        if cluster_id == cluster.pk:
            by_job[job_id].append(use)

    def with_tasks(run: Run) -> Run:
        inside = sorted(
            cpu
            for start, cpu in by_job[run.job_id]
            if run.start and run.start <= start <= run.until
        )
        return replace(run, task_cpu_seconds=sum(inside) if inside else None)

    if by_job:
        revise_runs(cluster, [old.pk for old in _stored(cluster, "job_id", by_job)], with_tasks)
