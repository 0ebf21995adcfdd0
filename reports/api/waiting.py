"""Queues, and why a job waits."""

from django.http import Http404
from ninja import Query, Router

from reports.api.schemas import Items
from reports.display.http import SignedInRequest
from reports.display.parameters import chosen_clusters, cluster_named
from reports.waiting.outlook import Outlook
from reports.waiting.priority import PriorityRow, all_entries_named, priority_rows
from reports.waiting.queues import QueueRow, queue_rows

ROWS_PER_PAGE = 500

router = Router()


@router.get("/jobs/{cluster}/{job_id}/priority", response=Items[PriorityRow], tags=["queue"])
def priority(
    request: SignedInRequest,
    cluster: str,
    job_id: str,
    after: int = Query(0, ge=0, lt=2**31),  # type: ignore[type-arg]
) -> Items[PriorityRow]:
    """Why a job waits and when it may start, for each queue and QOS that it asked for."""
    entries = all_entries_named(request.user, [cluster_named(request, cluster)], job_id)
    count = entries.count()
    if not count:
        raise Http404
    end = after + ROWS_PER_PAGE
    rows = list(priority_rows(entries[after:end]))
    return Items(rows, next=str(end) if end < count else None)


@router.get("/queues", response=Items[QueueRow], tags=["queue"])
def queue_list(request: SignedInRequest, cluster: str = "") -> Items[QueueRow]:
    """How busy each queue is, and how long jobs waited lately."""
    outlooks = map(Outlook, chosen_clusters(request, cluster))
    return Items([row for outlook in outlooks for row in queue_rows(outlook)])
