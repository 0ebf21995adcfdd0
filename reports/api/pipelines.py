"""Pipeline runs, with their steps and their config."""

from ninja import Query, Router

from reports.api.schemas import Items, Scope
from reports.display.http import SignedInRequest
from reports.display.parameters import chosen_clusters
from reports.pipelines.rows import PipelineRow, pipeline_rows

router = Router()


@router.get("/pipelines", response=Items[PipelineRow], tags=["advice"])
def pipeline_list(
    request: SignedInRequest, scope: Query[Scope], user: str = ""
) -> Items[PipelineRow]:
    """Runs of Nextflow, Snakemake and Cromwell, the latest first."""
    clusters = chosen_clusters(request, scope.cluster)
    return Items(pipeline_rows(request.user, clusters, scope.period(), user))
