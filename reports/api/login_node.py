"""Text for `hpcjob`. It is for people to read, so its wording may change."""

from django.http import Http404, HttpResponse
from ninja import Router
from ninja.errors import HttpError

from jobs.management.base import printable
from jobs.models import Cluster
from reports.display.http import SignedInRequest
from reports.display.parameters import chosen_clusters
from reports.errors import BadRequestError
from reports.login_node.answers import job_text, unknown_job_text
from reports.login_node.listing import recent_jobs_text
from reports.login_node.pricing import cost_text

router = Router()


@router.get("/text/jobs", include_in_schema=False)
def jobs_as_text(request: SignedInRequest, cluster: str = "") -> HttpResponse:
    return _plain(recent_jobs_text(request.user, _clusters(request, cluster)))


@router.get("/text/job", include_in_schema=False)
def job_as_text(request: SignedInRequest, job_id: str, cluster: str = "") -> HttpResponse:
    clusters = _clusters(request, cluster)
    job_id = printable(job_id)
    text = job_text(request.user, clusters, job_id)
    if text is None:
        raise HttpError(404, unknown_job_text(clusters, job_id))
    return _plain(text)


@router.post("/text/cost", include_in_schema=False)
def cost_as_text(request: SignedInRequest, cluster: str = "") -> HttpResponse:
    try:
        return _plain(cost_text(request.user, _clusters(request, cluster), request.body))
    except BadRequestError as error:
        # The message may quote the script, and it is bound for a terminal.
        raise HttpError(400, printable(str(error))) from None


def _clusters(request: SignedInRequest, name: str) -> list[Cluster]:
    try:
        return chosen_clusters(request, name)
    except Http404:
        names = ", ".join(cluster.name for cluster in chosen_clusters(request, ""))
        raise BadRequestError("--cluster", f"name one of {names}") from None


def _plain(text: str) -> HttpResponse:
    return HttpResponse(printable(text) + "\n", "text/plain; charset=utf-8")
