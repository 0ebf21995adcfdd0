"""The JSON API. It gives the same rows as the commands, through the same gate as the pages."""

from dataclasses import dataclass
from datetime import datetime
from typing import Generic, Literal, TypeVar

import orjson
from django.http import Http404, HttpResponse
from ninja import Field, Query, Router, Schema

from reports.cost.estimate import Estimate, Estimator
from reports.cost.requests import typed_request
from reports.cost.scripts import read_script
from reports.display.http import Request, chosen_clusters, cluster_named
from reports.errors import BadRequestError
from reports.job import listing
from reports.job.report import JobReport, ReportRow
from reports.job.rows import JobRow
from reports.periods import Period
from reports.usage import capacity, outcomes, sreport
from reports.views.jobs import chosen_run
from reports.waiting import queues
from reports.waiting.priority import PriorityRow, Waiting, entries_named

router = Router()
_Row = TypeVar("_Row")


@dataclass
class Items(Generic[_Row]):
    items: list[_Row]
    # Pass it as `after` for the next page. Only the job list has more than one.
    next: str | None = None


class Scope(Schema):
    cluster: str = ""
    start: datetime | None = None
    end: datetime | None = None

    def period(self) -> Period:
        return Period(self.start, self.end)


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


class CostRequest(Schema):
    cluster: str = ""
    queue: str = ""
    ncpus: int = 1
    mem: str = ""
    time: str = ""
    gpus: int = 0
    qos: str = ""


class Script(Schema):
    cluster: str = ""
    script: str


@router.get("/jobs", response=Items[JobRow], tags=["jobs"])
def jobs(request: Request, filters: Query[JobFilters]) -> HttpResponse:
    """Runs, latest first. Dates are in each cluster's zone, and `end` is exclusive."""
    text = filters.model_dump(exclude={"cluster", "start", "end", "after", "limit"})
    query = listing.JobQuery(chosen_clusters(request, filters.cluster), filters.period(), **text)
    page = listing.page_of_rows(listing.matching(request.user, query), query, filters.after, filters.limit)
    # Checking thousands of typed rows against their own type would take longer than finding them.
    return HttpResponse(orjson.dumps(Items(*page)), "application/json")


@router.get("/jobs/{cluster}/{job_id}", response=ReportRow, tags=["jobs"])
def job_report(request: Request, cluster: str, job_id: str, run: str = "") -> ReportRow:
    """The report on a job's latest run, or on the one named by `run`."""
    return JobReport(request.user, chosen_run(request, cluster_named(request, cluster), job_id, run)).row()


@router.get("/jobs/{cluster}/{job_id}/priority", response=Items[PriorityRow], tags=["queue"])
def priority(request: Request, cluster: str, job_id: str) -> Items[PriorityRow]:
    """Why a job waits, for each queue and QOS that it asked for."""
    entries = entries_named(request.user, [cluster_named(request, cluster)], job_id)
    if not entries:
        raise Http404
    return Items([Waiting(entry).row() for entry in entries])


@router.get("/queues", response=Items[queues.QueueRow], tags=["queue"])
def queue_list(request: Request, cluster: str = "") -> Items[queues.QueueRow]:
    """How busy each queue is, and how long jobs waited lately."""
    return Items([row for each in chosen_clusters(request, cluster) for row in queues.queue_rows(each)])


@router.get("/usage/utilization", response=Items[capacity.UtilizationRow], tags=["usage"])
def utilization(request: Request, scope: Query[Scope], tres: str = "cpu") -> Items[capacity.UtilizationRow]:
    """What became of the cluster's time, in resource-seconds."""
    names, clusters = sreport.parse_tres(tres), chosen_clusters(request, scope.cluster)
    return Items([row for each in clusters for row in capacity.utilization(each, scope.period(), names)])


@router.get("/usage/{report}", response=Items[sreport.UsageRow], tags=["usage"])
def usage(
    request: Request,
    report: Literal["account-by-user", "user-by-account", "wckey-by-user", "user-by-wckey"],
    scope: Query[Scope],
    tres: str = "cpu",
) -> Items[sreport.UsageRow]:
    """Use by sreport's rules. `tres` lists any of cpu, gres/gpu, mem, node and billing."""
    names, clusters = sreport.parse_tres(tres), chosen_clusters(request, scope.cluster)
    return Items(
        [row for each in clusters for row in sreport.usage_rows(request.user, each, report, scope.period(), names)]
    )


@router.get("/outcomes", response=Items[outcomes.OutcomeRow], tags=["usage"])
def outcome_list(
    request: Request, scope: Query[Scope], by: Literal["priority", "qos", "queue"] | None = None
) -> Items[outcomes.OutcomeRow]:
    """CPU time by how runs ended."""
    clusters = chosen_clusters(request, scope.cluster)
    return Items(
        [
            row
            for each in clusters
            for row in outcomes.outcome_rows(each, scope.period(), by or outcomes.default_grouping(each))
        ]
    )


def _estimator(request: Request, name: str) -> Estimator:
    clusters = chosen_clusters(request, name)
    if len(clusters) != 1:
        raise BadRequestError("cluster", f"name one of: {', '.join(map(str, clusters))}")
    return Estimator(clusters[0])


@router.get("/cost", response=Estimate, tags=["cost"])
def cost(request: Request, asked: Query[CostRequest]) -> Estimate:
    """The price of a request. `time` is H:MM:SS, and `mem` needs a unit."""
    return _estimator(request, asked.cluster).estimate(
        typed_request(asked.queue, asked.ncpus, asked.mem, asked.time, asked.gpus, asked.qos)
    )


@router.post("/cost", response=Estimate, tags=["cost"])
def cost_of_script(request: Request, body: Script) -> Estimate:
    """The price of a job script, which is read and never run."""
    estimator = _estimator(request, body.cluster)
    return estimator.estimate(read_script(body.script, estimator.cluster))
