"""What every reader yields, whichever scheduler wrote the text."""

from dataclasses import dataclass, field, fields
from enum import StrEnum
from operator import attrgetter

MAX_NAME_CHARACTERS = 255
# Together these names must fit one entry of a PostgreSQL index.
MAX_KEY_CHARACTERS = 600
MAX_RUN_SECONDS = 10 * 366 * 86400
# Keeps a run's charge, in millionths of a service unit, inside a 64-bit column.
MAX_CORE_SECONDS = 10**14


class Scheduler(StrEnum):
    SLURM = "slurm"
    PBS = "pbs"
    GRID_ENGINE = "gridengine"


class State(StrEnum):
    """Slurm's words, used for every scheduler."""

    RUNNING = "RUNNING"
    SUSPENDED = "SUSPENDED"
    COMPLETED = "COMPLETED"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"
    TIMEOUT = "TIMEOUT"
    OUT_OF_MEMORY = "OUT_OF_MEMORY"
    NODE_FAIL = "NODE_FAIL"
    BOOT_FAIL = "BOOT_FAIL"
    PREEMPTED = "PREEMPTED"
    REQUEUED = "REQUEUED"
    RESIZING = "RESIZING"
    DEADLINE = "DEADLINE"
    REVOKED = "REVOKED"


UNFINISHED = frozenset({State.RUNNING, State.SUSPENDED})
FAILED_STATES = frozenset(State) - UNFINISHED - {State.COMPLETED, State.RESIZING}


class Outcome(StrEnum):
    SUCCESS = "success"
    FAIL = "fail"
    EXCEEDED_TIME_LIMIT = "exceeded_time_limit"


def _outcome_of(state: State) -> str:
    if state in UNFINISHED or state == State.RESIZING:
        return ""
    if state == State.COMPLETED:
        return Outcome.SUCCESS.value
    if state == State.TIMEOUT:
        return Outcome.EXCEEDED_TIME_LIMIT.value
    return Outcome.FAIL.value


OUTCOME_OF_STATE = {state.value: _outcome_of(state) for state in State}


class Doubt(StrEnum):
    """Why a figure is probably too low."""

    ONE_NODE = "one_node"
    KILLED_STEP = "killed_step"
    PARALLEL_STEPS = "parallel_steps"
    UNKNOWN_TASKS = "unknown_tasks"
    MISSING_NODES = "missing_nodes"


class MemoryBasis(StrEnum):
    """What a memory peak from accounting really is. Blank is a true total of resident memory."""

    LARGEST_TASK = "largest_task"
    VIRTUAL = "virtual"


class EnergySource(StrEnum):
    MEASURED = "measured"
    GPUS_ONLY = "gpus_only"
    GPUS_AND_ESTIMATE = "gpus_and_estimate"
    SHARED = "shared"
    ESTIMATED = "estimated"


@dataclass(slots=True)
class Run:
    """One run of a job. Times are epoch seconds; None and "" mean that the source did not say."""

    job_id: str
    submit: int
    state: str
    # The end, or for an unfinished run the last moment at which its source confirmed it.
    until: int
    # Part of the key on PBS and Grid Engine, where reruns share id and submit time. 0 on Slurm.
    rerun_start: int = 0
    raw_id: str = ""
    sluid: str = ""
    name: str = ""
    user: str = ""
    account: str = ""
    queue: str = ""
    qos: str = ""
    wckey: str = ""
    outcome: str = ""
    eligible: int | None = None
    start: int | None = None
    end: int | None = None
    elapsed_seconds: int | None = None
    suspended_seconds: int | None = None
    time_limit_seconds: int | None = None
    priority: int | None = None
    nodes: int | None = None
    cores: int | None = None
    gpus: int | None = None
    gpu_type: str = ""
    billing: int | None = None
    # True where Slurm listed what it held, and no billing: see `storing.free_runs`.
    omits_billing: bool | None = None
    cores_requested: int | None = None
    memory_requested_bytes: int | None = None
    memory_granted_bytes: int | None = None
    exit_code: int | None = None
    exit_signal: int | None = None
    cancelled_by: str = ""
    accounted_cpu_seconds: float | None = None
    accounted_cpu_doubt: str = ""
    accounted_memory_bytes: int | None = None
    # What a memory request has to cover: the fullest node's peak, with tasks spread evenly.
    accounted_node_peak_bytes: int | None = None
    accounted_memory_basis: str = ""
    accounted_memory_doubt: str = ""
    # Slurm's gres/gpuutil and gres/gpumem: high-water marks added over tasks, not averages.
    accounted_gpu_peak_percent: int | None = None
    accounted_gpu_memory_bytes: int | None = None
    # What the meters of its nodes read, whoever else was on them.
    accounted_joules: int | None = None
    read_bytes: int | None = None
    written_bytes: int | None = None
    step_count: int | None = None
    steps_out_of_memory: int | None = None
    # Steps that srun launched and a signal ended.
    steps_killed: int | None = None
    # The zone of its local times, so that they can follow a correction. Blank for epoch seconds.
    read_in_zone: str = ""
    # What advice must keep the form of: PBS's select, the Grid Engine resource that asked for
    # memory, or the names of the options on Slurm's submit line that make the request.
    request_form: str = ""
    # These five come from the submit line, which is not kept. `commands.Work` explains the first
    # two. An option in the script's own #SBATCH lines does not show.
    script: str = ""
    command_fingerprint: str = ""
    tasks_requested: int | None = None
    cores_per_task: int | None = None
    is_session: bool | None = None
    # True where it has a GPU that `gpus` may not count: a shard, or one that Slurm does not track.
    asks_for_gpu: bool | None = None
    node_list: str = ""
    comment: str = ""
    work_dir: str = ""
    log_path: str = ""
    # The last reason for which it waited.
    reason: str = ""
    # True where it is known to run a pipeline tool.
    heads_pipeline: bool | None = None
    # JSON stays text all the way to the database, so that storing a run never parses it.
    steps_json: str = ""
    jobstats_json: str = ""
    # The rest is added after reading: from Prometheus, task lines and the cluster's settings.
    prometheus_json: str = ""
    prometheus_status: str = ""
    task_cpu_seconds: float | None = None
    usage_factor: float | None = None
    threads_per_core: int | None = None
    # When its record was polled, or its file written. The same record, read again, is no change.
    exported_at: int | None = field(default=None, compare=False)
    # Only other runs show these five. It was restarted at its time limit, or is such a restart.
    is_in_chain: bool | None = None
    # The run time of the job's earlier runs, which it may have resumed from.
    earlier_seconds: int | None = None
    # Runs of the same name have completed with as high a peak above their memory limit.
    has_usual_peak: bool | None = None
    # Slurm has measured other runs on its model of GPU, so its GPU use of 0 is true.
    has_sampled_gpus: bool | None = None
    # The part of `accounted_joules` that is its own: see `storing.sharing`.
    node_share: float | None = None
    # Its owner has said that advice must not rest on it.
    is_left_out: bool | None = None

    @property
    def key(self) -> tuple[str, int, int]:
        return self.job_id, self.submit, self.rerun_start

    def checked(self) -> "Run":
        """Return the run, or raise ValueError for what no scheduler could have recorded."""
        names = self.job_id + self.raw_id + self.user + self.account + self.queue + self.qos
        if len(names) + len(self.wckey) > MAX_KEY_CHARACTERS:
            raise ValueError(
                "its ids, user, account, queue, QOS and wckey pass "
                f"{MAX_KEY_CHARACTERS} characters in all"
            )
        start = self.until if self.start is None else self.start
        if self.until < start:
            raise ValueError("it ends before it starts; is the time zone right?")
        if self.until - min(self.submit, start) > MAX_RUN_SECONDS:
            raise ValueError("it spans more than ten years")
        held_seconds = (self.elapsed_seconds or 0) + (self.suspended_seconds or 0)
        charged_units = (self.cores or 0) + (self.billing or 0)
        if held_seconds > MAX_RUN_SECONDS or charged_units * held_seconds > MAX_CORE_SECONDS:
            raise ValueError("its run time, or that times its cores, is beyond any real cluster")
        return self


RUN_COLUMNS = tuple(column.name for column in fields(Run))
RUN_TIMES = ("submit", "eligible", "start", "end", "until")
run_values = attrgetter(*RUN_COLUMNS)


@dataclass(frozen=True, slots=True)
class TaskLine:
    """One task of a parallel Grid Engine job, which the log lists apart from the job."""

    job_id: str
    task_id: str
    start: int
    end: int
    queue: str
    user: str
    account: str
    priority: int
    outcome: str
    cpu_seconds: float


@dataclass(frozen=True, slots=True)
class AssociationLine:
    """An account (no user) or a user's right to charge one."""

    account: str
    user: str
    queue: str
    parent: str
    deleted: bool = False
    users_are_coordinators: bool = False
    limits: dict[str, str] = field(default_factory=dict)
    default_qos: str = ""
    allowed_qos: tuple[str, ...] = ()


class EventKind(StrEnum):
    CAPACITY = "capacity"
    DOWN = "down"
    PLANNED_DOWN = "planned_down"


@dataclass(frozen=True, slots=True)
class EventLine:
    """A period in which the cluster had, or lacked, some resources."""

    kind: EventKind
    name: str
    start: int
    end: int | None
    tres: dict[str, int]
    node_list: str = ""
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Refusal:
    """A record that could not be read. `line` is 0 where the format has no lines."""

    line: int
    cause: str


Record = Run | TaskLine | AssociationLine | EventLine | Refusal


@dataclass(frozen=True)
class ReadOptions:
    """What a file cannot say about itself."""

    fields: tuple[str, ...] = ()
    delimiter: str = ""
    date_order: str = ""
    # False for the later part of a log, where a stray line is damage and not a title.
    may_have_title: bool = True
    pbs_dialect: str = ""
    charge_to: str = ""
    memory_resources: tuple[str, ...] = ("h_vmem", "m_mem_free", "mem_free")
    memory_is_per_job: bool = False
    gpu_resource: str = "gpu"
