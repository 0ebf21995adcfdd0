from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import render

from reports.display.http import SignedInRequest
from reports.display.parameters import chosen_clusters
from reports.waiting.fairshare import standings
from reports.waiting.outlook import Outlook
from reports.waiting.priority import queue_is_stale
from reports.waiting.queues import WaitingList, queue_rows

MAX_WAITING_SHOWN = 100


def queue(request: SignedInRequest) -> HttpResponse:
    clusters = chosen_clusters(request, request.GET.get("cluster", ""))
    if not clusters:
        return render(request, "display/empty_site.html")
    polled = [cluster for cluster in clusters if cluster.queue_read_at]
    cluster = (polled or clusters)[0]
    viewer = request.user
    shows_others = "everyone" in request.GET
    entries = viewer.access.visible if shows_others else viewer.access.own
    outlook = Outlook(cluster)
    context = {
        "cluster": cluster,
        "outlook": outlook,
        "queues": queue_rows(outlook),
        "is_stale": queue_is_stale(cluster),
        "waiting": WaitingList.of(entries & Q(cluster=cluster), MAX_WAITING_SHOWN),
        "shows_others": shows_others,
        "sees_others": viewer.sees_everything or cluster.pk in viewer.access.led_accounts,
        "standings": standings(viewer, cluster),
    }
    return render(request, "waiting/queue.html", context)
