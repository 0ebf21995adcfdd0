"""The request that a run is advised to make next, and the estimator's address for it."""

from jobs.models import Job
from jobs.units import GIB, MIB
from reports.advice.engine.history import Request
from reports.advice.evidence import request_of
from reports.advice.workloads import Workload
from reports.display.links import url_with

_UNKNOWN_LIMIT_SECONDS = 3600


def advised_request(job: Job, workload: Workload) -> Request:
    """Return what the workload's advice comes to or, with no advice, the run's own request."""
    if workload.advice and workload.request:
        return workload.advice.applied_to(workload.request)
    return request_of(job)


def estimator_url(job: Job, workload: Workload) -> str:
    request = advised_request(job, workload)
    minutes_in_all = max((request.seconds or _UNKNOWN_LIMIT_SECONDS) // 60, 1)
    hours, minutes = divmod(minutes_in_all, 60)
    return url_with(
        "cost",
        cluster=job.cluster.name,
        # A job that never started may name several queues.
        queue=request.queue.split(",")[0],
        nodes=request.nodes,
        ncpus=request.cores or job.cores_requested or 1,
        mem=_as_typed(request.memory_bytes or 0),
        time=f"{hours}:{minutes:02}",
        gpus=request.gpus,
        qos=request.qos,
        account=job.account,
    )


def _as_typed(memory_bytes: int) -> str:
    if not memory_bytes:
        return ""
    if memory_bytes % GIB:
        return f"{memory_bytes // MIB}MB"
    return f"{memory_bytes // GIB}GB"
