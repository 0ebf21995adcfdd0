"""The first page, and a person's overview."""

from typing import Any

from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render

from reports.coverage.recorded import Coverage, partly_covered
from reports.display.http import SignedInRequest, render_panel, wants_savings_panel
from reports.display.links import url_with
from reports.display.parameters import chosen_clusters, chosen_period
from reports.job.table import table_rows
from reports.notes.matching import RuleBook
from reports.overview import charts
from reports.overview.personal import Overview, logins_named, own_logins
from reports.overview.today import Today


def overview(request: SignedInRequest) -> HttpResponse:
    if not request.user.access.clusters:
        return render(request, "display/empty_site.html")
    if request.user.sees_everything:
        return _today(request)
    report = _own_report(request)
    if not report.has_jobs and request.user.access.top_led_accounts:
        return _to_led_group(request)
    return _own_page(request, report)


def _today(request: SignedInRequest) -> HttpResponse:
    clusters = chosen_clusters(request, "")
    period = chosen_period(request, clusters)
    context = {
        "today": Today(request.user, clusters, period),
        "period": period,
        "partly_covered": partly_covered(map(Coverage, clusters), period),
    }
    return render(request, "usage/today.html", context)


def _to_led_group(request: SignedInRequest) -> HttpResponse:
    access = request.user.access
    if len(access.top_led_accounts) > 1:
        return redirect("groups")
    [(cluster_id, account)] = access.top_led_accounts
    return redirect("group", access.clusters[cluster_id].name, account)


def own_overview(request: SignedInRequest) -> HttpResponse:
    return _own_page(request, _own_report(request))


def _own_report(request: SignedInRequest) -> Overview:
    clusters = chosen_clusters(request, request.GET.get("cluster", ""))
    logins = own_logins(request.user, clusters)
    return Overview(request.user, logins, chosen_period(request, clusters))


def _own_page(request: SignedInRequest, report: Overview) -> HttpResponse:
    jobs_url = url_with("jobs", mine=1, cluster=request.GET.get("cluster"))
    heading = {"name": request.user.username, "is_own": True, "jobs_url": jobs_url}
    return _page(request, report, heading)


def person(request: SignedInRequest, name: str) -> HttpResponse:
    if not request.user.sees_everything:
        raise Http404
    cluster_name = request.GET.get("cluster", "")
    clusters = chosen_clusters(request, cluster_name)
    report = Overview(request.user, logins_named(name, clusters), chosen_period(request, clusters))
    jobs_url = url_with("jobs", user=report.login or name, cluster=cluster_name)
    return _page(request, report, {"name": name, "is_own": False, "jobs_url": jobs_url})


def _page(request: SignedInRequest, report: Overview, heading: dict[str, Any]) -> HttpResponse:
    theirs = {"user": report.login, "cluster": request.GET.get("cluster"), "period": report.period}
    context = heading | {
        "report": report,
        "period": report.period,
        "workloads_url": url_with("workloads", **theirs),
        "pipelines_url": url_with("pipelines", **theirs),
    }
    if wants_savings_panel(request):
        context["title"] = heading["name"]
        return render_panel(request, "usage/overview_savings.html", context)
    rows = table_rows(report.running + report.ended, RuleBook())
    context |= {
        "running": rows[: len(report.running)],
        "ended": rows[len(report.running) :],
        "trend": charts.efficiency_trend(report),
        "partly_covered": partly_covered(report.coverages, report.period),
    }
    return render(request, "usage/overview.html", context)
