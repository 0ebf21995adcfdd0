"""The list of statements, a month, a group's part of it, and closing it."""

from datetime import date
from typing import cast, get_args

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from jobs.models.gate import ROOT
from reports.billing import closing, runaways
from reports.billing.ledger import Ledger
from reports.billing.lines import Grouping
from reports.billing.months import parse_month
from reports.billing.statements import Statement, StatementRow, statements_in, total_of_months
from reports.display.http import SignedInRequest, csv_response, wants_csv
from reports.display.parameters import choice_in_url, chosen_clusters, cluster_named, period_in_url
from reports.errors import BadRequestError
from reports.periods import Period

STATEMENTS_PER_PAGE = 12


def statements(request: SignedInRequest) -> HttpResponse:
    clusters = chosen_clusters(request, request.GET.get("cluster", ""))
    period = period_in_url(request, clusters) or Period()
    account = request.GET.get("account") or ROOT
    found = statements_in(request.user, clusters, period, account)
    if account != ROOT:
        found = [statement for statement in found if statement.is_visible]
    page = Paginator(found, STATEMENTS_PER_PAGE).get_page(request.GET.get("page"))
    context = {
        "page": page,
        "account": "" if account == ROOT else account,
        "dates": period.dates if period.start or period.end else "",
        "total": None if page.has_other_pages() else total_of_months(found),
    }
    return render(request, "billing/statements.html", context)


def statement(request: SignedInRequest, cluster_name: str, month: str) -> HttpResponseBase:
    report = _statement(request, cluster_name, month)
    if wants_csv(request):
        return _csv(request, report)
    context = {"statement": report, "cluster": report.cluster, "runaways": ""}
    if request.user.sees_everything and not report.closed:
        context["runaways"] = runaways.describe(runaways.still_running(report.jobs))
    return render(request, "billing/month.html", context)


def group_statement(
    request: SignedInRequest, cluster_name: str, month: str, account: str
) -> HttpResponseBase:
    report = _statement(request, cluster_name, month, account)
    if not report.is_visible:
        raise Http404
    if wants_csv(request):
        return _csv(request, report)
    return render(request, "billing/group.html", {"statement": report, "cluster": report.cluster})


def close(request: SignedInRequest, cluster_name: str, month: str) -> HttpResponse:
    if not request.user.is_superuser:
        raise Http404
    report = _statement(request, cluster_name, month)
    cluster = report.cluster
    if report.closed:
        return redirect(report.url)
    if request.method == "POST":
        return _close(request, report)
    context = {
        "statement": report,
        "cluster": cluster,
        "obstacle": closing.why_not_closable(cluster, report.month),
        "warnings": list(closing.warnings_for(cluster, report.month)),
        "total": closing.total_in_words(report.total),
    }
    return render(request, "billing/close.html", context)


def _close(request: SignedInRequest, report: Statement) -> HttpResponse:
    try:
        closing.close_month(
            report.cluster, report.month, request.user, request.POST.get("total", "")
        )
    except BadRequestError as error:
        messages.error(request, f"The month was not closed, because {error.problem}.")
        return redirect(request.path)
    messages.success(request, f"{report.month:%B %Y} is closed.")
    return redirect(report.url)


def _statement(
    request: SignedInRequest, cluster_name: str, month: str, account: str = ROOT
) -> Statement:
    ledger = Ledger(cluster_named(request, cluster_name))
    return Statement(request.user, ledger, _month_in_path(month), account)


def _month_in_path(text: str) -> date:
    try:
        return parse_month(text)
    except BadRequestError:
        raise Http404 from None


def _csv(request: SignedInRequest, report: Statement) -> HttpResponseBase:
    by = cast(Grouping, choice_in_url(request, "by", get_args(Grouping), default="account"))
    name = f"statement {report.cluster} {report.account} {report.month_text} by {by}"
    return csv_response(name, StatementRow, report.rows(by))
