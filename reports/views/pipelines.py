from django.db.models import Q
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import render

from reports.display.http import SignedInRequest, csv_response, wants_csv
from reports.display.parameters import chosen_clusters, chosen_period, cluster_named
from reports.pipelines.report import PipelineReport, find_run
from reports.pipelines.rows import PipelineRow, pipeline_rows
from reports.pipelines.runs import pipeline_runs_in

RUNS_LISTED = 50


def pipeline_list(request: SignedInRequest) -> HttpResponseBase:
    clusters = chosen_clusters(request, request.GET.get("cluster", ""))
    if not clusters:
        return render(request, "display/empty_site.html")
    period = chosen_period(request, clusters)
    login = request.GET.get("user", "")
    if wants_csv(request):
        rows = pipeline_rows(request.user, clusters, period, login)
        return csv_response("pipelines", PipelineRow, rows)

    steps = request.user.access.visible
    if login:
        steps &= Q(user=login)
    runs = pipeline_runs_in(steps, clusters, period, limit=RUNS_LISTED)
    context = {
        "period": period,
        "login": login,
        "runs": runs,
        "is_cut_short": len(runs) == RUNS_LISTED,
    }
    return render(request, "pipelines/list.html", context)


def pipeline(request: SignedInRequest, cluster_name: str, pipeline_run: str) -> HttpResponse:
    cluster = cluster_named(request, cluster_name)
    run = find_run(request.user, cluster, pipeline_run, user=request.GET.get("user", ""))
    if run is None:
        raise Http404
    context = {"cluster": cluster, "run": run, "report": PipelineReport(request.user, run)}
    return render(request, "pipelines/run.html", context)
