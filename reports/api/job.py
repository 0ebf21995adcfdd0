"""Runs, and the report on one."""

import orjson
from django.http import HttpResponse
from ninja import Field, Query, Router

from reports.api.schemas import Items, Scope
from reports.display.http import SignedInRequest
from reports.display.parameters import chosen_clusters, cluster_named
from reports.job import listing
from reports.job.lookup import chosen_run
from reports.job.report import JobReport, ReportRow
from reports.job.rows import JobRow

router = Router()


class JobFilters(Scope):
    user: str = ""
    account: str = ""
    queue: str = ""
    state: str = ""
    name: str = ""
    rule: str = ""
    sort: str = listing.DEFAULT_SORT
    after: str = ""
    limit: int = Field(100, ge=1, le=10_000)


@router.get("/jobs", response=Items[JobRow], tags=["jobs"])
def jobs(request: SignedInRequest, filters: Query[JobFilters]) -> HttpResponse:
    """Runs, latest first. Dates are in each cluster's zone, and `end` is exclusive."""
    text = filters.model_dump(exclude={"cluster", "start", "end", "after", "limit"})
    query = listing.JobQuery(chosen_clusters(request, filters.cluster), filters.period(), **text)
    page = listing.page_of_rows(
        listing.matching(request.user, query), query, filters.after, filters.limit
    )
    # Checking thousands of typed rows against their own type would take longer than finding them.
    return HttpResponse(orjson.dumps(Items(*page)), "application/json")


@router.get("/jobs/{cluster}/{job_id}", response=ReportRow, tags=["jobs"])
def job_report(request: SignedInRequest, cluster: str, job_id: str, run: str = "") -> ReportRow:
    """The report on a job's latest run, or on the one named by `run`."""
    return JobReport(
        request.user, chosen_run(request.user, cluster_named(request, cluster), job_id, run)
    ).row()
