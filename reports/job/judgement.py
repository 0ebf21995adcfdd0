"""When a figure is called low. Meters, verdicts and the "inefficient" filter all follow this.

Each test is here for one run and again for SQL. A property test holds the two together.
"""

from collections.abc import Iterable
from enum import StrEnum

from django.db.models import F, Q
from django.db.models.functions import Coalesce, Greatest

from jobs.figures.death import Death
from jobs.figures.kind import Kind
from jobs.models import Cluster, Job
from jobs.sources.records import State

# Long enough that samples taken every 30 s say something.
MIN_JUDGED_SECONDS = 300
# The least share that a meter shows as 101%.
_OVER_SHARE = 1.005
_USUAL_THREADS_PER_CORE = 2


class Flag(StrEnum):
    NONE = ""
    LOW = "low"
    OVER = "over"
    DOUBTFUL = "doubtful"


def flag_of(share: float | None, is_low: bool = False, doubt: str = "") -> Flag:
    if share is None:
        return Flag.NONE
    if doubt:
        return Flag.DOUBTFUL
    if is_low:
        return Flag.LOW
    if share >= _OVER_SHARE:
        return Flag.OVER
    return Flag.NONE


def is_below(share: float | None, threshold: float) -> bool:
    return share is not None and share < threshold


def ran_long_enough(job: Job) -> bool:
    return (job.elapsed_seconds or 0) > MIN_JUDGED_SECONDS


def has_gpu(job: Job) -> bool:
    return bool(job.gpus) or job.gpu_efficiency is not None


def has_spare_threads(job: Job) -> bool:
    """It asked for one core, and was given that core's hardware threads."""
    threads = max(job.threads_per_core or 0, _USUAL_THREADS_PER_CORE)
    return job.cores_requested == 1 and 1 < (job.cores or 0) <= threads


def cpu_is_low(job: Job) -> bool:
    if not ran_long_enough(job) or job.kind == Kind.CONTROLLER:
        return False
    if job.idle_nodes:
        return True
    # A GPU job's cores mostly wait for its GPUs.
    if has_gpu(job) or has_spare_threads(job):
        return False
    return is_below(job.cpu_efficiency, job.cluster.low_cpu_threshold)


def memory_is_low(job: Job) -> bool:
    if not _did_all_its_work(job):
        return False
    return is_below(job.memory_efficiency, job.cluster.low_memory_threshold)


def gpu_is_low(job: Job) -> bool:
    if not ran_long_enough(job):
        return False
    return bool(job.idle_gpus) or is_below(job.gpu_efficiency, job.cluster.low_gpu_threshold)


def time_is_low(job: Job) -> bool:
    if not _did_all_its_work(job):
        return False
    return is_below(job.time_efficiency, job.cluster.low_time_threshold)


def _did_all_its_work(job: Job) -> bool:
    """A run that was cut short may not have reached its peak."""
    was_whole = job.state == State.COMPLETED and job.cause_of_death != Death.MEMORY
    return was_whole and ran_long_enough(job) and job.kind != Kind.CONTROLLER


HAS_GPU = Q(gpus__gt=0) | Q(gpu_efficiency__isnull=False)
HAS_SPARE_THREADS = Q(
    cores_requested=1,
    cores__gt=1,
    cores__lte=Greatest(Coalesce(F("threads_per_core"), 0), _USUAL_THREADS_PER_CORE),
)


def is_inefficient(clusters: Iterable[Cluster]) -> Q:
    """Return the filter for the runs whose CPU, memory or GPU meter is marked low."""
    has_low_meter = Q(pk__in=[])
    for cluster in clusters:
        low_here = _cpu_is_low(cluster) | _memory_is_low(cluster) | _gpu_is_low(cluster)
        has_low_meter |= Q(cluster=cluster) & low_here
    return Q(elapsed_seconds__gt=MIN_JUDGED_SECONDS) & has_low_meter


def _cpu_is_low(cluster: Cluster) -> Q:
    is_judged = Q(cpu_doubt="", cpu_efficiency__isnull=False) & ~Q(kind=Kind.CONTROLLER)
    mostly_idle = Q(cpu_efficiency__lt=cluster.low_cpu_threshold) & ~HAS_GPU & ~HAS_SPARE_THREADS
    return is_judged & (Q(idle_nodes__gt=0) | mostly_idle)


def _memory_is_low(cluster: Cluster) -> Q:
    was_whole = Q(state=State.COMPLETED) & ~Q(cause_of_death=Death.MEMORY)
    is_judged = was_whole & Q(memory_doubt="") & ~Q(kind=Kind.CONTROLLER)
    return is_judged & Q(memory_efficiency__lt=cluster.low_memory_threshold)


def _gpu_is_low(cluster: Cluster) -> Q:
    return Q(idle_gpus__gt=0) | Q(gpu_efficiency__lt=cluster.low_gpu_threshold)
