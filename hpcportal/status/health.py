"""Is the portal well? For an admin, a load balancer and Prometheus."""

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache

from hpcportal.status import doctor
from jobs.models import Cluster
from jobs.polling.findings import Level
from jobs.polling.runner import polls_of
from jobs.sources import present
from reports.display.http import SignedInRequest


@login_not_required
@never_cache
def healthz(request: HttpRequest) -> HttpResponse:
    try:
        Cluster.objects.exists()
    except DatabaseError:
        return HttpResponse("the database does not answer\n", "text/plain", status=503)
    return HttpResponse("ok\n", "text/plain")


@login_not_required
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        raise Http404
    if not constant_time_compare(
        request.headers.get("Authorization", ""), f"Bearer {settings.METRICS_TOKEN}"
    ):
        return HttpResponse(status=401, headers={"WWW-Authenticate": "Bearer"})
    polls, now = (
        [poll for cluster in Cluster.objects.all() for poll in polls_of(cluster) if poll.is_on],
        present.now(),
    )
    families: list[tuple[str, str, str, list[int | None]]] = [
        (
            "poll_lag_seconds",
            "gauge",
            "Time since the last good poll.",
            [p.succeeded_at and now - p.succeeded_at for p in polls],
        ),
        ("poll_failures", "gauge", "Failed polls in a row.", [p.failures for p in polls]),
        (
            "poll_refused_records_total",
            "counter",
            "Records that could not be read.",
            [p.refused for p in polls],
        ),
    ]
    lines = []
    for name, kind, meaning, values in families:
        lines += [f"# HELP hpcportal_{name} {meaning}", f"# TYPE hpcportal_{name} {kind}"]
        for poll, value in zip(polls, values, strict=True):
            if value is not None:
                lines.append(
                    f'hpcportal_{name}{{cluster="{poll.cluster}",source="{poll.source}"}} {value}'
                )
    return HttpResponse("\n".join(lines) + "\n", "text/plain; version=0.0.4")


def status(request: SignedInRequest) -> HttpResponse:
    if not request.user.is_superuser:
        raise Http404
    sections = doctor.examine(asks_sources=False)
    faults = [
        (title, finding)
        for title, findings in sections.items()
        for finding in findings
        if finding.level != Level.OK
    ]
    return render(request, "status/status.html", {"sections": sections, "faults": faults})
