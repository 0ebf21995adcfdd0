"""Makes every form safe to send twice, as a double click or a resent page does.

Django masks the CSRF token anew for each page, so a form that comes with the same token and the
same contents is the same form. It is carried out once, and each copy is sent to where that led.
"""

import hashlib
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.utils import timezone
from django.utils.crypto import salted_hmac

from hpcportal.models import SentForm

# For this long a copy counts as a double click, which waits for the first and is told nothing.
DOUBLE_CLICK = timedelta(seconds=10)
PAUSE_SECONDS = 0.1
REMEMBERED_FOR = timedelta(days=1)


class SentFormMiddleware:
    """It stands outside the session's, so a copy goes on only once the first's session is saved."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self._get_response(request)
        sent = getattr(request, "sent_form", None)
        if sent:
            _record(sent, response)
        return response

    def process_view(self, request: HttpRequest, *view: Any) -> HttpResponse | None:
        if not _is_a_form(request):
            return None
        digest = _digest(request)
        while True:
            sent, is_first = SentForm.objects.get_or_create(digest=digest)
            if is_first:
                request.sent_form = sent  # type: ignore[attr-defined]
                return None
            if timezone.now() - sent.created > DOUBLE_CLICK:
                messages.info(request, "That form had been sent already, and was not sent again.")
                return HttpResponseRedirect(sent.led_to or request.get_full_path())
            if sent.led_to:
                return HttpResponseRedirect(sent.led_to)
            time.sleep(PAUSE_SECONDS)


def _is_a_form(request: HttpRequest) -> bool:
    # What htmx sends only asks for a preview or an estimate.
    if request.method != "POST" or "HX-Request" in request.headers:
        return False
    if not request.user.is_authenticated:
        return False
    # A script that sends the unmasked cookie has the same token for every form.
    return bool(len(request.POST.get("csrfmiddlewaretoken", "")) == CSRF_TOKEN_LENGTH)


def _digest(request: HttpRequest) -> str:
    """It is keyed, because a form may hold a password."""
    contents: list[object] = [request.user.pk, request.get_full_path(), *request.POST.lists()]
    for upload in request.FILES.values():
        file_hash = hashlib.sha256()
        for chunk in upload.chunks():  # type: ignore[union-attr]
            file_hash.update(chunk)
        upload.seek(0)  # type: ignore[union-attr]
        contents.append(file_hash.hexdigest())
    return salted_hmac(__name__, repr(contents), algorithm="sha256").hexdigest()


def _record(sent: SentForm, response: HttpResponse) -> None:
    """A form that was carried out redirects. Any other was refused, and may be sent again."""
    this_form = SentForm.objects.filter(pk=sent.pk)
    if isinstance(response, HttpResponseRedirect):
        this_form.update(led_to=response.url)
    else:
        this_form.delete()
    SentForm.objects.filter(created__lt=timezone.now() - REMEMBERED_FOR).delete()
