"""The values of the placeholders in notes about GPUs."""

from jobs.figures.gpu_findings import GpuFinding
from jobs.models import Job
from jobs.sources.summary import OPENED_GPU_MEMORY_SHARE
from reports.advice.workloads import Workload
from reports.display.formatting import number, size
from reports.display.templatetags import when
from reports.job.parts import GpuUseRow, gpu_rows, some_of

# A model with less than this much more memory would probably fill up too.
_LARGER_FACTOR = 1.2

_Values = dict[str, str | None]


def gpu_values(job: Job, workload: Workload) -> _Values:
    if not job.has_gpu:
        return {}
    gpus = gpu_rows(job)
    values = _idle_gpus(job, gpus) | _advised(job, workload)
    if job.stalled_seconds is not None and job.start:
        stalled_at = job.start + (job.elapsed_seconds or 0) - job.stalled_seconds
        values["stalled_at"] = when(stalled_at, job.cluster)
    if job.gpu_finding == GpuFinding.MEMORY_FULL:
        values["larger_gpu"] = _larger_gpu(job, gpus)
    return values


def _idle_gpus(job: Job, gpus: list[GpuUseRow]) -> _Values:
    idle = [gpu for gpu in gpus if gpu.idle]
    values: _Values = {
        "idle_gpu_names": some_of([gpu.label for gpu in idle]),
        "idle_gpus_of_all": _gpus_of_all(job.idle_gpus or 0, total=max(job.gpus or 0, len(gpus))),
    }
    held_bytes = sum(gpu.memory_used_bytes or 0 for gpu in idle)
    if held_bytes > OPENED_GPU_MEMORY_SHARE * sum(gpu.memory_total_bytes or 0 for gpu in idle):
        values["idle_gpu_memory"] = size(held_bytes)
    elif job.idle_gpus == job.gpus:
        values["instead_of_idle_gpus"] = "use a queue without GPUs"
    else:
        values["instead_of_idle_gpus"] = "ask for fewer"
    return values


def _gpus_of_all(idle: int, total: int) -> str:
    if idle < total:
        return f"{idle} of its {total} GPUs"
    if total == 1:
        return "its GPU"
    if total == 2:
        return "both of its GPUs"
    return f"all {total} of its GPUs"


def _advised(job: Job, workload: Workload) -> _Values:
    advice = workload.advice
    values: _Values = {}
    if advice and advice.cores and advice.cores > (job.cores or 0):
        values["more_cores"] = number(advice.cores)
    if advice and advice.gpu_type:
        values["smaller_gpu"] = f"--gres=gpu:{advice.gpu_type}:1"
    elif job.gpus == 1 and job.gpu_memory_used_bytes and job.gpu_memory_efficiency:
        models = job.cluster.gpu_models.in_use_at(job.until).smaller(
            than_bytes=job.gpu_memory_used_bytes / job.gpu_memory_efficiency,
            holding_bytes=job.gpu_memory_used_bytes,
        )
        if model := models.order_by("memory_bytes").first():
            values["smaller_gpu"] = f"--partition={model.queue} --gres=gpu:{model.name}:1"
    return values


def _larger_gpu(job: Job, gpus: list[GpuUseRow]) -> str | None:
    own_bytes = max(gpu.memory_total_bytes or 0 for gpu in gpus)
    models = job.cluster.gpu_models.in_use_at(job.until)
    larger = models.filter(memory_bytes__gte=_LARGER_FACTOR * own_bytes).order_by("memory_bytes")
    model = larger.first()
    if model is None:
        return None
    return f"{model.name} in the {model.queue} queue, which has {size(model.memory_bytes)}"
