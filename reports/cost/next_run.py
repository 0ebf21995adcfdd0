"""The link from a job's report to the cost page, filled in for its next run."""

import math

from jobs.models import Job
from jobs.sources.parsing.values import GIB, MIB
from jobs.sources.queue_names import submitted_queue
from reports.cost.requests import ASSUMED_SECONDS
from reports.display.links import url_with


def next_run_url(
    job: Job,
    *,
    queue: str | None = None,
    nodes: int | None = None,
    cores: int | None = None,
    gpus: int | None = None,
    memory_bytes: int | None = None,
    seconds: int | None = None,
) -> str:
    """The keywords are those of advice: None is "as it was", and memory is for each node."""
    nodes = nodes or job.nodes or 1
    node_memory_bytes = memory_bytes or job.node_memory_limit_bytes or 0
    minutes = math.ceil((seconds or job.time_limit_seconds or ASSUMED_SECONDS) / 60)
    return url_with(
        "cost",
        cluster=job.cluster.name,
        queue=queue or submitted_queue(job.queue.partition(",")[0]),
        nodes=nodes,
        ncpus=cores or job.cores or job.cores_requested or 1,
        mem=_typed_size(nodes * node_memory_bytes),
        time=f"{minutes // 60}:{minutes % 60:02}",
        gpus=(job.gpus or 0) if gpus is None else gpus,
        qos=job.qos,
        account=job.account,
    )


def _typed_size(size_bytes: int) -> str:
    if size_bytes % GIB:
        return f"{math.ceil(size_bytes / MIB)}MB"
    return f"{size_bytes // GIB}GB"
