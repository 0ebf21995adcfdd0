"""The pages about a whole cluster: its summary, the demand for it, and the year."""

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from reports.coverage.readiness import require_current_charges
from reports.coverage.recorded import partly_covered
from reports.display.http import SignedInRequest, csv_response, wants_csv
from reports.display.parameters import (
    choice_in_url,
    chosen_clusters,
    chosen_period,
    cluster_named,
    year_in_url,
)
from reports.query.totals import TotalsRow
from reports.usage import charts
from reports.usage.cluster import ClusterUse
from reports.usage.demand import Demand, DemandRow
from reports.usage.rankings import most_unused
from reports.usage.year import TABLES, Year, YearRow


def clusters(request: SignedInRequest) -> HttpResponse:
    all_clusters = chosen_clusters(request, "")
    if not all_clusters:
        return render(request, "display/empty_site.html")
    return redirect(all_clusters[0])


def cluster(request: SignedInRequest, cluster_name: str) -> HttpResponseBase:
    shown = cluster_named(request, cluster_name)
    period = chosen_period(request, [shown])
    use = ClusterUse(shown, period, request.user)
    if wants_csv(request):
        require_current_charges([shown])
        return csv_response(f"{shown} {period.dates}", TotalsRow, use.rows())
    context = {
        "cluster": shown,
        "period": period,
        "use": use,
        "charts": charts.of_cluster(use),
        "partly_covered": partly_covered([use.coverage], period),
    }
    if request.user.sees_everything:
        context["rankings"] = most_unused(use.sums, request.user.access.tree(shown.pk))
    return render(request, "usage/cluster.html", context)


def demand(request: SignedInRequest, cluster_name: str) -> HttpResponseBase:
    shown = cluster_named(request, cluster_name)
    period = chosen_period(request, [shown])
    report = Demand(shown, period)
    if wants_csv(request):
        return csv_response(f"{shown} demand {period.dates}", DemandRow, report.rows())
    context = {
        "cluster": shown,
        "period": period,
        "demand": report,
        "monthly_measures": ",".join(report.explore_measures),
        "charts": charts.backlog(report),
        "partly_covered": partly_covered([report.coverage], period),
    }
    return render(request, "usage/demand.html", context)


def year(request: SignedInRequest) -> HttpResponseBase:
    if not request.user.access.clusters:
        return render(request, "display/empty_site.html")
    report = Year(request.user, year_in_url(request))
    if wants_csv(request):
        require_current_charges(request.user.access.clusters.values())
        table = choice_in_url(request, "table", TABLES, default="clusters")
        return csv_response(f"{report.number} {table}", YearRow, report.rows(table))
    context = {"year": report, "chart": charts.months_of_two_years(report)}
    return render(request, "usage/year.html", context)
