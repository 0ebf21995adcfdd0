"""What the usage tests share."""

import json
from datetime import UTC, date, datetime

from jobs.sources.records import AssociationLine, EventKind, EventLine
from reports.periods import Period
from tests.support.data import DAY, HOUR, run

OCTOBER = int(datetime(2025, 10, 1, tzinfo=UTC).timestamp())
FIRST_DAY = ["--start", "2025-10-01", "--end", "2025-10-02"]
ALL_OCTOBER = ["--start", "2025-10-01", "--end", "2025-11-01"]


def rows(command, *arguments):
    return json.loads(command(*arguments, "--format", "json"))


def account(name, parent):
    return AssociationLine(name, "", "", parent)


def capacity(**amounts):
    return EventLine(EventKind.CAPACITY, "", OCTOBER - 400 * DAY, None, amounts)


def days(first, after_last):
    return Period.of_days(date.fromisoformat(first), date.fromisoformat(after_last))


def daily_runs(first, count, **fields):
    """A run of 8 core-hours in the morning of each day, unless told otherwise."""
    midnight = int(datetime.fromisoformat(first).replace(tzinfo=UTC).timestamp())
    starts = [midnight + day * DAY + HOUR for day in range(count)]
    return [run(f"{start}{fields.get('user', '')}", start=start, **fields) for start in starts]
