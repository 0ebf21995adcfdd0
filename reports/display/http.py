"""What the pages and the API share: reading the URL, refusing a bad one, and sending CSV."""

from collections.abc import Iterable
from datetime import date, datetime, timedelta
from itertools import chain
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django_htmx.middleware import HtmxDetails

from jobs.models import Cluster, User
from reports.display import export
from reports.errors import BadRequestError
from reports.periods import DEFAULT_PRESET, PRESETS, Period, today
from reports.usage.sums import days_with_usage


class Request(HttpRequest):
    """A request that has passed the sign-in."""

    user: User
    htmx: HtmxDetails


class BadRequestMiddleware(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        # PostgreSQL cannot hold NUL, and would answer with an error of its own.
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return HttpResponse("The address holds a NUL character.", "text/plain", status=400)
        return None

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        return (
            render(request, "400.html", {"error": exception}, status=400)
            if isinstance(exception, BadRequestError)
            else None
        )


def cluster_named(request: Request, name: str) -> Cluster:
    for cluster in request.user.access.clusters.values():
        if cluster.name == name:
            return cluster
    raise Http404


def chosen_clusters(request: Request, name: str) -> list[Cluster]:
    return [cluster_named(request, name)] if name else list(request.user.access.clusters.values())


def date_in_url(request: Request, field: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text) if (text := request.GET.get(field)) else None
    except ValueError:
        raise BadRequestError(field, "it must be a date such as 2026-01-31") from None


def period_in_url(request: Request, clusters: list[Cluster]) -> Period | None:
    """`end` is exclusive, as everywhere; the form sends `last`, the last day included, as a calendar does."""
    start, end, last = (date_in_url(request, field) for field in ("start", "end", "last"))
    if start or end or last:
        return Period(start, end or (last + timedelta(days=1) if last and last.date() < date.max else None))
    preset = request.GET.get("period")
    if preset and preset not in PRESETS:
        raise BadRequestError("period", f"choose from {', '.join(PRESETS)}")
    return Period.named(preset, today(clusters)) if preset else None


def chosen_period(request: Request, clusters: list[Cluster]) -> Period:
    """By default the last 30 days; or, where the data stops before them, the last 30 days that there are."""
    if period := period_in_url(request, clusters):
        return period
    recent = Period.named(DEFAULT_PRESET, today(clusters))
    last = max((span[1] for span in map(days_with_usage, clusters) if span), default=None)
    if last and recent.start and last < recent.start.date():
        return Period.of_days(last - timedelta(days=29), last + timedelta(days=1))
    return recent


def choice_in_url(request: Request, field: str, choices: Iterable[str], default: str) -> str:
    value = request.GET.get(field) or default
    if value not in choices:
        raise BadRequestError(field, f"choose from {', '.join(choices)}")
    return value


def wants_csv(request: Request) -> bool:
    return request.GET.get("format") == "csv"


def csv_response(name: str, row_type: type, rows: Iterable[Any]) -> StreamingHttpResponse:
    # The byte-order mark is what tells Excel that the file is UTF-8.
    response = StreamingHttpResponse(chain(["\ufeff"], export.csv_lines(row_type, rows)), "text/csv; charset=utf-8")
    response["Content-Disposition"] = str(content_disposition_header(True, f"{slugify(name)}.csv"))
    return response


def render_panel(request: Request, template: str, context: dict[str, Any]) -> HttpResponse:
    """A panel loads after its page. Without JavaScript, a link leads to it as a page of its own."""
    response = render(request, template if request.htmx else "display/panel_page.html", context | {"panel": template})
    response["Vary"] = "HX-Request"
    return response
