"""When a figure is called low. Meters, verdicts and the "inefficient" filter all follow this.

Each test is here for one run and again for SQL. A property test holds the two together.
"""

from enum import StrEnum

from django.db.models import F, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce, Greatest
from django.db.models.lookups import GreaterThanOrEqual

from jobs.figures import efficiency
from jobs.figures.death import Death
from jobs.figures.gpu_findings import GpuFinding
from jobs.figures.kind import Kind
from jobs.models import Cluster, Job
from jobs.sources.records import State
from reports.advice.engine.history import MIN_MEASURED_SECONDS

# The least share that a meter shows as 101%.
_OVER_SHARE = 1.005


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
    """A run is judged if it is long enough for advice to rest on it."""
    return (job.elapsed_seconds or 0) >= MIN_MEASURED_SECONDS


def has_spare_threads(job: Job) -> bool:
    return efficiency.has_spare_threads(
        job.cores_requested, job.cores, job.threads_per_core, job.cpu_efficiency
    )


def cpu_is_low(job: Job) -> bool:
    if not ran_long_enough(job) or job.kind == Kind.CONTROLLER:
        return False
    if job.idle_nodes:
        return True
    # A GPU job's cores mostly wait for its GPUs.
    if job.has_gpu or has_spare_threads(job):
        return False
    return is_below(job.cpu_efficiency, job.cluster.low_cpu_threshold)


def memory_is_low(job: Job) -> bool:
    if not _did_all_its_work(job):
        return False
    return is_below(job.memory_efficiency, job.cluster.low_memory_threshold)


def gpu_is_low(job: Job) -> bool:
    if not ran_long_enough(job):
        return False
    if job.gpu_finding == GpuFinding.SERVING:
        return False
    threshold = job.cluster.low_gpu_threshold
    shares = (job.gpu_efficiency, job.gpu_efficiency_at_most)
    return bool(job.idle_gpus) or any(is_below(share, threshold) for share in shares)


def time_is_low(job: Job) -> bool:
    if not _did_all_its_work(job):
        return False
    return is_below(job.time_efficiency, job.cluster.low_time_threshold)


def _did_all_its_work(job: Job) -> bool:
    """A run that was cut short may not have reached its peak."""
    was_whole = job.state == State.COMPLETED and job.cause_of_death != Death.MEMORY
    return was_whole and ran_long_enough(job) and job.kind != Kind.CONTROLLER


HAS_GPU = Q(has_gpu=True)
_THREADS_PER_CORE = Greatest(Coalesce("threads_per_core", 0), efficiency.USUAL_THREADS_PER_CORE)
_CORES_REQUESTED = Coalesce("cores_requested", 0)
_BUSY_CORES = Coalesce("cpu_efficiency", 0.0) * F("cores")
_KEPT_ITS_CORES_BUSY = Q(GreaterThanOrEqual(_BUSY_CORES, efficiency.BUSY_SHARE * _CORES_REQUESTED))
HAS_SPARE_THREADS = Q(
    Q(cores_requested=1) | _KEPT_ITS_CORES_BUSY,
    cores__gt=_CORES_REQUESTED,
    cores__lte=_CORES_REQUESTED * _THREADS_PER_CORE,
)
_RAN_LONG_ENOUGH = Q(elapsed_seconds__gte=MIN_MEASURED_SECONDS)
_IS_JUDGED = _RAN_LONG_ENOUGH & ~Q(kind=Kind.CONTROLLER)
_DID_ALL_ITS_WORK = _IS_JUDGED & Q(state=State.COMPLETED) & ~Q(cause_of_death=Death.MEMORY)


def _below_threshold(meter: str, figure: str = "efficiency") -> Q:
    # A join with the clusters could lead the planner away from the indexes on runs.
    cluster = Cluster.objects.filter(pk=OuterRef("cluster")).order_by()
    threshold = Subquery(cluster.values(f"low_{meter}_threshold"))
    return Q((f"{meter}_{figure}__lt", threshold))


_CORES_MOSTLY_IDLE = _below_threshold("cpu") & ~HAS_GPU & ~HAS_SPARE_THREADS
_CPU_IS_TRUSTED = Q(cpu_doubt="", cpu_efficiency__isnull=False)

CPU_IS_LOW = _IS_JUDGED & _CPU_IS_TRUSTED & (Q(idle_nodes__gt=0) | _CORES_MOSTLY_IDLE)
MEMORY_IS_LOW = _DID_ALL_ITS_WORK & Q(memory_doubt="") & _below_threshold("memory")
_GPUS_MOSTLY_IDLE = _below_threshold("gpu") | _below_threshold("gpu", "efficiency_at_most")
GPU_IS_LOW = (
    _RAN_LONG_ENOUGH & (Q(idle_gpus__gt=0) | _GPUS_MOSTLY_IDLE) & ~Q(gpu_finding=GpuFinding.SERVING)
)
TIME_IS_LOW = _DID_ALL_ITS_WORK & _below_threshold("time")
# A long time limit is not charged for, so it does not make a run inefficient.
IS_INEFFICIENT = CPU_IS_LOW | MEMORY_IS_LOW | GPU_IS_LOW
