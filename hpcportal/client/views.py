from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from hpcportal.client import source_of

_PLACEHOLDER = '"https://portal.invalid"'


@login_not_required
@require_safe
def hpcjob(request: HttpRequest) -> HttpResponse:
    """The script holds no secret, and is fetched by curl, so it needs no sign-in."""
    origin = settings.PUBLIC_ORIGIN or f"{request.scheme}://{request.get_host()}"
    script = source_of("hpcjob").replace(_PLACEHOLDER, ascii(origin + settings.URL_PREFIX))
    return HttpResponse(script, "text/plain; charset=utf-8")
