"""The price of a request."""

from ninja import Query, Router, Schema

from reports.cost.estimate import Estimate, Estimator
from reports.cost.requests import typed_request
from reports.cost.scripts import read_script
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


class Script(Schema):
    cluster: str = ""
    script: str


def _estimator(request: SignedInRequest, name: str) -> Estimator:
    clusters = chosen_clusters(request, name)
    if len(clusters) != 1:
        raise BadRequestError("cluster", f"name one of: {', '.join(map(str, clusters))}")
    return Estimator(clusters[0])


@router.get("/cost", response=Estimate, tags=["cost"])
def cost(request: SignedInRequest, asked: Query[CostRequest]) -> Estimate:
    """The price of a request. `time` is H:MM:SS, and `mem` needs a unit."""
    return _estimator(request, asked.cluster).estimate(
        typed_request(asked.queue, asked.ncpus, asked.mem, asked.time, asked.gpus, asked.qos)
    )


@router.post("/cost", response=Estimate, tags=["cost"])
def cost_of_script(request: SignedInRequest, body: Script) -> Estimate:
    """The price of a job script, which is read and never run."""
    estimator = _estimator(request, body.cluster)
    return estimator.estimate(read_script(body.script, estimator.cluster))
