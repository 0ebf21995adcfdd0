"""What is asked of runs, said once for every report."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Protocol, Self
from zoneinfo import ZoneInfo

from django.db.models import Case, F, Q, When

from jobs.models.cluster import Cluster
from jobs.models.gate import OwnedQuerySet
from jobs.sources.queue_names import names_of_queue
from jobs.sources.records import FAILED_STATES, UNFINISHED

if TYPE_CHECKING:
    from jobs.models.job import Job

IS_UNFINISHED = Q(state__in=sorted(UNFINISHED))
HAS_FAILED = Q(state__in=sorted(FAILED_STATES))

# This is the SQL for `jobs.figures.waits.wait_seconds`.
WAIT_SECONDS = Case(When(start__gte=F("submit"), then=F("start") - F("submit")))


class Bounded(Protocol):
    """A period whose first and last moments depend on the time zone."""

    def bounds(self, zone: ZoneInfo) -> tuple[int, int]: ...


def trusted_cpu(column: str) -> Case:
    """Return a CPU figure for advice and rankings, where a doubtful one counts as unknown."""
    return Case(When(cpu_doubt="", then=F(column)))


def trusted_memory(column: str) -> Case:
    """Return a memory figure for advice and rankings, where a doubtful one counts as unknown."""
    return Case(When(memory_doubt="", then=F(column)))


def overlaps(since: int, before: int) -> Q:
    # A resized job can start before it was submitted, so all three times count.
    began_in_time = Q(submit__lt=before) | Q(start__lt=before) | Q(eligible__lt=before)
    return Q(until__gte=since) & began_in_time


def is_in_period(period: Bounded, clusters: Iterable[Cluster]) -> Q:
    """Match these clusters' runs that overlap the period, read in each cluster's zone."""
    clusters_by_bounds = defaultdict(list)
    for cluster in clusters:
        clusters_by_bounds[period.bounds(cluster.zone)].append(cluster.pk)
    inside = Q(pk__in=[])
    for (since, before), cluster_ids in clusters_by_bounds.items():
        inside |= Q(cluster__in=cluster_ids) & overlaps(since, before)
    # One outer bound lets the index on time serve clusters in several zones.
    earliest = min((since for since, _ in clusters_by_bounds), default=0)
    return inside & Q(until__gte=earliest)


def is_in_queue(name: str) -> Q:
    return Q(queue__in=names_of_queue(name))


def on_clusters(runs: list["Job"], clusters: Iterable[Cluster]) -> list["Job"]:
    """Give each run its cluster from among those that were read already."""
    clusters_by_pk = {cluster.pk: cluster for cluster in clusters}
    for run in runs:
        run.cluster = clusters_by_pk[run.cluster_id]
    return runs


class JobQuerySet(OwnedQuerySet["Job"]):
    def overlapping(self, since: int, before: int) -> Self:
        """Keep the runs that were waiting or running at some time between two moments."""
        return self.filter(overlaps(since, before))

    def in_period(self, period: Bounded, clusters: Iterable[Cluster]) -> Self:
        return self.filter(is_in_period(period, clusters))

    def in_queue(self, name: str) -> Self:
        return self.filter(is_in_queue(name))

    def unfinished(self) -> Self:
        return self.filter(IS_UNFINISHED)

    def ended(self) -> Self:
        return self.exclude(IS_UNFINISHED)

    def failed(self) -> Self:
        return self.filter(HAS_FAILED)
