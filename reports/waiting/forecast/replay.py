"""What each past run would have been told on arrival, beside what it really waited."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from jobs.figures.waits import eligible_wait_seconds
from jobs.models import Cluster
from reports.periods import Period, local
from reports.waiting.forecast.history import QueueHistory, queued_runs
from reports.waiting.forecast.learning import Learner
from reports.waiting.forecast.timeline import Origin, Questions
from reports.waiting.outlook import Forecast


@dataclass
class WaitRow:
    """A run, as `hpcportal waits` gives it. These keys are public."""

    cluster: str
    job_id: str
    queue: str
    eligible: datetime | None
    # Null for a job that was cancelled while it waited.
    wait_seconds: int | None
    forecast: Forecast | None


def wait_rows(cluster: Cluster, period: Period) -> Iterator[WaitRow]:
    since, before = period.bounds(cluster.zone)
    forecasts = _replay(cluster, since, before)
    runs = queued_runs(cluster).filter(
        until__gte=since, eligible_at__gte=since, eligible_at__lt=before
    )
    columns = ("pk", "job_id", "queue", "submit", "eligible_at", "start")
    for run in runs.order_by("eligible_at", "pk").values_list(*columns, named=True).iterator():
        yield WaitRow(
            cluster=cluster.name,
            job_id=run.job_id,
            queue=run.queue,
            eligible=local(run.eligible_at, cluster),
            wait_seconds=eligible_wait_seconds(run.submit, run.eligible_at, run.start),
            forecast=forecasts.get(run.pk),
        )


def _replay(cluster: Cluster, since: int, before: int) -> dict[int, Forecast | None]:
    history = QueueHistory(cluster)
    timeline = history.timeline(since)
    rows = timeline.rows_eligible(since, before)
    rows = rows[timeline.origin[rows] == Origin.RUN]
    forecasts = Learner(history).replay(Questions.on_arrival(timeline, rows))
    return dict(zip(timeline.pk[rows].tolist(), forecasts.each(), strict=True))
