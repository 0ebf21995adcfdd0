"""Reads runs from the job table, and writes them there with all that follows from them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from django.db import transaction
from django.db.models import F, Max, QuerySet

from jobs.figures.pricing import PriceList
from jobs.figures.run_figures import Figures, figures
from jobs.models import Cluster, Job, Rebuild
from jobs.sources.records import RUN_COLUMNS, Run, run_values
from jobs.storing import derived, sql
from jobs.storing.pausing import pause_put_off
from jobs.storing.programs import program_list
from jobs.storing.tally import Change, Tally

# About a second of work, so that other writers never wait long.
BATCH_RUNS = 8000
VALUE_COLUMNS = (*RUN_COLUMNS, *Figures._fields)
_WRITTEN_COLUMNS = ("cluster_id", *VALUE_COLUMNS)

_Item = TypeVar("_Item")


class StoredRun(NamedTuple):
    pk: int
    run: Run
    figures: Figures


class _Rewrite(NamedTuple):
    """A row's VALUE_COLUMNS, before and after."""

    pk: int
    old: sql.Row
    new: sql.Row


def copy_of(run: Run) -> Run:
    # This is ten times as quick as `dataclasses.replace`.
    return Run(*run_values(run))


@contextmanager
def locked(cluster: Cluster) -> Iterator[Cluster]:
    """Take the cluster's write lock for one transaction, and yield it as it now is."""
    with pause_put_off(), transaction.atomic():
        yield Cluster.objects.select_for_update(no_key=True).get(pk=cluster.pk)


def in_parts(items: Sequence[_Item], size: int = BATCH_RUNS) -> Iterator[Sequence[_Item]]:
    for first in range(0, len(items), size):
        yield items[first : first + size]


def run_and_figures(values: sql.Row) -> tuple[Run, Figures]:
    """Read a row of VALUE_COLUMNS."""
    run_length = len(RUN_COLUMNS)
    return Run(*values[:run_length]), Figures._make(values[run_length:])


def highest_pk() -> int:
    return Job.objects.aggregate(highest=Max("pk"))["highest"] or 0


def stored_with_pks(pks: Iterable[int]) -> list[StoredRun]:
    return _stored(["id"], [(pk,) for pk in pks])


def stored_with_ids(cluster: Cluster, job_ids: Iterable[str]) -> list[StoredRun]:
    return _stored(["job_id", "cluster_id"], [(job_id, cluster.pk) for job_id in job_ids])


def stored_as_submitted(
    cluster: Cluster, submissions: Iterable[tuple[str, int]]
) -> list[StoredRun]:
    """Find runs by id and submit time. One id may have any number of runs, as under scrontab."""
    wanted = [(job_id, cluster.pk, submit) for job_id, submit in submissions]
    return _stored(["job_id", "cluster_id", "submit"], wanted)


def _stored(keys: Sequence[str], wanted: Collection[sql.Row]) -> list[StoredRun]:
    rows = sql.select(Job, ("id", *VALUE_COLUMNS), keys, wanted)
    return [StoredRun(row[0], *run_and_figures(row[1:])) for row in rows]


class Batch:
    """Changes to a cluster's runs that are written together. Use it while `locked`."""

    def __init__(self, cluster: Cluster) -> None:
        self.prices = PriceList(cluster)
        self._programs = program_list()
        self._cluster = cluster
        self._cluster_id = cluster.pk
        self._new_rows: list[sql.Row] = []
        self._rewrites: list[_Rewrite] = []
        self._removed_pks: list[int] = []
        self._pks_in_other_pipelines: list[int] = []
        self._pks_with_new_keys: list[int] = []
        self._changes: list[Change] = []
        # The stored runs that the sums must lose as they are now, and gain as they will be.
        self._pks_to_take_away: list[int] = []
        self._pks_to_add: list[int] = []
        # While the sums are being rebuilt, runs with a lower primary key are not yet in them.
        rebuild = Rebuild.objects.filter(cluster=cluster).first()
        self._lowest_summed_pk = rebuild.lowest_summed_pk if rebuild else 0

    def add(self, run: Run) -> None:
        worked_out = self._work_out(run)
        self._new_rows.append((self._cluster_id, *run_values(run), *worked_out))
        self._changes.append(Change(run, worked_out, 1))

    def update(self, stored: StoredRun, run: Run) -> None:
        """Store `run` in the place of an earlier version, under the same primary key."""
        worked_out = self._work_out(run)
        is_changed = self._rewrite(stored, run, worked_out)
        if is_changed and stored.pk >= self._lowest_summed_pk:
            self._take_from_sums(stored)
            self._add_to_sums(stored.pk, run, worked_out)

    def remove(self, stored: StoredRun) -> None:
        self._removed_pks.append(stored.pk)
        if stored.pk >= self._lowest_summed_pk:
            self._take_from_sums(stored)

    def rebuild(self, stored: StoredRun) -> None:
        """Work a run's figures out again, and add it to sums that do not hold it yet."""
        run = copy_of(stored.run)
        worked_out = self._work_out(run)
        self._rewrite(stored, run, worked_out)
        self._add_to_sums(stored.pk, run, worked_out)

    def write(self) -> int:
        """Return how many stored runs came out different."""
        new_values = _changed_columns(self._rewrites)
        if not self._changes:
            self._write_runs(new_values)
            return len(self._rewrites)

        is_only_rewritten = not self._new_rows and self._pks_to_add == self._pks_to_take_away
        columns = new_values if is_only_rewritten else VALUE_COLUMNS
        tally = Tally(self._cluster, self._changes, columns)
        for runs in _runs_with(self._pks_to_take_away):
            tally.take_away(runs)
        new_runs = self._write_runs(new_values)
        for runs in _runs_with(self._pks_to_add):
            tally.add(runs)
        if self._new_rows:
            tally.add(new_runs)
        tally.write()
        derived.follow(self._cluster, self._changes, columns)
        return len(self._rewrites)

    def _write_runs(self, new_values: dict[str, sql.Row]) -> QuerySet[Job]:
        """Return the runs that are new."""
        Job.objects.filter(pk__in=self._removed_pks).delete()
        Job.objects.filter(pk__in=self._pks_in_other_pipelines).update(pipeline_run=None)
        # The database checks keys row by row, so each mover first steps aside to a key of its own.
        Job.objects.filter(pk__in=self._pks_with_new_keys).update(submit=-F("pk"))
        pks = [rewrite.pk for rewrite in self._rewrites]
        sql.update(Job, list(new_values), list(zip(*new_values.values(), pks, strict=True)))
        highest_before = highest_pk()
        sql.insert(Job, _WRITTEN_COLUMNS, self._new_rows)
        return self._cluster.jobs.filter(pk__gt=highest_before)

    def _take_from_sums(self, stored: StoredRun) -> None:
        self._pks_to_take_away.append(stored.pk)
        self._changes.append(Change(stored.run, stored.figures, -1))

    def _add_to_sums(self, pk: int, run: Run, worked_out: Figures) -> None:
        self._pks_to_add.append(pk)
        self._changes.append(Change(run, worked_out, 1))

    def _rewrite(self, stored: StoredRun, run: Run, worked_out: Figures) -> bool:
        if run == stored.run and worked_out == stored.figures:
            return False
        if stored.figures.pipeline_key not in ("", worked_out.pipeline_key):
            self._pks_in_other_pipelines.append(stored.pk)
        if run.submit != stored.run.submit:
            self._pks_with_new_keys.append(stored.pk)
        old_values = (*run_values(stored.run), *stored.figures)
        self._rewrites.append(_Rewrite(stored.pk, old_values, (*run_values(run), *worked_out)))
        return True

    def _work_out(self, run: Run) -> Figures:
        # A run keeps the settings that it first met, whatever they are changed to later.
        if run.usage_factor is None:
            run.usage_factor = self.prices.usage_factors.get(run.qos)
        if run.threads_per_core is None and run.queue in self.prices.queues:
            run.threads_per_core = self.prices.queues[run.queue].threads_per_core
        return figures(run, self.prices, self._programs, self._cluster.scheduler)


def _runs_with(pks: Sequence[int]) -> Iterator[QuerySet[Job]]:
    """One job id can bring any number of runs into a batch, and SQLite limits a query's values."""
    for part in in_parts(pks):
        yield Job.objects.filter(pk__in=part)


def _changed_columns(rewrites: Sequence[_Rewrite]) -> dict[str, sql.Row]:
    """Return their new values. Leaving the other columns out spares their indexes and sums."""
    old_columns = zip(*(rewrite.old for rewrite in rewrites), strict=True)
    new_columns = zip(*(rewrite.new for rewrite in rewrites), strict=True)
    return {
        name: new
        for name, old, new in zip(VALUE_COLUMNS, old_columns, new_columns, strict=False)
        if old != new
    }
