"""The follow-up page, for support staff."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render

from reports.display.http import SignedInRequest, csv_response, wants_csv
from reports.display.parameters import chosen_clusters, chosen_period
from reports.mail.follow_up import PEOPLE_ON_A_PAGE, FollowUp, FollowUpRow, NotSentError, send_now
from reports.models.mail import Mail


def follow_up(request: SignedInRequest) -> HttpResponseBase:
    if not request.user.sees_everything:
        raise Http404
    if request.method == "POST":
        _send_now(request)
        return redirect(request.get_full_path())

    clusters = chosen_clusters(request, request.GET.get("cluster", ""))
    period = chosen_period(request, clusters)
    report = FollowUp(request.user, clusters, period)
    if wants_csv(request):
        return csv_response("follow-up", FollowUpRow, report.rows())
    page = Paginator(report.people, PEOPLE_ON_A_PAGE).get_page(request.GET.get("page"))
    context = {
        "report": report,
        "period": period,
        "page": page,
        "cases": report.cases(page),
        "clusters_without_mail": [cluster for cluster in clusters if not cluster.sends_alerts],
    }
    return render(request, "mail/follow_up.html", context)


def _send_now(request: SignedInRequest) -> None:
    name = request.POST.get("person", "").replace("\0", "")
    try:
        mail = send_now(name, request.POST.get("topic", ""))
    except NotSentError as error:
        messages.warning(request, f"No mail went to {name}: {error}.")
        return
    if mail.state == Mail.State.SENT:
        messages.success(request, f"The fix went to {mail.to}.")
    elif mail.state == Mail.State.WAITING:
        messages.warning(request, f"The mail to {mail.to} waits in the outbox. {mail.error}")
    else:
        messages.warning(request, f"No mail went to {mail.to}: {mail.error}")
