"""Runs, and the report on one."""

from typing import Any

from django import forms
from django.http import HttpResponse
from ninja import Field, Query, Router
from pydantic import create_model

from reports.api.schemas import Items, Scope
from reports.display import export
from reports.display.http import SignedInRequest
from reports.display.parameters import chosen_clusters, cluster_named
from reports.job.filters import JobFilters, Selection
from reports.job.listing import page_of_rows
from reports.job.lookup import chosen_run
from reports.job.ordering import DEFAULT_SORT, Place, Sort
from reports.job.report import JobReport, ReportRow
from reports.job.rows import JobRow

router = Router()


class Paging(Scope):
    sort: str = DEFAULT_SORT
    after: str = ""
    limit: int = Field(100, ge=1, le=10_000)


def _parameter_for(field: forms.Field) -> Any:
    if isinstance(field, forms.BooleanField):
        return bool, Field(False, description=str(field.help_text))
    return str, Field("", description=str(field.help_text))


_PARAMETERS = {name: _parameter_for(field) for name, field in JobFilters.base_fields.items()}
FilterParameters: Any = create_model("FilterParameters", **_PARAMETERS)


@router.get("/jobs", response=Items[JobRow], tags=["jobs"])
def jobs(
    request: SignedInRequest, paging: Query[Paging], filters: Query[FilterParameters]
) -> HttpResponse:
    """Runs, latest first. Dates are in each cluster's zone, and `end` is exclusive."""
    clusters = chosen_clusters(request, paging.cluster)
    selection = Selection(request.user, clusters, paging.period(), filters.model_dump())
    after = Place.of_cursor(paging.after)
    page = page_of_rows(selection, Sort.parse(paging.sort), after, paging.limit)
    # Checking thousands of typed rows against their own type would take longer than finding them.
    return HttpResponse(export.to_json(Items(page.rows, page.next_cursor)), "application/json")


@router.get("/jobs/{cluster}/{job_id}", response=ReportRow, tags=["jobs"])
def job_report(request: SignedInRequest, cluster: str, job_id: str, run: str = "") -> ReportRow:
    """The report on a job's latest run, or on the one named by `run`."""
    job = chosen_run(request.user, cluster_named(request, cluster), job_id, run)
    return JobReport(request.user, job).row()
