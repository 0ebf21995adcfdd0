"""Is the portal well? The views for a load balancer, for Prometheus and for an admin."""

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from prometheus_client import generate_latest

from hpcportal.serving.supervisor import poll_loop
from hpcportal.status.metrics import PollCollector
from hpcportal.status.page import StatusPage
from jobs import present
from jobs.models import Cluster
from jobs.polling import schedule
from reports.display.http import SignedInRequest

METRICS_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
REFRESH_SECONDS = 3


@login_not_required
@never_cache
def healthz(request: HttpRequest) -> HttpResponse:
    try:
        Cluster.objects.exists()
    except DatabaseError:
        return HttpResponse("the database does not answer\n", "text/plain", status=503)
    if poll_loop.is_unwell():
        return HttpResponse("the poll loop has stopped\n", "text/plain", status=503)
    return HttpResponse("ok\n", "text/plain")


@login_not_required
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        raise Http404
    given = request.headers.get("Authorization", "")
    if not constant_time_compare(given, f"Bearer {settings.METRICS_TOKEN}"):
        return HttpResponse(status=401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(generate_latest(PollCollector()), METRICS_CONTENT_TYPE)


@never_cache
def status(request: SignedInRequest) -> HttpResponse:
    if not request.user.is_superuser:
        raise Http404
    if request.method == "POST":
        requested_at = present.now()
        schedule.bring_forward(schedule.all_polls())
        return redirect(reverse("status", query={"requested": requested_at}))
    page = StatusPage(requested_at=_requested_at(request))
    response = render(request, "status/status.html", {"page": page})
    if page.is_checking:
        response["Refresh"] = str(REFRESH_SECONDS)
    return response


def _requested_at(request: HttpRequest) -> int | None:
    try:
        return int(request.GET["requested"])
    except (KeyError, ValueError):
        return None
