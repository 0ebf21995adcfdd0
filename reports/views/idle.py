from django.http import HttpResponse
from django.shortcuts import render

from reports.display.http import SignedInRequest
from reports.display.parameters import chosen_clusters
from reports.idle.board import IdleBoard


def idle(request: SignedInRequest) -> HttpResponse:
    clusters = chosen_clusters(request, request.GET.get("cluster", ""))
    if not clusters:
        return render(request, "display/empty_site.html")
    return render(request, "idle/board.html", {"board": IdleBoard.of(request.user, clusters)})
