"""A run's meters: each a figure with its source, or the reason that there is none."""

from dataclasses import dataclass

from jobs.figures.efficiency import FigureSource
from jobs.models import Job, PrometheusStatus
from jobs.sources.records import Doubt, MemoryBasis, Scheduler, State
from reports.advice.sizing import ran_out_of_memory
from reports.display.formatting import counted, duration, number, percent, size
from reports.job import traits

_SOURCES: dict[str, str] = {
    FigureSource.PROMETHEUS: "Prometheus",
    FigureSource.JOBSTATS: "Jobstats",
    FigureSource.ACCOUNTING: "accounting",
}
_DOUBTS: dict[str, str] = {
    Doubt.ONE_NODE: "Probably too low: accounting saw only one node, as when MPI is started outside the scheduler.",
    Doubt.KILLED_STEP: "Probably too low: a step was killed before its CPU time was counted.",
    Doubt.PARALLEL_STEPS: "Probably too low: steps ran side by side, and this is only the largest.",
    Doubt.UNKNOWN_TASKS: "Probably too low: this is one task's peak, and the record does not say how many there were.",
    Doubt.MISSING_NODES: "Only some of its nodes were measured. The others may have been idle.",
}
_FIRST_SLURM_COUNTING_PAGE_CACHE = "23.11"


@dataclass(frozen=True)
class Meter:
    label: str
    value: float | None
    # "low", "over" or "doubtful"; it is shown as a word, beside the colour.
    flag: str = ""
    # What the figure means in this run's own numbers, or why there is none.
    caption: str = ""
    source: str = ""
    remark: str = ""

    @property
    def width_percent(self) -> int:
        return round(min(self.value or 0, 1) * 100)


def _flag(value: float | None, doubt: str, threshold: float | None) -> str:
    if value is None:
        return ""
    if doubt:
        return "doubtful"
    return (
        "over" if value >= 1.005 else "low" if threshold is not None and value < threshold else ""
    )


def brief_meters(job: Job) -> dict[str, Meter]:
    """Figures and flags alone, for lists. A run too short to judge, or whose waiting is its job, is never low."""
    cluster = job.cluster
    is_judged = (job.elapsed_seconds or 0) > traits.MIN_JUDGED_SECONDS and not traits.is_controller(
        job
    )
    cpu_is_judged = is_judged and not job.gpus and not traits.has_spare_threads(job)
    time_is_judged = is_judged and job.state == State.COMPLETED
    figures = {
        "cpu": (
            "CPU",
            job.cpu_efficiency,
            job.cpu_doubt,
            cluster.low_cpu_threshold if cpu_is_judged else None,
        ),
        "memory": (
            "Memory",
            job.memory_efficiency,
            job.memory_doubt,
            cluster.low_memory_threshold if is_judged else None,
        ),
        "gpu": ("GPU", job.gpu_efficiency, "", cluster.low_gpu_threshold if is_judged else None),
        "gpu_memory": ("GPU memory", job.gpu_memory_efficiency, "", None),
        "time": (
            "Time",
            job.time_efficiency,
            "",
            cluster.low_time_threshold if time_is_judged else None,
        ),
    }
    return {
        key: Meter(label, value, _flag(value, doubt, low))
        for key, (label, value, doubt, low) in figures.items()
    }


def meters(job: Job) -> list[Meter]:
    brief = brief_meters(job)

    def full(key: str, caption: str, source: str, remark: str = "", why_not: str = "") -> Meter:
        meter = brief[key]
        if meter.value is None:
            return Meter(
                meter.label, None, caption=why_not or _why_not_measured(job, key), remark=remark
            )
        return Meter(
            meter.label, meter.value, meter.flag, caption, _SOURCES.get(source, ""), remark
        )

    cpu_remark = _DOUBTS.get(job.cpu_doubt, "")
    if brief["cpu"].flag == "over":
        cpu_remark = "It used more cores than it was given, which slows its neighbours."
    elif traits.has_spare_threads(job):
        cpu_remark = f"It asked for one core and got its {job.cores} threads, so {percent(1 / (job.cores or 1))} is full use."
    no_limit = (
        f"It peaked at {size(job.memory_used_bytes)}, but its limit is not recorded."
        if job.memory_used_bytes
        else ""
    )
    found = [
        full(
            "cpu",
            f"{number(job.busy_cores)} of {counted(job.cores, 'core')} busy",
            job.cpu_source,
            cpu_remark,
        ),
        full(
            "memory",
            f"{size(job.memory_used_bytes)} of {size(job.memory_limit_bytes)} at peak",
            job.memory_source,
            _memory_remark(job),
            no_limit,
        ),
    ]
    if job.gpus or job.gpu_efficiency is not None:
        busiest = job.accounted_gpu_peak_percent if job.gpu_efficiency is None else None
        fullest = job.accounted_gpu_memory_bytes if job.gpu_memory_efficiency is None else None
        found += [
            full("gpu", f"average over {counted(job.gpus, 'GPU')}", job.gpu_source,
                 f"Slurm saw a peak of {busiest}%, added over tasks. That is not an average." * (busiest is not None)),
            full("gpu_memory", f"{size(job.gpu_memory_used_bytes)} at peak", job.gpu_memory_source,
                 f"Slurm saw a peak of {size(fullest)}, added over tasks." * (fullest is not None)),
        ]  # fmt: skip
    unlimited = (
        f"It ran {duration(job.elapsed_seconds)}; no limit is recorded."
        if job.start and job.elapsed_seconds
        else ""
    )
    caption = f"{duration(job.elapsed_seconds)} of {duration(job.time_limit_seconds)}"
    return [*found, full("time", caption, FigureSource.ACCOUNTING, why_not=unlimited)]


def _memory_remark(job: Job) -> str:
    if job.memory_doubt or job.memory_used_bytes is None:
        return _DOUBTS.get(job.memory_doubt, "")
    if ran_out_of_memory(job) and (job.memory_efficiency or 0) < 0.9:
        return "Memory is sampled, so the spike that stopped it was missed."
    if job.memory_source != FigureSource.ACCOUNTING:
        return ""
    if job.accounted_memory_basis == MemoryBasis.VIRTUAL:
        return "This is virtual memory, which can be well above what was really used."
    if job.accounted_memory_basis == MemoryBasis.LARGEST_TASK:
        return "This is the largest task times the number of tasks, so it may be high."
    config = job.cluster.slurm_config
    leaves_cache_out = (
        config.get("JobAcctGatherType", "cgroup").endswith("linux")
        or "no_file_cache" in config.get("JobAcctGatherParams", "")
        or config.get("SLURM_VERSION", _FIRST_SLURM_COUNTING_PAGE_CACHE)
        < _FIRST_SLURM_COUNTING_PAGE_CACHE
    )
    is_sound_and_full = job.state == State.COMPLETED and (job.memory_efficiency or 0) > 0.7
    may_be_cache = (
        job.cluster.scheduler == Scheduler.SLURM and not leaves_cache_out and is_sound_and_full
    )
    return (
        "This peak may include cached files (page cache), so the job may need less."
        if may_be_cache
        else ""
    )


def _why_not_measured(job: Job, key: str) -> str:
    if job.start is None:
        return "It never started."
    if job.prometheus_status and job.prometheus_status != PrometheusStatus.DONE:
        return str(PrometheusStatus(job.prometheus_status).label)
    if key.startswith("gpu"):
        if job.gpu_memory_efficiency is not None:
            return "The exporter gives no figure, as is usual for a GPU slice (MIG)."
        return "Accounting does not measure this; it takes a GPU exporter."
    if not job.has_ended:
        return "Accounting gives this once the job ends."
    if job.state in (State.NODE_FAIL, State.RESIZING):
        return "Accounting loses this when a node fails or a job is resized."
    if (job.elapsed_seconds or 0) < 60:
        return "It ended before it could be sampled."
    return "The accounting record does not have it."
