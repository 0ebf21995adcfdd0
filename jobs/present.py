"""The present moment. Nothing else reads the machine's clock."""

import time
from datetime import datetime
from zoneinfo import ZoneInfo


def now() -> int:
    """Return the time in epoch seconds."""
    return int(time.time())


def now_in(zone: ZoneInfo) -> datetime:
    return datetime.fromtimestamp(now(), zone)
