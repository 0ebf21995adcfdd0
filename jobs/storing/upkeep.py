"""Work that follows a change of settings: pricing runs again, and summing them again."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date, datetime
from itertools import pairwise

from django.db import transaction
from django.db.models import Max, Min, Q, QuerySet
from django.db.models.functions import Coalesce

from jobs.models import Cluster, DailyRuns, DailyUsage, Job, MonthlyUsage, Rate, Repricing
from jobs.models.rates import first_second
from jobs.sources.queue_names import names_of_queue
from jobs.storing.loading import BATCH_RUNS
from jobs.storing.rollups import Tally, month_after
from jobs.storing.runs import locked, reread_runs, revise_runs, runs_of

_Schedule = dict[int, tuple[object, ...]]


@contextmanager
def changing_prices(cluster: Cluster) -> Iterator[list[Repricing]]:
    """Wrap any edit of rates or prices. The runs that it affects are marked in the same transaction."""
    marks: list[Repricing] = []
    with locked(cluster):
        before = _schedules(cluster)
        yield marks
        after = _schedules(cluster)
        for queue in before | after:
            for since, until in _differences(before.get(queue, {}), after.get(queue, {})):
                marks.append(
                    Repricing.objects.create(
                        cluster=cluster, queue=queue, since=since, before=until
                    )
                )


def _schedules(cluster: Cluster) -> dict[str, _Schedule]:
    """Return what applies from when, for each queue; and under "", the price."""
    schedules: dict[str, _Schedule] = {
        "": {
            first_second(price.valid_from, cluster): (price.per_service_unit,)
            for price in cluster.prices.all()
        }
    }
    columns = ("queue__name", "valid_from", "rule", "rate", "cores_per_node", "mem_gib_per_node")
    for queue, valid_from, *terms in Rate.objects.filter(queue__cluster=cluster).values_list(
        *columns
    ):
        schedules.setdefault(queue, {})[first_second(valid_from, cluster)] = tuple(terms)
    return schedules


def _differences(old: _Schedule, new: _Schedule) -> Iterator[tuple[int, int | None]]:
    def in_force(schedule: _Schedule, at: int) -> object:
        return schedule.get(max((since for since in schedule if since <= at), default=-1))

    edges = sorted(old | new)
    for since, before in zip(edges, [*edges[1:], None], strict=False):
        if in_force(old, since) != in_force(new, since):
            yield since, before


def covered_runs(cluster: Cluster, marks: Iterable[Repricing]) -> QuerySet[Job]:
    covered = Q(pk__in=[])
    for mark in marks:
        queues = Q(queue__in=names_of_queue(mark.queue)) if mark.queue else Q()
        covered |= queues & Q(priced_at__gte=mark.since, priced_at__lt=mark.before or 2**62)
    return cluster.jobs.alias(priced_at=Coalesce("start", "submit")).filter(covered)


def reprice(cluster: Cluster) -> int:
    """Drain the marks, a batch at a time, and return how many runs' charges changed."""
    changed = 0
    while mark := cluster.repricings.order_by("pk").first():
        waiting = covered_runs(cluster, [mark]).filter(pk__gt=mark.after_job).order_by("pk")
        pks = list(waiting.values_list("pk", flat=True)[:BATCH_RUNS])
        this_mark = cluster.repricings.filter(pk=mark.pk)
        if not pks:
            this_mark.delete()
            continue
        with transaction.atomic():
            changed += revise_runs(cluster, pks)
            this_mark.update(after_job=pks[-1])
    return changed


def rebuild_rollups(cluster: Cluster) -> None:
    """Sum every run again, a month to a transaction. Runs can be stored meanwhile."""
    Cluster.objects.filter(pk=cluster.pk).update(rollups_are_stale=True)
    span = cluster.jobs.aggregate(
        submit=Min("submit"), start=Min("start"), eligible=Min("eligible"), until=Max("until")
    )
    times = [moment for moment in span.values() if moment]
    months = list(_month_starts(cluster, min(times), max(times))) if times else []
    for month, next_month in pairwise(months):
        with locked(cluster):
            for model in (DailyUsage, MonthlyUsage, DailyRuns):
                model.objects.filter(cluster=cluster, day__gte=month, day__lt=next_month).delete()
            since, before = first_second(month, cluster), first_second(next_month, cluster)
            tally = Tally(cluster, since, before)
            for run, figures in runs_of(cluster.jobs.overlapping(since, before)):
                tally.add(run, figures)
            tally.write()
    Cluster.objects.filter(pk=cluster.pk, timezone=cluster.timezone).update(rollups_are_stale=False)


def _month_starts(cluster: Cluster, first: int, last: int) -> Iterator[date]:
    # Two days to spare at each end cover the sums that were made in any other zone.
    month = datetime.fromtimestamp(first - 2 * 86400, cluster.zone).date().replace(day=1)
    yield month
    while first_second(month, cluster) <= last + 2 * 86400:
        month = month_after(month)
        yield month


def catch_up(cluster: Cluster) -> int:
    """Do whatever is marked as outstanding, and return how many runs were repriced."""
    cluster.refresh_from_db()
    if cluster.rollups_are_stale:
        misread = cluster.jobs.exclude(read_in_zone__in=["", cluster.timezone]).order_by("pk")
        after = 0
        while batch := list(misread.filter(pk__gt=after).values_list("pk", "job_id")[:BATCH_RUNS]):
            reread_runs(cluster, {job_id for _, job_id in batch})
            after = batch[-1][0]
        rebuild_rollups(cluster)
    return reprice(cluster)
