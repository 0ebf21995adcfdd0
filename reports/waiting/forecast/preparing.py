"""The periodic work: forecasts for the jobs that wait, and for common jobs if submitted now."""

from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np
from django.db import transaction

from jobs.models import Cluster
from jobs.storing import sql
from reports.models.forecasts import JobForecast, QueueOutlook
from reports.waiting import recent
from reports.waiting.forecast.forecaster import Forecaster
from reports.waiting.forecast.history import QueueHistory, queue_number
from reports.waiting.forecast.review import current_forecaster
from reports.waiting.forecast.timeline import NEVER, Integers, Origin, Questions, Timeline
from reports.waiting.outlook import MAX_AGE_SECONDS, CommonSize, job_key

# An imagined job belongs to nobody, so it has none of its owner's jobs ahead of it.
NOBODY = 0


class _StoredForecast(NamedTuple):
    cluster_id: int
    job_key: str
    queue: str
    qos: str
    median_seconds: int
    ninetieth_percentile_seconds: int


def prepare(cluster: Cluster, now: int) -> int:
    """Store a cluster's outlook, and return how many waiting jobs have a forecast."""
    outlook = QueueOutlook(cluster=cluster, prepared_at=now, is_rough=True, common_sizes=[])
    waits_by_queue = recent.waits_by_queue(cluster)
    outlook.waits_by_queue = {queue: asdict(waits) for queue, waits in waits_by_queue.items()}
    forecasts = []
    if waits_by_queue:
        history = QueueHistory(cluster)
        forecaster = current_forecaster(history, now)
        outlook.is_rough = forecaster.is_rough
        # Without the jobs that wait now, every queue would look empty.
        if (cluster.queue_read_at or 0) >= now - MAX_AGE_SECONDS:
            timeline = history.timeline(now)
            forecasts = _of_waiting_jobs(history, timeline, forecaster, now)
            sizes = _of_common_sizes(list(waits_by_queue), timeline, forecaster, now)
            outlook.common_sizes = [asdict(size) for size in sizes]
    with transaction.atomic():
        outlook.save()
        JobForecast.objects.filter(cluster=cluster).delete()
        sql.insert(JobForecast, _StoredForecast._fields, forecasts)
    return len(forecasts)


def _of_waiting_jobs(
    history: QueueHistory, timeline: Timeline, forecaster: Forecaster, now: int
) -> list[_StoredForecast]:
    rows = np.flatnonzero(timeline.origin == Origin.QUEUE)
    forecasts = forecaster.forecast(Questions.at(timeline, rows, now)).each()
    by_pk = dict(zip(timeline.pk[rows].tolist(), forecasts, strict=True))
    return [
        _StoredForecast(
            cluster_id=history.cluster.pk,
            job_key=job_key(entry.job_id),
            queue=entry.queue,
            qos=entry.qos,
            median_seconds=forecast.median_seconds,
            ninetieth_percentile_seconds=forecast.ninetieth_percentile_seconds,
        )
        for entry in history.entries
        if (forecast := by_pk[entry.pk])
    ]


def _of_common_sizes(
    queues: list[str], timeline: Timeline, forecaster: Forecaster, now: int
) -> list[CommonSize]:
    timeline = timeline.joined_by(_imagined_jobs(timeline, now))
    rows = np.flatnonzero(timeline.origin == Origin.IMAGINED)
    forecasts = forecaster.forecast(Questions.at(timeline, rows, now)).each()
    queue_names = {queue_number(queue): queue for queue in queues}
    return [
        CommonSize(
            queue=queue_names[int(timeline.queue[row])],
            cores=int(timeline.cores[row]),
            gpus=int(timeline.gpus[row]),
            time_limit_seconds=int(timeline.limit_seconds[row]),
            **asdict(forecast),
        )
        for row, forecast in zip(rows, forecasts, strict=True)
        if forecast and timeline.queue[row] in queue_names
    ]


def _imagined_jobs(timeline: Timeline, now: int) -> Timeline:
    """Return a job that arrives now for each kind that is common: a copy of its middle run."""
    rows = timeline.rows_eligible(now - recent.RECENT_SECONDS, now)
    rows = rows[timeline.origin[rows] == Origin.RUN]
    by_size = np.lexsort((timeline.limit_seconds[rows], timeline.cores[rows], timeline.kind[rows]))
    rows = rows[by_size]
    _, firsts, counts = np.unique(timeline.kind[rows], return_index=True, return_counts=True)
    middles = rows[firsts + counts // 2][counts >= recent.MIN_RUNS]

    def all_set_to(value: int) -> Integers:
        return np.full_like(middles, value)

    return replace(
        timeline.only(middles),
        origin=all_set_to(Origin.IMAGINED),
        eligible=all_set_to(now),
        start=all_set_to(NEVER),
        left_queue=all_set_to(NEVER),
        end=all_set_to(NEVER),
        tasks=all_set_to(0),
        user=all_set_to(NOBODY),
    )
