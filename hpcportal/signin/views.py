from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from hpcportal.demo.cast import ROLES
from hpcportal.models import ApiToken, SignInLink
from jobs.models import User
from reports.display.http import SignedInRequest

_LOCAL = "django.contrib.auth.backends.ModelBackend"


@login_not_required
@never_cache
@require_GET
def by_link(request: HttpRequest, secret: str) -> HttpResponse:
    user = SignInLink.redeem(secret)
    if user is None:
        return render(request, "signin/link_used.html", status=404)
    login(request, user, _LOCAL)
    return redirect("overview")


@login_not_required
@require_POST
def as_demo_role(request: HttpRequest, role: str) -> HttpResponse:
    if not settings.IS_DEMO or role not in ROLES:
        raise Http404
    login(request, get_object_or_404(User, username=ROLES[role]), _LOCAL)
    return redirect({"researcher": "overview", "pi": "groups", "admin": "clusters"}[role])


@never_cache
def account(request: SignedInRequest) -> HttpResponse:
    user, action, new_token = request.user, request.POST.get("action"), None
    form_class = PasswordChangeForm if user.has_usable_password() else SetPasswordForm
    # A password would let someone stay on after their outside account is closed.
    form = (
        None
        if user.signs_in_outside
        else form_class(user, request.POST if action == "password" else None)
    )
    if action == "create":
        new_token = ApiToken.issue(
            user, name=request.POST.get("name", "").replace("\0", "").strip()[:100] or "Unnamed"
        )
    elif action == "revoke" and (pk := request.POST.get("token", "")).isdecimal():
        get_object_or_404(user.apitokens, pk=pk).delete()
        messages.success(request, "The token no longer works.")
        return redirect("account")
    elif form and form.is_valid():
        update_session_auth_hash(request, form.save())
        messages.success(request, "Your password is set.")
        return redirect("account")
    if form:
        form.fields.get("old_password", form.fields["new_password1"]).widget.attrs.pop(
            "autofocus", None
        )
    logins = [(user.access.clusters[pk], name) for pk, name in user.access.logins.items()]
    context = {
        "tokens": user.apitokens.order_by("-created"),
        "new_token": new_token,
        "form": form,
        "logins": logins,
    }
    return render(request, "signin/account.html", context)
