from urllib.parse import urlencode

from django.http import Http404, HttpResponse
from django.shortcuts import render

from jobs.models import User
from reports.display import charts
from reports.display.http import SignedInRequest
from reports.job.table import table_rows
from reports.notes.matching import RuleBook
from reports.usage.overview import Overview


def overview(request: SignedInRequest) -> HttpResponse:
    return _page(request, request.user)


def person(request: SignedInRequest, name: str) -> HttpResponse:
    if not request.user.sees_everything:
        raise Http404
    # Someone who has never signed in is looked up by their login.
    return _page(request, User.objects.filter(username=name).first() or User(username=name))


def _page(request: SignedInRequest, subject: User) -> HttpResponse:
    if not request.user.access.clusters:
        return render(request, "display/empty_site.html")
    report = Overview(request.user, subject)
    weeks = report.weeks
    shares = {
        label: [
            share and share * 100
            for share in (getattr(used, f"{name}_efficiency") for used in weeks.values())
        ]
        for name, label in (("cpu", "CPU"), ("memory", "Memory"), ("gpu", "GPU"))
    }
    lines = {
        label: line for label, line in shares.items() if any(share is not None for share in line)
    }
    table = table_rows(report.running + report.ended, RuleBook())
    is_mine = subject.pk == request.user.pk
    context = {
        "report": report,
        "subject": subject,
        "is_mine": is_mine,
        "whose": "mine=1"
        if is_mine
        else urlencode({"user": next(iter(subject.access.logins.values()), subject.username)}),
        "running": table[: len(report.running)],
        "ended": table[len(report.running) :],
        "trend": lines
        and charts.over_time(
            "Is efficiency improving?", "% used, by week", list(weeks), lines=lines
        ),
    }
    return render(request, "usage/overview.html", context)
