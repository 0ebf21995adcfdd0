from django.core.paginator import Paginator
from django.http import HttpResponseBase
from django.shortcuts import render

from reports.display import charts
from reports.display.http import SignedInRequest, csv_response, wants_csv
from reports.display.parameters import choice_in_url, chosen_clusters, chosen_period
from reports.usage.capacity import UtilizationRow, utilization
from reports.usage.outcomes import GROUPINGS, OutcomeRow, default_grouping, outcome_rows
from reports.usage.sreport import REPORTS, UsageRow, usage_rows
from reports.usage.sums import TRES, in_hours

PAGE_SIZE = 250
_PARTS = {
    "allocated": ("Allocated", "given to jobs"),
    "planned": ("Planned", "idle while a job was waiting, often to make room for a large one"),
    "idle": ("Idle", "free, with nothing waiting"),
    "down": ("Down", "nodes that had failed or were drained"),
    "planned_down": ("Planned down", "maintenance"),
    "reported": ("Reported", "all that the cluster had"),
}


def usage(request: SignedInRequest) -> HttpResponseBase:
    clusters = chosen_clusters(request, request.GET.get("cluster", ""))
    period = chosen_period(request, clusters)
    report, tres = (
        choice_in_url(request, "report", REPORTS, "account-by-user"),
        choice_in_url(request, "tres", TRES, "cpu"),
    )
    context = {
        "period": period,
        "report": report,
        "reports": REPORTS,
        "tres": tres,
        "unit": TRES[tres][1],
    }
    context |= {
        "units": {name: unit for name, (_, unit) in TRES.items()},
        "has_several": len(clusters) > 1,
    }
    name = f"{report} {tres.rpartition('/')[2]} {period.dates}"
    if report == "utilization":
        totals = [row for cluster in clusters for row in utilization(cluster, period, [tres])]
        if wants_csv(request):
            return csv_response(name, UtilizationRow, totals)
        return render(
            request,
            "usage/utilization.html",
            context | {"tables": [(row, _parts(row)) for row in totals]},
        )
    rows = [
        row
        for cluster in clusters
        for row in usage_rows(request.user, cluster, report, period, [tres])
    ]
    if wants_csv(request):
        return csv_response(name, UsageRow, rows)
    page = Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))
    return render(
        request,
        "usage/report.html",
        context | {"page": page},
    )


def _parts(row: UtilizationRow) -> list[tuple[str, str, int | None, float | None]]:
    amounts = {part: getattr(row, part) for part in _PARTS}
    return [
        (*_PARTS[part], seconds, seconds and in_hours(seconds, row.tres))
        for part, seconds in amounts.items()
    ]


def outcomes(request: SignedInRequest) -> HttpResponseBase:
    clusters = chosen_clusters(request, request.GET.get("cluster", ""))
    period, chosen = (
        chosen_period(request, clusters),
        choice_in_url(request, "by", ("", *GROUPINGS), ""),
    )
    groupings = {cluster: chosen or default_grouping(cluster) for cluster in clusters}
    rows = {cluster: outcome_rows(cluster, period, by) for cluster, by in groupings.items()}
    if wants_csv(request):
        return csv_response(
            f"outcomes {period.dates}", OutcomeRow, (row for each in rows.values() for row in each)
        )
    tables = [
        _outcome_table(cluster.name, groupings[cluster], each)
        for cluster, each in rows.items()
        if any(row.runs for row in each)
    ]
    return render(
        request,
        "usage/outcomes.html",
        {"period": period, "by": chosen, "reports": REPORTS, "tables": tables},
    )


def _outcome_table(cluster: str, by: str, rows: list[OutcomeRow]) -> dict[str, object]:
    # The rows come outcome by outcome, each with the same groups in the same order.
    third = len(rows) // 3
    lines = list(zip(rows[:third], rows[third : 2 * third], rows[2 * third :], strict=True))
    shares = [[100 * (row.fraction or 0) for row in line] for line in lines]
    bars = {
        "Succeeded": [success for success, _, _ in shares],
        "Over the time limit": [over for _, _, over in shares],
        "Failed otherwise": [fail - over for _, fail, over in shares],
    }
    heading, labels = "QOS" if by == "qos" else by.capitalize(), [line[0].group for line in lines]
    colours = dict(zip(bars, ("c1", "c2", "bad"), strict=True))
    chart = charts.by_category(
        "How much CPU time went to runs that failed?",
        "% of CPU time",
        heading,
        labels,
        bars,
        colours,
    )
    return {"cluster": cluster, "heading": heading, "lines": lines, "chart": chart}
