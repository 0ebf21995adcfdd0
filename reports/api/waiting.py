"""Queues, and why a job waits."""

from django.http import Http404
from ninja import Router

from reports.api.schemas import Items
from reports.display.http import SignedInRequest
from reports.display.parameters import chosen_clusters, cluster_named
from reports.waiting import queues
from reports.waiting.priority import PriorityRow, Waiting, entries_named

router = Router()


@router.get("/jobs/{cluster}/{job_id}/priority", response=Items[PriorityRow], tags=["queue"])
def priority(request: SignedInRequest, cluster: str, job_id: str) -> Items[PriorityRow]:
    """Why a job waits, for each queue and QOS that it asked for."""
    entries = entries_named(request.user, [cluster_named(request, cluster)], job_id)
    if not entries:
        raise Http404
    return Items([Waiting(entry).row() for entry in entries])


@router.get("/queues", response=Items[queues.QueueRow], tags=["queue"])
def queue_list(request: SignedInRequest, cluster: str = "") -> Items[queues.QueueRow]:
    """How busy each queue is, and how long jobs waited lately."""
    return Items(
        [row for each in chosen_clusters(request, cluster) for row in queues.queue_rows(each)]
    )
