"""What is known of a workload: its runs, summed up by request and by how they ended."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

from jobs.figures.workload import Origin

# Memory is sampled about every 30 s, so a shorter run may have peaked unseen.
MIN_MEASURED_SECONDS = 60
# A death calls for a larger request until the workload has run for this long without another.
_DEATH_COUNTS_FOR_SECONDS = 30 * 86400
# Work that is cancelled at so many different times, and never completes, is meant to end so.
_CANCELLATIONS_OF_A_HABIT = 3


class Ending(StrEnum):
    COMPLETED = "completed"
    # It completed, too soon to be measured.
    BRIEF = "brief"
    # It was stopped as it is meant to be: a link in a chain of restarts, or a pool's worker.
    STOPPED = "stopped"
    OUT_OF_MEMORY = "out_of_memory"
    OUT_OF_TIME = "out_of_time"
    # It sat idle or hung, so it does not show what the real work needs.
    DID_NOTHING = "did_nothing"
    # It completed on its cores, and never used its GPUs.
    WITHOUT_ITS_GPUS = "without_its_gpus"
    # It was cancelled after some time at work.
    CANCELLED = "cancelled"
    # It failed, was soon cancelled or is still running. It needed at least what it used.
    UNFINISHED = "unfinished"
    NEVER_STARTED = "never_started"
    LEFT_OUT = "left_out"


SUCCESSES = frozenset({Ending.COMPLETED, Ending.BRIEF, Ending.STOPPED})
NO_EVIDENCE = frozenset({Ending.NEVER_STARTED, Ending.LEFT_OUT})
DEATHS = frozenset({Ending.OUT_OF_MEMORY, Ending.OUT_OF_TIME})

_SETTLED = SUCCESSES | DEATHS | {Ending.WITHOUT_ITS_GPUS}


@dataclass(frozen=True, slots=True)
class Request:
    """What a run asked for. Cores and GPUs are totals, and None is not known."""

    queue: str
    nodes: int = 1
    cores: int | None = None
    gpus: int = 0
    node_memory_bytes: int | None = None
    seconds: int | None = None
    # The rest decides prices and limits, but does not make it another request.
    account: str = field(default="", compare=False)
    qos: str = field(default="", compare=False)
    gpu_type: str = field(default="", compare=False)
    usage_factor: float | None = field(default=None, compare=False)
    billing: int | None = field(default=None, compare=False)
    requested_memory_bytes: int | None = field(default=None, compare=False)
    # How many times as long a run takes at worst, where the request is for a slower GPU.
    slowdown: float = field(default=1, compare=False)

    @property
    def memory_bytes(self) -> int | None:
        if self.node_memory_bytes is None:
            return None
        return self.node_memory_bytes * self.nodes


def has_less_of(death: Ending, request: Request, other: Request) -> bool:
    """Tell whether a request has less than another of what runs out in this kind of death."""
    if death == Ending.OUT_OF_MEMORY:
        return _is_less(request.node_memory_bytes, other.node_memory_bytes) or _is_less(
            request.memory_bytes, other.memory_bytes
        )
    has_fewer_processors = _is_less(request.cores, other.cores) or request.gpus < other.gpus
    return has_fewer_processors or _is_less(request.seconds, other.seconds)


def _is_less(amount: int | None, other: int | None) -> bool:
    return amount is not None and other is not None and amount < other


@dataclass(frozen=True, slots=True)
class Advice:
    """What to change. None is "as it was", and memory is for each node."""

    queue: str | None = None
    nodes: int | None = None
    cores: int | None = None
    gpus: int | None = None
    memory_bytes: int | None = None
    seconds: int | None = None
    gpu_type: str | None = None

    @classmethod
    def between(cls, old: Request, new: Request) -> "Advice":
        return cls(
            queue=new.queue if new.queue != old.queue else None,
            nodes=_if_changed(old.nodes, new.nodes),
            cores=_if_changed(old.cores, new.cores),
            gpus=_if_changed(old.gpus, new.gpus),
            memory_bytes=_if_changed(old.node_memory_bytes, new.node_memory_bytes),
            seconds=_if_changed(old.seconds, new.seconds),
            gpu_type=new.gpu_type if new.gpus and new.gpu_type != old.gpu_type else None,
        )

    def applied_to(self, request: Request) -> Request:
        keeps_memory = self.memory_bytes is None and self.nodes is None
        return replace(
            request,
            queue=self.queue or request.queue,
            nodes=self.nodes or request.nodes,
            cores=self.cores or request.cores,
            gpus=request.gpus if self.gpus is None else self.gpus,
            gpu_type=self.gpu_type or request.gpu_type,
            node_memory_bytes=self.memory_bytes or request.node_memory_bytes,
            seconds=self.seconds or request.seconds,
            billing=None,
            requested_memory_bytes=request.requested_memory_bytes if keeps_memory else None,
        )


def _if_changed(old: int | None, new: int | None) -> int | None:
    return new if new != old else None


@dataclass(slots=True)
class RunGroup:
    """Runs that made the same request and ended in the same way.

    A `most_` figure counts doubtful measurements, which are too low and so still a floor.
    """

    request: Request
    ending: Ending
    runs: int
    first_submit: int
    mean_submit: float
    last_submit: int
    last_until: int = 0
    # The different hours in which they were submitted.
    occasions: int = 1
    origin: Origin = Origin()  # noqa: RUF009 - a tuple cannot change
    # The names of the selections, such as periods, that the runs are in.
    selections: frozenset[str] = frozenset()
    # Any one of the runs, which shows how the request was written.
    sample_id: int = 0
    pipeline_run: str = ""
    # Of a pipeline's jobs, those that are not first attempts, and those that were tried again.
    retries: int = 0
    retried: int = 0
    total_seconds: int = 0
    # For a job that was interrupted and resumed, this is the sum of its runs.
    most_seconds: int = 0
    runs_with_memory: int = 0
    total_node_peak_bytes: float = 0
    most_node_peak_bytes: int = 0
    runs_with_cpu: int = 0
    total_cpu_seconds: float = 0
    most_cpu_seconds: float = 0
    most_busy_cores: float = 0
    runs_with_gpu_figures: int = 0
    most_gpu_share: float = 0
    most_gpu_memory_bytes: int = 0
    most_gpu_memory_share: float = 0
    starved_runs: int = 0
    # What they went on for, and were charged, after their GPUs had stopped working.
    total_stalled_seconds: int = 0
    stalled_service_units: float = 0
    # What every one of the runs left idle. It is 0 unless all of them were measured.
    always_idle_nodes: int = 0
    always_idle_gpus: int = 0
    service_units: float | None = None
    unused_service_units: float | None = None


@dataclass(frozen=True)
class History:
    groups: list[RunGroup]
    # A pipeline tries a killed task again with a larger request. A plain script does not.
    is_pipeline_step: bool = False

    @cached_property
    def latest(self) -> RunGroup | None:
        """Return runs of the request that the workload would make next. For a step, its first try.

        A run that failed or is still going does not yet show that its request is here to stay.
        """
        settled = [group for group in self.evidence if group.ending in _SETTLED]
        candidates = settled or self.evidence
        if not candidates:
            return None
        last = max(candidates, key=lambda group: (group.last_submit, group.last_until))
        if not self.is_pipeline_step:
            return last
        same_run = [group for group in candidates if group.pipeline_run == last.pipeline_run]
        first_try = _commonest_request(same_run)
        return next(group for group in same_run if group.request == first_try)

    @property
    def sample_id(self) -> int:
        """Return the primary key of a run that shows how the latest request was written."""
        return (self.latest or self.groups[0]).sample_id

    @cached_property
    def completed(self) -> list[RunGroup]:
        """Return the runs that went on for long enough to show all that they need."""
        cancelled = self.that_ended(Ending.CANCELLED)
        is_habit = sum(group.occasions for group in cancelled) >= _CANCELLATIONS_OF_A_HABIT
        if is_habit and len(cancelled) == len(self._ended) and not self.is_pipeline_step:
            return cancelled
        return self.that_ended(Ending.COMPLETED, Ending.STOPPED)

    @property
    def _ended(self) -> list[RunGroup]:
        return self.that_ended(Ending.CANCELLED, *SUCCESSES, *DEATHS)

    @cached_property
    def evidence(self) -> list[RunGroup]:
        return [group for group in self.groups if group.ending not in NO_EVIDENCE]

    def that_ended(self, *endings: Ending) -> list[RunGroup]:
        return [group for group in self.groups if group.ending in endings]

    def lately_died_of(self, death: Ending) -> list[RunGroup]:
        since = max(group.last_submit for group in self.groups) - _DEATH_COUNTS_FOR_SECONDS
        return [group for group in self.that_ended(death) if group.last_submit >= since]

    @cached_property
    def by_request(self) -> dict[Request, list[RunGroup]]:
        """Return the runs that started, with the request that was made first at the top."""
        by_request: dict[Request, list[RunGroup]] = {}
        for group in sorted(self.evidence, key=lambda group: group.first_submit):
            by_request.setdefault(group.request, []).append(group)
        return by_request


def count_runs(groups: list[RunGroup]) -> int:
    return sum(group.runs for group in groups)


def _commonest_request(groups: list[RunGroup]) -> Request:
    """Return the request of most first attempts. Of two that are as common, return the earlier."""
    runs_by_request: dict[Request, int] = {}
    for group in sorted(groups, key=lambda group: group.first_submit):
        first_attempts = group.runs - group.retries
        runs_by_request[group.request] = runs_by_request.get(group.request, 0) + first_attempts
    return max(runs_by_request, key=lambda request: runs_by_request[request])
