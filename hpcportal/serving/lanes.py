"""Each kind of request has threads of its own, so a kind that is stuck holds up no other."""

import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.db import connection

# A page is mostly Python, which threads cannot run at once. The second is for when the first waits.
THREADS_PER_LANE = 2
PAGES = "pages"
# A request, as "METHOD /path?query", goes to the first lane that it matches.
_LANE_PATTERNS = {
    # These wait for LDAP or for the OpenID Connect provider.
    "sign-in": r"^POST [^?]*/sign-in/\?|/oidc/callback/\?",
    # These wait for Prometheus.
    "charts": r"/series/\?",
    # These can take minutes to make.
    "downloads": r"[?&]format=csv(&|$)",
    # A script can call much faster than a person.
    "api": r"/api/v1/",
    # These wait for whoever else is writing to the database.
    "forms": r"^POST ",
}


def lane_of(method: str, path: str, query: str) -> str:
    for lane, pattern in _LANE_PATTERNS.items():
        if re.search(pattern, f"{method} {path}?{query}"):
            return lane
    return PAGES


class RequestLanes:
    """Takes the place of waitress's one pool of threads. A request that queues holds no thread."""

    def __init__(self) -> None:
        self._pools = {
            lane: ThreadPoolExecutor(THREADS_PER_LANE) for lane in (*_LANE_PATTERNS, PAGES)
        }

    def add_task(self, client: Any) -> None:
        request = client.requests[0]
        lane = PAGES
        # A malformed request has no path. waitress answers it with an error.
        if not request.error:
            lane = lane_of(request.command, request.path, request.query)
        self._pools[lane].submit(_answer, client, lane)


def _answer(client: Any, lane: str) -> None:
    client.service()
    # PostgreSQL allows few connections, so only the busy lanes keep theirs.
    if lane not in (PAGES, "api"):
        connection.close()
