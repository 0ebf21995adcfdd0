"""The estimator's address, filled in with the request that a run is advised to make next."""

from jobs.models import Job
from jobs.sources.parsing.values import GIB, MIB
from jobs.sources.queue_names import submitted_queue
from reports.advice.workloads import Workload
from reports.display.links import url_with

_UNKNOWN_LIMIT_SECONDS = 3600


def estimator_url(job: Job, workload: Workload) -> str:
    # A job that never started may name several queues.
    queue = submitted_queue(job.queue.split(",")[0])
    nodes = job.nodes or 1
    cores = job.cores or job.cores_requested or 1
    gpus = job.gpus or 0
    node_memory_bytes = job.node_memory_limit_bytes or 0
    seconds = job.time_limit_seconds or _UNKNOWN_LIMIT_SECONDS

    advice = workload.advice
    if advice:
        queue = advice.queue or queue
        nodes = advice.nodes or nodes
        cores = advice.cores or cores
        gpus = advice.gpus or gpus
        node_memory_bytes = advice.memory_bytes or node_memory_bytes
        seconds = advice.seconds or seconds

    hours, minutes = divmod(max(seconds // 60, 1), 60)
    return url_with(
        "cost",
        cluster=job.cluster.name,
        queue=queue,
        nodes=nodes,
        ncpus=cores,
        mem=_as_typed(node_memory_bytes * nodes),
        time=f"{hours}:{minutes:02}",
        gpus=gpus,
        qos=job.qos,
        account=job.account,
    )


def _as_typed(memory_bytes: int) -> str:
    if not memory_bytes:
        return ""
    if memory_bytes % GIB:
        return f"{memory_bytes // MIB}MB"
    return f"{memory_bytes // GIB}GB"
