"""A job's charts, which load after its page."""

import logging

from django.http import HttpResponse

from jobs.sources.errors import SourceError
from reports.display.http import SignedInRequest, render_panel
from reports.display.parameters import cluster_named
from reports.job.lookup import chosen_run
from reports.job.series import charts_of

log = logging.getLogger(__name__)


def series(request: SignedInRequest, cluster_name: str, job_id: str) -> HttpResponse:
    cluster = cluster_named(request, cluster_name)
    job = chosen_run(request.user, cluster, job_id, request.GET.get("run", ""))
    context: dict[str, object] = {"cluster": cluster, "title": f"Job {job} over time"}
    try:
        context["charts"] = charts_of(job)
    except SourceError as error:
        log.warning("No series for job %s on %s: %s", job, cluster, error)
        context["has_failed"] = True
    return render_panel(request, "job/series.html", context)
