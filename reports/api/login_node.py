"""Text for `hpcjob`. It is for people to read, so its wording may change."""

from base64 import b64encode

from django.http import Http404, HttpResponse, JsonResponse
from ninja import Router
from ninja.errors import HttpError

from jobs.management.base import printable
from jobs.models import Cluster
from reports.cost.fixing.finding import Place
from reports.cost.fixing.fix import NoFix, fix_for
from reports.display.http import SignedInRequest
from reports.display.parameters import chosen_clusters
from reports.errors import BadRequestError
from reports.login_node.answers import job_text, unknown_job_text
from reports.login_node.listing import recent_jobs_text
from reports.login_node.pricing import cost_text, filled, fix_text, script_to_fix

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
        clusters = _clusters(request, cluster)
        return _plain(cost_text(request.user, clusters, request.body, _place(request)))
    except BadRequestError as error:
        # The message may quote the script, and it is bound for a terminal.
        raise HttpError(400, printable(str(error))) from None


@router.post("/text/fix", include_in_schema=False)
def fixed_script(request: SignedInRequest, cluster: str = "", name: str = "script") -> HttpResponse:
    """The diff and the script are in base64, because they need not be UTF-8."""
    try:
        script = script_to_fix(request.body)
        fix = fix_for(request.user, _clusters(request, cluster), script, _place(request))
    except BadRequestError as error:
        raise HttpError(400, printable(str(error))) from None
    if isinstance(fix, NoFix) and fix.is_fine:
        return JsonResponse({"text": printable(filled(fix.reason))})
    if isinstance(fix, NoFix):
        raise HttpError(409, printable(filled(f"Nothing was changed. {fix.reason}")))
    answer = {
        "text": printable(fix_text(fix)),
        "diff": _in_base64(fix.diff(printable(name))),
        "script": _in_base64(fix.script),
        "ran_as": printable(fix.ran_as),
    }
    return JsonResponse(answer)


def _in_base64(text: str) -> str:
    return b64encode(text.encode(errors="surrogateescape")).decode()


def _place(request: SignedInRequest) -> Place:
    return Place(
        path=printable(request.GET.get("path", "")),
        real_path=printable(request.GET.get("real_path", "")),
        folder=printable(request.GET.get("folder", "")),
    )


def _clusters(request: SignedInRequest, name: str) -> list[Cluster]:
    try:
        return chosen_clusters(request, name)
    except Http404:
        names = ", ".join(cluster.name for cluster in chosen_clusters(request, ""))
        raise BadRequestError("--cluster", f"name one of {names}") from None


def _plain(text: str) -> HttpResponse:
    return HttpResponse(printable(text) + "\n", "text/plain; charset=utf-8")
