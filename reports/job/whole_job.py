"""A job that was requeued, or a chain of restarts, as one piece of work."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from jobs.figures.gpu_findings import GpuFinding
from jobs.models import Job, User
from jobs.sources.records import State
from jobs.storing.related_runs import CHAIN_COLUMNS, INTERRUPTED, REACH_SECONDS
from reports.advice.charges import sum_of_known
from reports.display.formatting import counted, duration, from_micro, state_word

# Each side of the run that is shown gives at most this many.
MAX_RUNS = 200
_ENDINGS: dict[str, str] = {
    State.COMPLETED: "Completed",
    State.TIMEOUT: "Reached its time limit",
    State.PREEMPTED: "Preempted by another job",
    State.NODE_FAIL: "A node failed",
    State.REQUEUED: "Put back in the queue",
    State.RUNNING: "Still running",
}


@dataclass(frozen=True)
class Part:
    """One run, with its place on the timeline in percent."""

    job: Job
    waited_seconds: int
    before_percent: float
    waiting_percent: float
    running_percent: float

    @property
    def ending(self) -> str:
        if self.job.gpu_finding == GpuFinding.HUNG:
            return f"Hung for {duration(self.job.stalled_seconds)}"
        return _ENDINGS.get(self.job.state) or state_word(self.job.state)


@dataclass(frozen=True)
class WholeJob:
    runs: list[Job]
    is_chain: bool

    @property
    def service_units(self) -> float | None:
        return sum_of_known(from_micro(run.charge_micro_su) for run in self.runs)

    @property
    def sentence(self) -> str:
        what = "chain of restarts" if self.is_chain else "job"
        ran = duration(sum(run.elapsed_seconds or 0 for run in self.runs))
        waited = duration(sum(part.waited_seconds for part in self.parts))
        runs = counted(len(self.runs), "run")
        return f"The whole {what} took {runs}: {ran} of running, and {waited} of waiting between."

    @cached_property
    def parts(self) -> list[Part]:
        first_start = self.runs[0].start or 0
        percent_per_second = 100 / max(self.runs[-1].until - first_start, 1)
        parts = []
        last_until = first_start
        for run in self.runs:
            start = run.start or run.until
            waited_seconds = max(start - last_until, 0)
            part = Part(
                job=run,
                waited_seconds=waited_seconds,
                before_percent=(last_until - first_start) * percent_per_second,
                waiting_percent=waited_seconds * percent_per_second,
                running_percent=(run.until - start) * percent_per_second,
            )
            parts.append(part)
            last_until = run.until
        return parts


def whole_job_of(viewer: User, job: Job) -> WholeJob | None:
    """Return None for a run that is all of its job."""
    if job.start is None:
        return None
    own = Job.objects.visible_to(viewer).filter(cluster=job.cluster, user=job.user)
    if job.is_in_chain:
        same_work = {column: getattr(job, column) for column in CHAIN_COLUMNS}
        candidates = own.filter(is_in_chain=True, **same_work)
        stopped_states: tuple[State, ...] = (State.TIMEOUT,)
    elif job.earlier_seconds is not None or job.state in INTERRUPTED:
        candidates = own.filter(job_id=job.job_id, start__isnull=False)
        stopped_states = INTERRUPTED
    else:
        return None

    def carries_on(earlier: Job, later: Job) -> bool:
        is_near = (later.start or 0) - earlier.until <= REACH_SECONDS
        return earlier.state in stopped_states and is_near

    candidates = candidates.select_related("cluster")
    earlier = candidates.filter(start__lt=job.start).order_by("-start")[:MAX_RUNS]
    later = candidates.filter(start__gt=job.start).order_by("start")[:MAX_RUNS]
    backwards = _linked([job, *earlier], lambda run, before: carries_on(before, run))
    runs = [*reversed(backwards), job, *_linked([job, *later], carries_on)]
    if len(runs) == 1:
        return None
    return WholeJob(runs, is_chain=bool(job.is_in_chain))


def _linked(runs: list[Job], is_linked: Callable[[Job, Job], bool]) -> list[Job]:
    """Return the runs after the first, for as long as each is linked to the one before."""
    linked = []
    for run, following in pairwise(runs):
        if not is_linked(run, following):
            break
        linked.append(following)
    return linked
