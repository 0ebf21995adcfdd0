"""The usage reports, and outcomes."""

from django.core.paginator import Paginator
from django.http import HttpResponseBase
from django.shortcuts import render

from jobs.models import Cluster
from reports.coverage.recorded import Coverage, partly_covered
from reports.display.http import SignedInRequest, csv_response, wants_csv
from reports.display.parameters import choice_in_url, chosen_clusters, chosen_period, wants_all_rows
from reports.periods import Period
from reports.query.totals import TRES
from reports.usage import charts
from reports.usage.outcomes import GROUPINGS, OutcomeRow, Outcomes, outcome_rows
from reports.usage.sreport import REPORTS, UsageRow, usage_rows
from reports.usage.utilization import UtilizationRow, utilization_rows

PAGE_SIZE = 250


def usage(request: SignedInRequest) -> HttpResponseBase:
    clusters = chosen_clusters(request, request.GET.get("cluster", ""))
    period = chosen_period(request, clusters)
    report = choice_in_url(request, "report", REPORTS, default="account-by-user")
    tres = choice_in_url(request, "tres", TRES, default="cpu")
    file_name = f"{report} {tres.removeprefix('gres/')} {period.dates}"
    context = _period_context(clusters, period) | {
        "report": report,
        "reports": REPORTS,
        "tres": tres,
        "resources": TRES,
        "unit": TRES[tres].unit,
    }

    if report == "utilization":
        cluster_rows = utilization_rows(clusters, period, [tres])
        if wants_csv(request):
            return csv_response(file_name, UtilizationRow, cluster_rows)
        return render(request, "usage/utilization.html", context | {"rows": cluster_rows})

    rows = usage_rows(request.user, clusters, report, period, [tres])
    if wants_csv(request):
        return csv_response(file_name, UsageRow, rows)
    page_size = max(len(rows), 1) if wants_all_rows(request) else PAGE_SIZE
    page = Paginator(rows, page_size).get_page(request.GET.get("page"))
    return render(request, "usage/report.html", context | {"page": page})


def outcomes(request: SignedInRequest) -> HttpResponseBase:
    clusters = chosen_clusters(request, request.GET.get("cluster", ""))
    period = chosen_period(request, clusters)
    by = choice_in_url(request, "by", GROUPINGS, default="")
    if wants_csv(request):
        rows = outcome_rows(clusters, period, by)
        return csv_response(f"outcomes {period.dates}", OutcomeRow, rows)
    reports = [Outcomes(cluster, period, by) for cluster in clusters]
    tables = [(each, charts.cpu_time_by_outcome(each)) for each in reports if each.has_runs]
    context = {"by": by, "groupings": GROUPINGS, "tables": tables}
    return render(request, "usage/outcomes.html", context | _period_context(clusters, period))


def _period_context(clusters: list[Cluster], period: Period) -> dict[str, object]:
    return {"period": period, "partly_covered": partly_covered(map(Coverage, clusters), period)}
