"""The price of a request."""

from ninja import Query, Router, Schema

from reports.cost.estimate import Estimate, Estimator
from reports.cost.requests import typed_request
from reports.cost.scripts.reading import read_script
from reports.display.http import SignedInRequest
from reports.display.parameters import chosen_clusters
from reports.errors import BadRequestError

router = Router()


class CostRequest(Schema):
    cluster: str = ""
    queue: str = ""
    ncpus: int = 1
    mem: str = ""
    time: str = ""
    gpus: int = 0
    qos: str = ""
    nodes: int | None = None


class Script(Schema):
    cluster: str = ""
    script: str
    queue: str = ""
    qos: str = ""


def estimator_for(request: SignedInRequest, cluster_name: str) -> Estimator:
    clusters = chosen_clusters(request, cluster_name)
    if len(clusters) != 1:
        raise BadRequestError("cluster", f"name one of: {', '.join(map(str, clusters))}")
    return Estimator(clusters[0], request.user)


@router.get("/cost", response=Estimate, tags=["cost"])
def cost(request: SignedInRequest, job_request: Query[CostRequest]) -> Estimate:
    """The price of a request. `time` is H:MM:SS, and `mem` needs a unit."""
    estimator = estimator_for(request, job_request.cluster)
    return estimator.estimate(typed_request(**job_request.dict(exclude={"cluster"})))


@router.post("/cost", response=Estimate, tags=["cost"])
def cost_of_script(request: SignedInRequest, body: Script) -> Estimate:
    """The price of a job script, which is never run. `queue` and `qos` win over the script's."""
    estimator = estimator_for(request, body.cluster)
    job_request = read_script(body.script, estimator.cluster, queue=body.queue, qos=body.qos)
    return estimator.estimate(job_request)
