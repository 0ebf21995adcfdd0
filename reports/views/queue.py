from django.http import HttpResponse
from django.shortcuts import render

from jobs.models import PendingJob
from reports.display.http import SignedInRequest
from reports.display.parameters import chosen_clusters
from reports.waiting.queues import WaitingList, queue_is_stale, queue_rows, standings

MAX_WAITING_SHOWN = 100


def queue(request: SignedInRequest) -> HttpResponse:
    clusters = chosen_clusters(request, request.GET.get("cluster", ""))
    if not clusters:
        return render(request, "display/empty_site.html")
    cluster = next((cluster for cluster in clusters if cluster.queue_read_at), clusters[0])
    visible = PendingJob.objects.visible_to(request.user).filter(cluster=cluster)
    shows_others = "everyone" in request.GET
    context = {
        "cluster": cluster,
        "queues": queue_rows(cluster),
        "is_stale": queue_is_stale(cluster),
        "waiting": WaitingList.of(
            visible if shows_others else visible.owned_by(request.user), MAX_WAITING_SHOWN
        ),
        "shows_others": shows_others,
        "sees_others": request.user.sees_everything
        or cluster.pk in request.user.access.led_accounts,
        "standings": standings(request.user, cluster),
    }
    return render(request, "waiting/queue.html", context)
