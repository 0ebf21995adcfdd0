"""The running jobs whose GPUs, or all of whose cores, were idle for the last hour."""

from dataclasses import dataclass

from django.db.models import F, Q, QuerySet

from jobs import present
from jobs.figures.gpu_findings import GpuFinding
from jobs.models import Job
from jobs.sources.records import Scheduler, State
from jobs.sources.summary import LAST_HOUR_HOLDS_SECONDS
from reports.display.formatting import duration, from_micro
from reports.models.mail import Mail

HOUR = 3600
_CANCEL_COMMANDS = {
    Scheduler.SLURM: "`scancel {job_id}`",
    Scheduler.PBS: "`qdel`",
    Scheduler.GRID_ENGINE: "`qdel`",
}


@dataclass(frozen=True)
class IdleRun:
    job: Job
    # The mail that told its owner, where the viewer may read one.
    mail: Mail | None = None

    @property
    def idle_gpus(self) -> int:
        if self.is_hung:
            return self.job.gpus or 0
        return self.job.idle_gpus_last_hour or 0

    @property
    def topic(self) -> str:
        """What its mail is about. An array is one job, or each idle task would be a mail."""
        job = self.job
        return f"{job.cluster_id}:{job.array_id or job.job_id}:{job.submit}"

    @property
    def is_hung(self) -> bool:
        return self.job.gpu_finding == GpuFinding.HUNG

    @property
    def has_idle_cores(self) -> bool:
        return bool(self.job.nodes) and self.job.idle_nodes_last_hour == self.job.nodes

    @property
    def has_busy_gpus(self) -> bool:
        return self.idle_gpus < (self.job.gpus or 0)

    @property
    def service_units_per_hour(self) -> float | None:
        service_units = from_micro(self.job.charge_micro_su)
        if service_units is None or not self.job.elapsed_seconds:
            return None
        return service_units * HOUR / self.job.elapsed_seconds

    @property
    def seconds_left(self) -> int | None:
        """How long it can go on before it reaches its time limit."""
        if self.job.time_limit_seconds is None:
            return None
        return max(self.job.time_limit_seconds - (self.job.elapsed_seconds or 0), 0)

    @property
    def sentence(self) -> str:
        if self.is_hung:
            how_long = duration(self.job.stalled_seconds)
            return (
                f"It seems to have hung: for {how_long} its GPUs have read"
                " as busy, at the power of idle ones."
            )
        if self.idle_gpus:
            what = self._idle_gpus_in_words()
        elif self.job.cores == 1:
            what = "Its core has"
        else:
            what = _all_of_its(self.job.cores or 0, "cores")
        return f"{what} been idle for the last hour."

    @property
    def action(self) -> str:
        if self.has_busy_gpus:
            return "Check that the program can use several GPUs, or ask for fewer next time."
        command = _CANCEL_COMMANDS[Scheduler(self.job.cluster.scheduler)]
        return (
            "Look at its output. If it has finished or is stuck, "
            f"end it with {command.format(job_id=self.job.job_id)}."
        )

    def _idle_gpus_in_words(self) -> str:
        verb = "has" if self.idle_gpus == 1 else "have"
        if self.has_busy_gpus:
            return f"{self.idle_gpus:,} of its {self.job.gpus:,} GPUs {verb}"
        if self.idle_gpus == 1:
            return "Its GPU has"
        return _all_of_its(self.idle_gpus, "GPUs")


def _all_of_its(count: int, things: str) -> str:
    if count == 2:
        return f"Both of its {things} have"
    return f"All {count:,} of its {things} have"


def idle_runs(jobs: QuerySet[Job]) -> list[IdleRun]:
    """Return those of the jobs that are idle now: most idle GPUs first, and then the dearest."""
    # A job that nobody has confirmed lately may have ended.
    confirmed_since = present.now() - LAST_HOUR_HOLDS_SECONDS
    running = jobs.filter(state=State.RUNNING, until__gte=confirmed_since)
    has_idle_gpus = Q(idle_gpus_last_hour__gt=0) | Q(gpu_finding=GpuFinding.HUNG)
    # Where the GPUs are busy, or may be, the cores need not be.
    has_only_idle_cores = Q(idle_nodes_last_hour=F("nodes")) & Q(has_gpu=False)
    idle = running.filter(has_idle_gpus | has_only_idle_cores)
    idle = idle.exclude(gpu_finding=GpuFinding.SERVING).select_related("cluster")
    return sorted(map(IdleRun, idle), key=_waste, reverse=True)


def unmeasured_runs(jobs: QuerySet[Job]) -> QuerySet[Job]:
    """Return the jobs that have run for long enough to be idle, and may or may not be."""
    now = present.now()
    running = jobs.filter(state=State.RUNNING, start__lt=now - HOUR - LAST_HOUR_HOLDS_SECONDS)
    is_unconfirmed = Q(until__lt=now - LAST_HOUR_HOLDS_SECONDS)
    lacks_gpus = Q(gpus__gt=0, idle_gpus_last_hour=None)
    lacks_cores = Q(idle_nodes_last_hour=None) & (Q(gpus=0) | Q(gpus=None))
    return running.filter(is_unconfirmed | lacks_gpus | lacks_cores)


def _waste(run: IdleRun) -> tuple[int, float]:
    return run.idle_gpus, run.service_units_per_hour or 0
