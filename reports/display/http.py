"""What every page shares: its request, refusing a bad one, and sending CSV or a panel."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django_htmx.middleware import HtmxDetails

from jobs.models import User
from reports.display import export
from reports.errors import BadRequestError, NotReadyError

RETRY_AFTER_SECONDS = 60


class SignedInRequest(HttpRequest):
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
        if isinstance(exception, BadRequestError):
            return render(request, "400.html", {"error": exception}, status=400)
        if isinstance(exception, NotReadyError):
            page = render_to_string("display/not_ready.html", {"error": exception}, request)
            return HttpResponse(page, status=503, headers={"Retry-After": RETRY_AFTER_SECONDS})
        return None


def wants_csv(request: SignedInRequest) -> bool:
    return request.GET.get("format") == "csv"


def wants_savings_panel(request: SignedInRequest) -> bool:
    return request.GET.get("panel") == "savings"


def csv_response(name: str, row_type: type, rows: Iterable[Any]) -> StreamingHttpResponse:
    # The byte-order mark is what tells Excel that the file is UTF-8.
    content = chain(["\ufeff"], export.csv_lines(row_type, rows))
    disposition = content_disposition_header(as_attachment=True, filename=f"{slugify(name)}.csv")
    return StreamingHttpResponse(
        content, "text/csv; charset=utf-8", headers={"Content-Disposition": disposition}
    )


def render_panel(request: SignedInRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    """A panel loads after its page. Without JavaScript, a link opens it as a page of its own."""
    if request.htmx:
        response = render(request, template, context)
    else:
        response = render(request, "display/panel_page.html", context | {"panel": template})
    response["Vary"] = "HX-Request"
    return response
