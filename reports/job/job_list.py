"""One page of the job list, with the totals of the whole list."""

from functools import cached_property

from django.db.models import Q

from jobs.models import Cluster, Job
from reports.job.filters import Selection, found_in
from reports.job.listing import (
    MANY_RUNS,
    PAGE_SIZE,
    ListEntry,
    ListTotals,
    folded_entries,
    run_entries,
    totals_of,
)
from reports.job.long_lists import LongList, prepared_list
from reports.job.ordering import Place, Sort
from reports.job.table import FoldRow, RunRow, rows_of_entries
from reports.prepared.answers import Answer
from reports.waiting.queues import WaitingList

MAX_WAITING_SHOWN = 3
# With one of these filters, the reader has asked to see the runs one by one.
_UNFOLDING_FILTERS = {"array", "pipeline", "job", "workload"}
# No index serves these filters, so each query with one of them reads every run in the period.
_SLOW_FILTERS = {"name", "rule", "inefficient", "node", "queue", "where"}
_MAX_RUNS_REMEMBERED = 5000


class JobList:
    def __init__(
        self, selection: Selection, sort: Sort, after: Place | None, unfold: bool, afresh: bool
    ) -> None:
        """`afresh` takes nothing that was prepared, and adds the runs up however many they are."""
        self.selection = selection
        self.can_fold = not selection.filters.keys() & _UNFOLDING_FILTERS
        self.is_folded = self.can_fold and not unfold
        self._sort = sort
        self._after = after
        self._afresh = afresh

    @cached_property
    def rows(self) -> list[RunRow | FoldRow]:
        return rows_of_entries(self._entries[:PAGE_SIZE], self.selection)

    @property
    def next_cursor(self) -> str | None:
        if len(self._entries) <= PAGE_SIZE:
            return None
        return self._entries[PAGE_SIZE - 1].place.cursor

    @cached_property
    def totals(self) -> ListTotals | None:
        """None if there are more runs than a page should wait for."""
        other_runs = Job.objects.filter(self._runs_outside(list(self._prepared)))
        if self._afresh:
            return totals_of(other_runs)
        totals = totals_of(other_runs[: MANY_RUNS + 1])
        if totals.runs > MANY_RUNS:
            return None
        for prepared in self._prepared.values():
            totals += prepared.value.totals
        return totals

    @property
    def prepared_at(self) -> int | None:
        return min((prepared.prepared_at for prepared in self._prepared.values()), default=None)

    @property
    def has_prepared_rows(self) -> bool:
        return bool(self._prepared_entries)

    @cached_property
    def waiting(self) -> WaitingList | None:
        """The viewer's own waiting jobs, or those that the filters look for."""
        if self._after:
            return None
        viewer = self.selection.viewer
        filters = self.selection.filters
        waiting = viewer.access.visible & Q(cluster__in=self.selection.clusters)
        lookups = {"user": "user", "array": "base_id", "job": "job_id"}
        sought = {lookup: filters[name] for name, lookup in lookups.items() if name in filters}
        if "name" in filters:
            waiting &= found_in(["name"], filters["name"])
        if "mine" in filters or not (sought or "name" in filters):
            waiting &= viewer.access.own
        return WaitingList.of(waiting & Q(**sought), MAX_WAITING_SHOWN)

    @cached_property
    def _entries(self) -> list[ListEntry]:
        """One more than a page holds, by which a next page is known to exist."""
        count = PAGE_SIZE + 1
        if not self.is_folded:
            return run_entries(self._runs, self._sort, self._after, count)
        other_runs = self._runs_outside(list(self._prepared_entries))
        entries = folded_entries(other_runs, self._sort, self._after, count)
        for prepared in self._prepared_entries.values():
            entries += prepared
        return sorted(entries, key=lambda entry: self._sort.rank(entry.place))[:count]

    @cached_property
    def _prepared(self) -> dict[Cluster, Answer[LongList]]:
        if self._afresh:
            return {}
        found = {}
        for cluster in self.selection.clusters:
            prepared = prepared_list(self.selection, cluster, self._sort)
            if prepared:
                found[cluster] = prepared
        return found

    @property
    def _prepared_entries(self) -> dict[Cluster, list[ListEntry]]:
        if self._after or not self.is_folded:
            return {}
        return {
            cluster: prepared.value.first_entries
            for cluster, prepared in self._prepared.items()
            if prepared.value.first_entries is not None
        }

    @cached_property
    def _runs(self) -> Q:
        """A page takes several queries, so the runs that pass a slow filter are found once."""
        runs = self.selection.condition
        if not self.selection.filters.keys() & _SLOW_FILTERS:
            return runs
        pks = list(self.selection.runs.values_list("pk", flat=True)[: _MAX_RUNS_REMEMBERED + 1])
        if len(pks) > _MAX_RUNS_REMEMBERED:
            return runs
        return Q(pk__in=pks)

    def _runs_outside(self, clusters: list[Cluster]) -> Q:
        if not clusters:
            return self._runs
        others = [cluster for cluster in self.selection.clusters if cluster not in clusters]
        return self._runs & Q(cluster__in=others)
