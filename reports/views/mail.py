"""Reading a mail that was sent, and unsubscribing."""

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt

from reports.display.http import SignedInRequest
from reports.mail.messages import Subscription
from reports.mail.recipients import choose, recipient_named
from reports.models.mail import Mail, MailKind


def mail(request: SignedInRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Mail.objects.visible_to(request.user), pk=pk)
    return render(request, "mail/mail.html", {"mail": found})


# A mail program posts here with no cookie (RFC 8058). The signed token is the proof.
@csrf_exempt
@login_not_required
@never_cache
def unsubscribe(request: HttpRequest, token: str) -> HttpResponse:
    subscription = Subscription.from_token(token)
    if subscription is None:
        return render(request, "mail/damaged_link.html", status=404)
    # Mail scanners fetch every link, so a GET changes nothing.
    if request.method == "POST":
        choose(subscription.recipient, subscription.kind, is_wanted="undo" in request.POST)
    context = {
        "name": subscription.recipient,
        "occasion": MailKind(subscription.kind).label,
        "is_wanted": recipient_named(subscription.recipient).wants(subscription.kind),
    }
    return render(request, "mail/unsubscribe.html", context)
