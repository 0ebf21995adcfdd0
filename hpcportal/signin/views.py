"""Signing in without a password: by a one-time link, or as one of the demo's people."""

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from hpcportal.demo.cast import ROLES
from hpcportal.models import SignInLink
from hpcportal.signin.account import allow_password_reset
from jobs.models import User

_LOCAL_BACKEND = "django.contrib.auth.backends.ModelBackend"
_FIRST_PAGE_OF_ROLE = {"researcher": "overview", "pi": "groups", "admin": "overview"}


@login_not_required
@never_cache
def by_link(request: HttpRequest, secret: str) -> HttpResponse:
    link = SignInLink.find(secret)
    # Mail scanners and chat previews fetch every link, so only the button spends it.
    if link and request.method != "POST":
        return render(request, "signin/link.html", {"name": link.user.username})
    if link is None or not link.spend():
        return render(request, "signin/link_used.html", status=404)
    login(request, link.user, _LOCAL_BACKEND)
    allow_password_reset(request)
    if link.user.has_usable_password():
        messages.info(request, "Forgot your password? You can set a new one on your account page.")
    return redirect("overview")


@login_not_required
@require_POST
def as_demo_role(request: HttpRequest, role: str) -> HttpResponse:
    if not settings.IS_DEMO or role not in ROLES:
        raise Http404
    user = get_object_or_404(User, username=ROLES[role])
    login(request, user, _LOCAL_BACKEND)
    return redirect(_FIRST_PAGE_OF_ROLE[role])
