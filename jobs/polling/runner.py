"""Decides which polls are due, and runs one under a lease so that no two pollers do the same work."""

import logging
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from django.db import DatabaseError, connection
from django.db.models import QuerySet

from jobs.models import Cluster, Poll
from jobs.polling import accounting, diagnosis, logs, metrics, queue, setup
from jobs.polling.session import Session
from jobs.sources import present
from jobs.sources.errors import SourceError
from jobs.storing import upkeep

# The holder renews its lease as it works, so this is only how long a killed one is waited for.
LEASE_SECONDS = 30
MAX_BACKOFF_SECONDS = 1800
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    poll: Callable[[Session], str]
    interval_seconds: int
    # The cluster's field that turns the source on; blank for always.
    needs: str


def _poll_upkeep(session: Session) -> str:
    return f"{upkeep.catch_up(session.cluster):,} runs repriced"


# In the order in which a first poll should run them: prices depend on partitions and QOS.
SOURCES = {
    "partitions": Source(setup.poll_partitions, 900, "polls_slurm"),
    "accounts": Source(setup.poll_accounts, 900, "polls_slurm"),
    "queue": Source(queue.poll_queue, 120, "polls_slurm"),
    "jobs": Source(accounting.poll_jobs, 120, "polls_slurm"),
    "fairshare": Source(queue.poll_fairshare, 300, "polls_slurm"),
    "capacity": Source(setup.poll_capacity, 900, "polls_slurm"),
    "backfill": Source(accounting.poll_backfill, 30, "polls_slurm"),
    "recheck": Source(accounting.poll_recheck, 6 * 3600, "polls_slurm"),
    "log": Source(logs.poll_log, 60, "log_path"),
    "metrics": Source(metrics.poll_metrics, 60, "prometheus_url"),
    "running": Source(metrics.poll_running, 300, "prometheus_url"),
    "upkeep": Source(_poll_upkeep, 30, ""),
    "diagnosis": Source(diagnosis.poll_diagnosis, 900, "has_source"),
}


@dataclass(frozen=True)
class Result:
    is_failure: bool
    message: str
    refused: int = 0


def polls_of(cluster: Cluster) -> list[Poll]:
    """Return a poll for each source that the cluster has, on or off."""
    wanted = [
        name
        for name, source in SOURCES.items()
        if not source.needs or getattr(cluster, source.needs)
    ]
    known = {poll.source: poll for poll in cluster.polls.all()}
    for name in set(wanted) - set(known):
        defaults = {"interval_seconds": SOURCES[name].interval_seconds}
        known[name], _ = cluster.polls.get_or_create(source=name, defaults=defaults)
    return [known[name] for name in wanted]


def take_due_polls() -> Iterator[Poll]:
    """Yield each poll whose time has come, putting off its next turn so that polls cannot pile up."""
    now = present.now()
    for cluster in Cluster.objects.prefetch_related("polls"):
        for poll in polls_of(cluster):
            is_due = poll.is_on and poll.due_at <= now and poll.lease_until < now
            if is_due and Poll.objects.filter(pk=poll.pk, due_at=poll.due_at).update(
                due_at=now + poll.interval_seconds
            ):
                yield poll


def run_poll(pk: int) -> Result | None:
    """Poll one source once, and record how it went. Return None if another poller is at it."""
    holder, now = uuid.uuid4().hex, present.now()
    if not Poll.objects.filter(pk=pk, lease_until__lt=now).update(
        lease_holder=holder, lease_until=now + LEASE_SECONDS
    ):
        return None
    mine = Poll.objects.filter(pk=pk, lease_holder=holder)
    poll = Poll.objects.select_related("cluster").get(pk=pk)
    session = Session(poll.cluster, poll)
    try:
        with _renewing(mine):
            message = SOURCES[poll.source].poll(session)
    except Exception as error:
        if not isinstance(error, SourceError | DatabaseError | OSError):
            log.exception("Polling %s failed", poll)
        if isinstance(error, DatabaseError):
            connection.close()  # it may be broken; the next query opens another
        delay = min(
            poll.interval_seconds * 2 ** min(poll.failures, 20),
            max(MAX_BACKOFF_SECONDS, poll.interval_seconds),
        )
        reason = str(error) or type(error).__name__
        mine.update(
            failures=poll.failures + 1,
            error=reason,
            due_at=present.now() + delay,
            lease_until=0,
            lease_holder="",
        )
        return Result(True, reason)
    except BaseException:
        mine.update(lease_until=0, lease_holder="")
        raise
    due_at = session.now + poll.interval_seconds
    mine.update(
        failures=0,
        error="",
        succeeded_at=session.now,
        due_at=due_at,
        lease_until=0,
        lease_holder="",
    )
    return Result(False, message, session.counts.refused)


def run_poll_and_log(pk: int, name: str) -> None:
    """For a worker thread, whose database connection nobody else would close."""
    try:
        result = run_poll(pk)
    except DatabaseError as error:
        result = Result(True, f"the database failed: {error}")
    finally:
        connection.close()
    if result:
        log.log(
            logging.WARNING if result.is_failure else logging.DEBUG,
            "Poll of %s: %s",
            name,
            result.message,
        )


@contextmanager
def _renewing(mine: QuerySet[Poll]) -> Iterator[None]:
    finished = threading.Event()

    def renew() -> None:
        while not finished.wait(LEASE_SECONDS / 3):
            # A lapsed lease costs only repeated work: storing is safe to repeat.
            with suppress(DatabaseError):
                mine.update(lease_until=present.now() + LEASE_SECONDS)
            connection.close()

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
