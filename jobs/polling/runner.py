"""Runs one poll under a lease, so that no two pollers do the same work, and records how it went."""

import logging
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from django.db import DatabaseError, InterfaceError, connection
from django.db.models import QuerySet

from jobs import present
from jobs.models import Poll
from jobs.polling import registry, schedule
from jobs.polling.session import Session
from jobs.sources.errors import SourceError

# The holder renews its lease as it works, so this is only how long a killed one is waited for.
LEASE_SECONDS = 30
MAX_BACKOFF_SECONDS = 1800
MAX_DOUBLINGS = 20
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    message: str
    is_failure: bool = False
    fix: str = ""
    warning: str = ""
    refused: int = 0
    repeat_within_seconds: int | None = None


_CUT_SHORT = Result(
    "The poller was stopped or killed in the middle of it.",
    is_failure=True,
    fix="Nothing is lost: it is being repeated. If this lasts, check the poller's memory.",
)


def run_poll(pk: int) -> Result | None:
    """Do one poll's work once, and record how it went. Return None if another poller is at it."""
    started_at = present.now()
    holder = uuid.uuid4().hex
    free = Poll.objects.filter(pk=pk, lease_until__lt=started_at)
    was_cut_short = free.exclude(lease_holder="").exists()
    if not free.update(lease_holder=holder, lease_until=started_at + LEASE_SECONDS):
        return None
    leased = Poll.objects.filter(pk=pk, lease_holder=holder)
    with _holding(leased):
        poll = Poll.objects.select_related("cluster").get(pk=pk)
        if was_cut_short:
            # With this back-off, a poll that kills its poller every time leaves room for the rest.
            _record_failure(leased, poll, _CUT_SHORT, schedule.handover_seconds(poll))
            poll.refresh_from_db()
        result = _attempt(poll)
        if result.is_failure:
            _record_failure(leased, poll, result, poll.interval_seconds)
        else:
            _record_success(leased, poll, result, started_at)
    if result.is_failure != bool(poll.failures):
        _look_again_at_the_rest(poll)
    return result


def run_poll_and_log(pk: int, label: str) -> None:
    """Run a poll in a worker thread, whose database connection nobody else would close."""
    try:
        result = run_poll(pk)
    except (DatabaseError, InterfaceError) as error:
        log.warning("Poll of %s: the database failed: %s", label, error)
        return
    finally:
        connection.close()
    if result is None:
        return
    if result.is_failure:
        log.warning("Poll of %s: %s", label, result.message)
    else:
        log.debug("Poll of %s: %s", label, result.message)


def _attempt(poll: Poll) -> Result:
    try:
        return _do_work(poll)
    except SourceError as error:
        return _failure(error, error.fix)
    except (DatabaseError, InterfaceError) as error:
        # The connection may be broken. The next query opens another.
        connection.close()
        fix = (
            "Check the portal's database and its disk, and that no paused command keeps it locked. "
            "Nothing is lost: the poll is repeated."
        )
        return _failure(error, fix)
    except OSError as error:
        fix = "Check the poller's disk space and rights. Nothing is lost: the poll is repeated."
        return _failure(error, fix)
    except Exception as error:
        log.exception("Polling %s failed", poll)
        return _failure(error, "This is a fault in hpcportal. Report it, with the poller's log.")


def _do_work(poll: Poll) -> Result:
    if poll.cluster is None:
        return Result(registry.portal_work()[poll.source].function())
    session = Session(poll.cluster, poll)
    message = registry.cluster_work()[poll.source].function(session)
    return Result(
        message,
        warning="\n".join(session.warnings),
        refused=session.counts.refused,
        repeat_within_seconds=session.repeat_within_seconds,
    )


def _failure(error: Exception, fix: str) -> Result:
    return Result(str(error) or type(error).__name__, is_failure=True, fix=fix)


def _record_success(leased: QuerySet[Poll], poll: Poll, result: Result, started_at: int) -> None:
    wait_seconds = min(poll.interval_seconds, result.repeat_within_seconds or poll.interval_seconds)
    leased.update(
        tried_at=started_at,
        succeeded_at=started_at,
        due_at=started_at + wait_seconds,
        warning=result.warning,
        failures=0,
        failing_since=None,
        error="",
        fix="",
    )


def _record_failure(
    leased: QuerySet[Poll], poll: Poll, result: Result, first_wait_seconds: int
) -> None:
    now = present.now()
    leased.update(
        tried_at=now,
        due_at=now + _backoff_seconds(poll, first_wait_seconds),
        failures=poll.failures + 1,
        failing_since=poll.failing_since or now,
        error=result.message,
        fix=result.fix,
    )


def _look_again_at_the_rest(poll: Poll) -> None:
    """A source has just broken or recovered, so what is known of the others may be out of date."""
    others = Poll.objects.filter(cluster=poll.cluster).exclude(pk=poll.pk)
    others.filter(source="diagnosis").update(due_at=0)
    has_recovered = bool(poll.failures)
    if has_recovered:
        others.filter(failures__gt=0).update(due_at=0)


def _backoff_seconds(poll: Poll, first_wait_seconds: int) -> int:
    doubled = first_wait_seconds << min(poll.failures, MAX_DOUBLINGS)
    longest = max(MAX_BACKOFF_SECONDS, poll.interval_seconds)
    return min(doubled, longest)


@contextmanager
def _holding(leased: QuerySet[Poll]) -> Iterator[None]:
    """Renew the lease while the block runs, and give it up afterwards."""
    finished = threading.Event()

    def renew() -> None:
        while not finished.wait(LEASE_SECONDS / 3):
            # A lapsed lease costs only repeated work, as storing is safe to repeat.
            with suppress(DatabaseError):
                leased.update(lease_until=present.now() + LEASE_SECONDS)
            connection.close()

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
        leased.update(lease_holder="", lease_until=0)
