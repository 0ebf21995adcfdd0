"""Signing in from a terminal: `hpcjob login` shows a code, and the person approves it here."""

from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from hpcportal.models import CODE_LIFETIME, TerminalSignIn, WrongCode
from jobs.management.base import printable
from reports.display.http import SignedInRequest

_MINUTES = CODE_LIFETIME.seconds // 60
_MAX_NAME_CHARACTERS = 64


@login_not_required
@csrf_exempt
@require_POST
def begin(request: HttpRequest) -> HttpResponse:
    address = request.META.get("REMOTE_ADDR", "")
    if TerminalSignIn.are_too_many_waiting(address):
        detail = f"Too many sign-ins are waiting for approval. Try again in {_MINUTES} minutes."
        return JsonResponse({"detail": detail}, status=429)
    code, secret = TerminalSignIn.begin(
        address=address, login=_claimed(request, "login"), host=_claimed(request, "host")
    )
    return JsonResponse({"code": code, "secret": secret, "minutes": _MINUTES})


def _claimed(request: HttpRequest, name: str) -> str:
    return printable(request.GET.get(name, ""))[:_MAX_NAME_CHARACTERS]


@login_not_required
@csrf_exempt
@require_POST
def collect(request: HttpRequest) -> HttpResponse:
    """The token is null until the code is approved."""
    sign_in = TerminalSignIn.with_secret(request.body.decode(errors="replace"))
    if sign_in is None:
        detail = "The code has expired, or was refused. Run `hpcjob login` for another."
        return JsonResponse({"detail": detail}, status=410)
    if sign_in.user is None:
        return JsonResponse({"token": None})
    return JsonResponse({"token": sign_in.exchange_for_token(), "name": sign_in.user.username})


@never_cache
def approve(request: SignedInRequest) -> HttpResponse:
    """No link holds the code, so that nobody can be led to approve a stranger's with one click."""
    template = "signin/terminal.html"
    typed = request.POST.get("code", "")
    if not typed:
        return render(request, template)
    if WrongCode.are_too_many_by(request.user):
        error = f"You have typed too many wrong codes. Try again in {_MINUTES} minutes."
        return render(request, template, {"error": error}, status=429)
    sign_in = TerminalSignIn.waiting_with_code(typed)
    if sign_in is None:
        WrongCode.record(request.user)
        error = f"No terminal is waiting with that code. A code lasts {_MINUTES} minutes."
        return render(request, template, {"error": error, "code": typed})

    action = request.POST.get("action")
    if action == "approve":
        sign_in.approve(request.user)
        messages.success(request, "It is approved. You can go back to your terminal.")
        return redirect("account")
    if action == "refuse":
        sign_in.delete()
        messages.info(request, "It is refused. That terminal has been given nothing.")
        return redirect("account")
    own_logins = {request.user.username, *request.user.access.logins.values()}
    context = {
        "sign_in": sign_in,
        "code": typed,
        "is_another_login": sign_in.login not in own_logins,
    }
    return render(request, template, context)
