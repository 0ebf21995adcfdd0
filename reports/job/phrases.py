"""What the page, the list and the text report all say of a run, in the same words."""

from jobs.figures.pipeline_task import step_of
from jobs.models import Job
from reports.display.formatting import counted, from_micro, size
from reports.display.links import url_of_pipeline

# Less than this would be shown as "<0.01".
_LEAST_UNUSED_MICRO_SU = 5000


def title_of(job: Job) -> str:
    """A Snakemake task is named by a UUID, so its step says more than its name."""
    step = step_of(job.workload)
    if step and step not in job.name:
        return step
    return job.name or "Unnamed job"


def pipeline_url_of(job: Job) -> str:
    if not job.pipeline_run:
        return ""
    return url_of_pipeline(job.cluster, job.user, job.pipeline_run)


def allocation_of(job: Job) -> str:
    """Such as "2 nodes, 64 cores, 256 GiB"."""
    parts = []
    if job.nodes:
        parts.append(counted(job.nodes, "node"))
    if job.cores:
        parts.append(counted(job.cores, "core"))
    if job.gpus:
        parts.append(counted(job.gpus, "GPU"))
    if job.memory_limit_bytes:
        parts.append(size(job.memory_limit_bytes))
    return ", ".join(parts)


def unused_service_units(job: Job) -> float | None:
    """Return the unused charge, if it is known and worth a mention."""
    if (job.unused_micro_su or 0) < _LEAST_UNUSED_MICRO_SU:
        return None
    return from_micro(job.unused_micro_su)
