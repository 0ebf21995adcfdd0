"""The account page: a person's tokens, password and mail."""

from datetime import timedelta

from django import forms
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache

from hpcportal.models import ApiToken
from jobs import present
from jobs.models import User
from reports.display.http import SignedInRequest
from reports.mail.choices import MailChoicesForm
from reports.models.mail import Mail

PASSWORD_RESET_SECONDS = 3600
RECENT_MAILS = 5


class TokenForm(forms.Form):
    name = forms.CharField(label="What it is for", max_length=100)
    days = forms.TypedChoiceField(
        label="Expires",
        choices=[("", "Never"), (30, "In 30 days"), (90, "In 90 days"), (365, "In a year")],
        coerce=int,
        required=False,
    )

    def issue(self, user: User) -> str:
        expires = None
        if self.cleaned_data["days"]:
            expires = timezone.now() + timedelta(days=self.cleaned_data["days"])
        return ApiToken.issue(user, name=self.cleaned_data["name"], expires=expires)


def allow_password_reset(request: HttpRequest) -> None:
    """A sign-in link proves who someone is, so for a while it stands in for the old password."""
    request.session["may_reset_password_until"] = present.now() + PASSWORD_RESET_SECONDS


@never_cache
def account(request: SignedInRequest) -> HttpResponse:
    user = request.user
    token_form = TokenForm(_posted(request, "create"))
    password_form = _password_form(request)
    mail_form = MailChoicesForm(user, _posted(request, "mail"))

    if token_form.is_valid():
        # The token is shown after a redirect, so that reloading the page does not make another.
        request.session["new_token"] = token_form.issue(user)
        return redirect("account")
    if _posted(request, "revoke"):
        _revoke_token(request)
        return redirect("account")
    if password_form and password_form.is_valid():
        update_session_auth_hash(request, password_form.save())
        request.session.pop("may_reset_password_until", None)
        messages.success(request, "Your password is set.")
        return redirect("account")
    if mail_form.is_valid():
        mail_form.save()
        messages.success(request, "Your choices are saved.")
        return redirect("account")

    access = user.access
    context = {
        "logins": [f"{login} on {access.clusters[pk]}" for pk, login in access.logins.items()],
        "tokens": ApiToken.objects.in_force().filter(user=user).order_by("-created"),
        "new_token": request.session.pop("new_token", None),
        "token_form": token_form,
        "password_form": password_form,
        "mail_form": mail_form,
        "mail_is_on": any(cluster.sends_alerts for cluster in access.clusters.values()),
        "recent_mail": Mail.objects.sent_to(user)[:RECENT_MAILS],
    }
    return render(request, "signin/account.html", context)


def _posted(request: HttpRequest, action: str) -> QueryDict | None:
    """Return what was posted, if it was this form's button that sent it."""
    if request.POST.get("action") == action:
        return request.POST
    return None


def _revoke_token(request: SignedInRequest) -> None:
    pk = request.POST.get("token", "")
    if not pk.isdecimal():
        raise Http404
    get_object_or_404(ApiToken, user=request.user, pk=pk).delete()
    messages.success(request, "The token no longer works.")


def _password_form(request: SignedInRequest) -> "SetPasswordForm[User] | None":
    user = request.user
    # A password would let someone stay on after their outside account is closed.
    if user.signs_in_outside:
        return None
    posted = _posted(request, "password")
    may_reset = present.now() < request.session.get("may_reset_password_until", 0)
    if may_reset or not user.has_usable_password():
        return SetPasswordForm(user, posted)
    form = PasswordChangeForm(user, posted)
    form.fields["old_password"].widget.attrs["autofocus"] = False
    return form
