"""Fetches history on request: it sets the backfill poll a goal, and runs it until that is met."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from django.db import transaction

from jobs import present
from jobs.models import Poll
from jobs.polling import accounting, runner
from jobs.polling.session import Session

# This leaves slurmdbd time for others.
PAUSE_BETWEEN_SLICES_SECONDS = 1

Cursor = dict[str, int]


@dataclass(frozen=True)
class HistoryRequest:
    since: int
    # Also read what has been read before.
    again: bool = False

    def added_to(self, cursor: Cursor) -> Cursor:
        return cursor | {"goal": min(self.since, cursor.get("goal", self.since))}

    def begun_in(self, cursor: Cursor) -> Cursor:
        """A second reading that was interrupted carries on where it stopped."""
        cursor = self.added_to(cursor)
        if not self.again or "before" not in cursor:
            return cursor
        if not accounting.is_reading_again(cursor):
            cursor["again_before"] = present.now()
        return cursor | {"again_goal": max(self.since, cursor["before"])}

    def is_met_by(self, cursor: Cursor) -> bool:
        if "before" not in cursor or accounting.is_reading_again(cursor):
            return False
        return cursor["before"] <= self.since


def fetch_history(backfill: Poll, request: HistoryRequest) -> Iterator[runner.Result | None]:
    """Yield how each slice went, and stop at one that fails."""
    cursor = _change_cursor(backfill, request.begun_in)
    while not request.is_met_by(cursor):
        result = runner.run_poll(backfill.pk)
        yield result
        if result and result.is_failure:
            return
        time.sleep(PAUSE_BETWEEN_SLICES_SECONDS)
        # Another poller may have written the cursor meanwhile, so the goal is put back each time.
        cursor = _change_cursor(backfill, request.added_to)


def rehearse_history(session: Session, request: HistoryRequest) -> None:
    """Go through the slices in a dry run, as they would be if each held few jobs."""
    session.poll.cursor = request.begun_in(session.poll.cursor)
    while not request.is_met_by(session.poll.cursor):
        accounting.poll_backfill(session)


@transaction.atomic
def _change_cursor(poll: Poll, change: Callable[[Cursor], Cursor]) -> Cursor:
    cursor = change(Poll.objects.select_for_update().get(pk=poll.pk).cursor)
    Poll.objects.filter(pk=poll.pk).update(cursor=cursor)
    return cursor
