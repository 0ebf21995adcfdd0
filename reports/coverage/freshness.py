"""How up to date a cluster's figures are."""

from jobs import present
from jobs.models import Cluster, Poll

_DAY_SECONDS = 86400


class Freshness:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._polls = cluster.polls_by_source

    @property
    def _job_poll(self) -> Poll | None:
        if self.cluster.polls_slurm:
            return self._polls.get("jobs")
        if self.cluster.log_path:
            return self._polls.get("log")
        return None

    @property
    def polled_at(self) -> int | None:
        if self._job_poll is None:
            return None
        return self._job_poll.succeeded_at

    @property
    def as_of(self) -> int | None:
        """When its jobs were last read, by a poll or from a file."""
        return self.polled_at or self.cluster.loaded_at

    @property
    def has_stalled(self) -> bool:
        return self._job_poll is not None and self._job_poll.has_stalled(present.now())

    @property
    def is_prometheus_failing(self) -> bool:
        poll = self._polls.get("metrics")
        if poll is None or not self.cluster.prometheus_url:
            return False
        return poll.failures > 0 and poll.has_stalled(present.now())

    @property
    def polled_since(self) -> int | None:
        """How far back Slurm has been asked for its history."""
        backfill = self._polls.get("backfill")
        if backfill is None:
            return None
        since: int | None = backfill.cursor.get("before")
        return since

    @property
    def is_backfilling(self) -> bool:
        backfill = self._polls.get("backfill")
        if not (self.cluster.polls_slurm and backfill and backfill.is_on):
            return False
        now = present.now()
        goal = now - self.cluster.backfill_days * _DAY_SECONDS
        return (self.polled_since or now) > goal
