"""SQLite has one writer at a time, so a writer that is stuck stops every poll without a trace."""

import sqlite3
from contextlib import closing

from django.db import connection
from django.db.models import Max

from jobs import present
from jobs.models import Poll

# Some poll is recorded twice a minute, for as long as polls can write.
QUIET_SECONDS = 120
# A writer that works commits about once a second.
PATIENCE_SECONDS = 5


def is_held_by_a_stuck_writer() -> bool:
    last_poll = Poll.objects.aggregate(latest=Max("tried_at"))["latest"]
    if last_poll is None or present.now() - last_poll < QUIET_SECONDS:
        return False
    path = connection.settings_dict["NAME"]
    with closing(sqlite3.connect(path, timeout=PATIENCE_SECONDS, uri=True)) as probe:
        commits_before = _commits_seen(probe)
        try:
            probe.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            is_locked = error.sqlite_errorname == "SQLITE_BUSY"
            return is_locked and _commits_seen(probe) == commits_before
    return False


def _commits_seen(probe: sqlite3.Connection) -> int:
    return int(probe.execute("PRAGMA data_version").fetchone()[0])
