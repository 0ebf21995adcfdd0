"""A run's meters: each is a figure with its source, or the reason that there is none."""

from dataclasses import dataclass, replace

from jobs.figures.death import Death
from jobs.figures.efficiency import FigureSource
from jobs.figures.gpu_findings import GpuFinding
from jobs.models import Cluster, Job, PrometheusStatus
from jobs.sources.records import Doubt, MemoryBasis, Scheduler, State
from reports.advice.engine.needs import FILLED_SHARE
from reports.display.formatting import counted, duration, number, percent, size
from reports.notes import judgement
from reports.notes.judgement import Flag, flag_of

_SOURCES: dict[str, str] = {
    FigureSource.PROMETHEUS: "Prometheus",
    FigureSource.JOBSTATS: "Jobstats",
    FigureSource.ACCOUNTING: "accounting",
}
_DOUBTS: dict[str, str] = {
    Doubt.ONE_NODE: (
        "Probably too low: accounting saw only one node, "
        "as when MPI is started outside the scheduler."
    ),
    Doubt.KILLED_STEP: "Probably too low: a step was killed before its CPU time was counted.",
    Doubt.PARALLEL_STEPS: "Probably too low: steps ran side by side, and this is only the largest.",
    Doubt.UNKNOWN_TASKS: (
        "Probably too low: this is one task's peak, "
        "and the record does not say how many there were."
    ),
    Doubt.MISSING_NODES: "Only some of its nodes were measured. The others may have been idle.",
}
_FIRST_SLURM_COUNTING_PAGE_CACHE = "23.11"
_FULL_SHARE = 0.7
_NEARLY_FULL_SHARE = 0.9


@dataclass(frozen=True)
class Meter:
    label: str
    value: float | None
    flag: Flag = Flag.NONE
    # What the figure means in this run's own numbers, or why there is none.
    caption: str = ""
    source: str = ""
    remark: str = ""
    # Where there is no value, this may still bound it.
    at_most: float | None = None


@dataclass(frozen=True)
class BriefMeters:
    """Figures and flags alone, as a row of a table shows them."""

    cpu: Meter
    memory: Meter
    gpu: Meter
    time: Meter


def brief_meters(job: Job) -> BriefMeters:
    cpu_flag = flag_of(job.cpu_efficiency, judgement.cpu_is_low(job), job.cpu_doubt)
    memory_flag = flag_of(job.memory_efficiency, judgement.memory_is_low(job), job.memory_doubt)
    gpu_flag = flag_of(job.gpu_efficiency, judgement.gpu_is_low(job))
    time_flag = flag_of(job.time_efficiency, judgement.time_is_low(job))
    return BriefMeters(
        cpu=Meter("CPU", job.cpu_efficiency, cpu_flag),
        memory=Meter("Memory", job.memory_efficiency, memory_flag),
        gpu=Meter("GPU", job.gpu_efficiency, gpu_flag),
        time=Meter("Time", job.time_efficiency, time_flag),
    )


def meters(job: Job) -> list[Meter]:
    brief = brief_meters(job)
    found = [_cpu(job, brief.cpu), _memory(job, brief.memory)]
    if job.has_gpu:
        found = [_gpu(job, brief.gpu), _gpu_memory(job), *found]
    return [*found, _time(job, brief.time)]


def fallback_remark(job: Job) -> str:
    """Say so where Prometheus should have given the figures, and they come from elsewhere."""
    why_not = _why_not_from_prometheus(job)
    if why_not and job.cpu_source not in ("", FigureSource.PROMETHEUS):
        return f"{why_not} These figures are from the next best source."
    return ""


def _cpu(job: Job, meter: Meter) -> Meter:
    if meter.value is None:
        return replace(meter, caption=_why_not_measured(job))
    return replace(
        meter,
        caption=f"{number(job.busy_cores)} of {counted(job.cores, 'core')} busy",
        source=_SOURCES[job.cpu_source],
        remark=_cpu_remark(job, meter.flag),
    )


def _cpu_remark(job: Job, flag: Flag) -> str:
    if flag == Flag.OVER:
        return "It used more cores than it was given, which slows its neighbours."
    if job.cores and job.cores_requested and judgement.has_spare_threads(job):
        requested = counted(job.cores_requested, "core")
        full_use = percent(job.cores_requested / job.cores)
        return f"It asked for {requested} and got {job.cores} threads, so {full_use} is full use."
    return _DOUBTS.get(job.cpu_doubt, "")


def _memory(job: Job, meter: Meter) -> Meter:
    if job.memory_used_bytes is None:
        return replace(meter, caption=_why_not_measured(job))
    peak = size(job.memory_used_bytes)
    meter = replace(meter, remark=_memory_remark(job))
    if meter.value is None:
        return replace(meter, caption=f"It peaked at {peak}, but its limit is not recorded.")
    return replace(
        meter,
        caption=f"{peak} of {size(job.memory_limit_bytes)} at peak",
        source=_SOURCES[job.memory_source],
    )


def _memory_remark(job: Job) -> str:
    share = job.memory_efficiency or 0
    if job.memory_doubt:
        return _DOUBTS.get(job.memory_doubt, "")
    if job.cause_of_death == Death.MEMORY and share < _NEARLY_FULL_SHARE:
        return "Memory is sampled, so the spike that stopped it was missed."
    if job.memory_source != FigureSource.ACCOUNTING:
        return ""
    if job.accounted_memory_basis == MemoryBasis.VIRTUAL:
        return "This is virtual memory, which can be well above what was really used."
    if job.accounted_memory_basis == MemoryBasis.LARGEST_TASK:
        return "This is the largest task times the number of tasks, so it may be high."
    was_sound = job.state == State.COMPLETED and not job.cause_of_death
    if was_sound and share > _FULL_SHARE and _may_count_page_cache(job.cluster):
        return "This peak may include cached files (page cache), so the job may need less."
    return ""


def has_peak_at_its_limit(job: Job) -> bool:
    """Tell whether page cache may be all that the memory meter shows."""
    is_filled = FILLED_SHARE <= (job.memory_efficiency or 0) <= 1
    is_accounted = job.memory_source == FigureSource.ACCOUNTING
    return is_filled and is_accounted and _may_count_page_cache(job.cluster)


def _may_count_page_cache(cluster: Cluster) -> bool:
    """Where Slurm's settings are not known, it may."""
    if cluster.scheduler != Scheduler.SLURM:
        return False
    config = cluster.slurm_config
    if config.get("JobAcctGatherType", "").endswith("linux"):
        return False
    if "no_file_cache" in config.get("JobAcctGatherParams", ""):
        return False
    version: str = config.get("SLURM_VERSION", _FIRST_SLURM_COUNTING_PAGE_CACHE)
    return version >= _FIRST_SLURM_COUNTING_PAGE_CACHE


def _gpu(job: Job, meter: Meter) -> Meter:
    if meter.value is not None:
        caption = f"average over {counted(job.gpus, 'GPU')}"
        if job.gpu_finding == GpuFinding.HUNG:
            meter = replace(
                meter, flag=Flag.DOUBTFUL, remark="A GPU that waits also reads as busy."
            )
        return replace(meter, caption=caption, source=_SOURCES[job.gpu_source])
    if job.gpu_efficiency_at_most is None:
        return replace(meter, caption=_why_gpu_not_measured(job))
    peak = f"{job.accounted_gpu_peak_percent}%"
    return replace(
        meter,
        at_most=job.gpu_efficiency_at_most,
        flag=flag_of(job.gpu_efficiency_at_most, judgement.gpu_is_low(job)),
        caption=f"Slurm saw a peak of {peak}, added over tasks, on {counted(job.gpus, 'GPU')}.",
        source=_SOURCES[FigureSource.ACCOUNTING],
    )


def _gpu_memory(job: Job) -> Meter:
    meter = Meter("GPU memory", job.gpu_memory_efficiency, flag_of(job.gpu_memory_efficiency))
    if meter.value is not None:
        caption = f"{size(job.gpu_memory_used_bytes)} at peak"
        return replace(meter, caption=caption, source=_SOURCES[job.gpu_memory_source])
    meter = replace(meter, caption=_why_gpu_not_measured(job))
    if not job.accounted_gpu_memory_bytes:
        return meter
    peak = size(job.accounted_gpu_memory_bytes)
    return replace(meter, remark=f"Slurm saw a peak of {peak}, added over tasks.")


def _time(job: Job, meter: Meter) -> Meter:
    elapsed = duration(job.elapsed_seconds)
    if meter.value is not None:
        caption = f"{elapsed} of {duration(job.time_limit_seconds)}"
        return replace(meter, caption=caption, source=_SOURCES[FigureSource.ACCOUNTING])
    if job.start and job.elapsed_seconds:
        return replace(meter, caption=f"It ran {elapsed}; no limit is recorded.")
    return replace(meter, caption=_why_not_measured(job))


def _why_not_from_prometheus(job: Job) -> str:
    if job.prometheus_status in ("", PrometheusStatus.DONE):
        return ""
    return str(PrometheusStatus(job.prometheus_status).label)


def _why_not_measured(job: Job) -> str:
    if job.start is None:
        return "It never started."
    return _why_not_from_prometheus(job) or _why_not_from_accounting(job)


def _why_not_from_accounting(job: Job) -> str:
    if not job.has_ended:
        return "Accounting gives this once the job ends."
    if job.state in (State.NODE_FAIL, State.RESIZING):
        return "Accounting loses this when a node fails or a job is resized."
    if not judgement.ran_long_enough(job):
        return "It ended before it could be sampled."
    return "The accounting record does not have it."


def _why_gpu_not_measured(job: Job) -> str:
    if job.start is None or _why_not_from_prometheus(job):
        return _why_not_measured(job)
    if job.gpu_memory_efficiency is not None:
        return "The exporter gives no figure, as is usual for a GPU slice (MIG)."
    return "Accounting does not measure this; it takes a GPU exporter."
