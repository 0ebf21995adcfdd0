"""What a request gets when it fails, which is 503 if the database is the cause."""

import sys
from http import HTTPStatus

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.views import defaults

_RETRY = {"Retry-After": "30"}
_MESSAGE = "The portal's database is not answering. Try again in a minute."


def server_error(request: HttpRequest) -> HttpResponse:
    if not _is_outage(sys.exception()):
        return defaults.server_error(request)
    status = HTTPStatus.SERVICE_UNAVAILABLE
    if request.path_info.startswith("/api/"):
        return JsonResponse({"detail": _MESSAGE}, status=status, headers=_RETRY)
    # The page is not given the request, because finding its user takes the database.
    return HttpResponse(render_to_string("503.html"), status=status, headers=_RETRY)


def _is_outage(error: BaseException | None) -> bool:
    if not isinstance(error, OperationalError | InterfaceError):
        return False
    # SQLite raises the same class for a query that is wrong, which waiting would not mend.
    return getattr(error.__cause__, "sqlite_errorname", "") != "SQLITE_ERROR"
