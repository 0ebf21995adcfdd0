"""What a rule can ask about a run. These names are public."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.db.models import (
    BigIntegerField,
    Case,
    Exists,
    F,
    FloatField,
    IntegerField,
    OuterRef,
    Q,
    Subquery,
    TextField,
    Value,
    When,
)
from django.db.models.functions import Cast, Coalesce, Concat, NullIf
from django.db.models.lookups import Exact

from jobs.figures.death import Death
from jobs.figures.gpu_findings import GpuFinding
from jobs.figures.kind import Kind
from jobs.models import Cluster, Queue
from jobs.models.gpus import GpuModel
from jobs.models.job_filters import IS_UNFINISHED, WAIT_SECONDS, trusted_cpu, trusted_memory
from jobs.sources.queue_names import EXECUTION_SUFFIX
from jobs.sources.records import EnergySource, Outcome, State
from jobs.sources.slurm.submit_line import EXCLUSIVE_FORM
from jobs.sums.amounts import ELIGIBLE_WAIT_SECONDS
from jobs.units import JOULES_PER_KWH
from reports.advice.evidence import IS_IN_CHAIN
from reports.display import formatting
from reports.notes import judgement

# The three kinds of value that a condition tells apart.
NUMBER = "number"
TEXT = "text"
FLAG = "true or false"

# The units of numbers.
COUNT = "count"
SHARE = "0 to 1"
SECONDS = "seconds"
BYTES = "bytes"
SERVICE_UNITS = "SU"
KWH = "kWh"
KILOGRAMS = "kg"

CONSTANTS = {"minute": 60, "hour": 3600, "day": 86400, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40}

_FORMATS: dict[str, Callable[[Any], str]] = {
    COUNT: formatting.number,
    SHARE: formatting.percent,
    SECONDS: formatting.duration,
    BYTES: formatting.size,
    SERVICE_UNITS: formatting.service_units,
    KWH: formatting.energy,
    KILOGRAMS: formatting.carbon,
    TEXT: str,
    FLAG: lambda is_true: "yes" if is_true else "no",
}


@dataclass(frozen=True)
class Variable:
    unit: str
    meaning: str
    sql: Any
    # Every value that it can have, where there are few.
    choices: tuple[str, ...] = ()

    @property
    def kind(self) -> str:
        if self.unit in (TEXT, FLAG):
            return self.unit
        return NUMBER

    def format(self, value: Any) -> str:
        return _FORMATS[self.unit](value)


def _text(meaning: str, column: str, choices: tuple[str, ...] = ()) -> Variable:
    blank_is_unknown = NullIf(F(column), Value(""), output_field=TextField())
    return Variable(TEXT, meaning, blank_is_unknown, choices)


def _flag(meaning: str, condition: Q) -> Variable:
    one_or_zero = Case(When(condition, then=1), default=0, output_field=IntegerField())
    return Variable(FLAG, meaning, one_or_zero)


def _of_queue(column: str) -> Subquery:
    """A PBS job runs in `normal-exec`, and its limits are those of `normal`, which sorts first."""
    execution_name = Concat("name", Value(EXECUTION_SUFFIX), output_field=TextField())
    is_its_queue = Q(name=OuterRef("queue")) | Q(Exact(execution_name, OuterRef("queue")))
    queues = Queue.objects.filter(is_its_queue, cluster=OuterRef("cluster"))
    return Subquery(queues.exclude(**{column: None}).order_by("name").values(column)[:1])


def _of_cluster(column: str) -> Subquery:
    return Subquery(Cluster.objects.filter(pk=OuterRef("cluster")).order_by().values(column))


def _threshold(meter: str, column: str) -> Variable:
    return Variable(SHARE, f"Below this, the cluster calls {meter} use low", _of_cluster(column))


def _service_units(column: str) -> Any:
    return Cast(column, FloatField()) / 1e6


_SMALLER_GPUS = GpuModel.objects.in_use_at(OuterRef("until")).smaller(
    than_bytes=OuterRef("gpu_memory_used_bytes") / NullIf(OuterRef("gpu_memory_efficiency"), 0.0),
    holding_bytes=OuterRef("gpu_memory_used_bytes"),
)
_FITS_SMALLER_GPU = Q(Exists(_SMALLER_GPUS.filter(cluster=OuterRef("cluster"))), gpus=1)

_USE = {
    "cpu_efficiency": Variable(
        SHARE, "CPU time over cores × run time. Unknown if doubtful", trusted_cpu("cpu_efficiency")
    ),
    "memory_efficiency": Variable(
        SHARE, "Peak over allocated. Unknown if doubtful", trusted_memory("memory_efficiency")
    ),
    "gpu_efficiency": Variable(SHARE, "Mean utilisation of its GPUs", F("gpu_efficiency")),
    "gpu_memory_efficiency": Variable(
        SHARE, "Peak GPU memory over capacity", F("gpu_memory_efficiency")
    ),
    "gpu_efficiency_at_most": Variable(
        SHARE, "With no exporter: the most that Slurm's peaks allow", F("gpu_efficiency_at_most")
    ),
    "gpu_finding": _text(
        f"What its GPUs' series show: {', '.join(GpuFinding)}", "gpu_finding", tuple(GpuFinding)
    ),
    "stalled_seconds": Variable(
        SECONDS, "How long it went on after its GPUs stopped working", F("stalled_seconds")
    ),
    "stalled_service_units": Variable(
        SERVICE_UNITS,
        "What that time was charged",
        _service_units("charge_micro_su") * F("stalled_seconds") / NullIf("elapsed_seconds", 0),
    ),
    "fits_smaller_gpu": _flag(
        "Its one GPU's memory fits a smaller model in use", _FITS_SMALLER_GPU
    ),
    "time_efficiency": Variable(SHARE, "Run time over time limit", F("time_efficiency")),
    "elapsed_seconds": Variable(SECONDS, "Run time, without suspension", F("elapsed_seconds")),
    "wait_seconds": Variable(SECONDS, "From submission to start", WAIT_SECONDS),
    "eligible_wait_seconds": Variable(
        SECONDS, "The wait, less any time that it was held", ELIGIBLE_WAIT_SECONDS
    ),
    "busy_cores": Variable(
        COUNT, "Cores busy on average", trusted_cpu("cpu_efficiency") * Cast("cores", FloatField())
    ),
    "idle_nodes": Variable(COUNT, "Nodes that used under 1% of one core", F("idle_nodes")),
    "idle_gpus": Variable(COUNT, "GPUs that were never put to work", F("idle_gpus")),
    "idle_nodes_last_hour": Variable(
        COUNT, "While it runs: nodes that were idle for the last hour", F("idle_nodes_last_hour")
    ),
    "idle_gpus_last_hour": Variable(
        COUNT, "While it runs: GPUs that were idle for the last hour", F("idle_gpus_last_hour")
    ),
    "memory_used_bytes": Variable(
        BYTES, "Peak memory. Unknown if doubtful", trusted_memory("memory_used_bytes")
    ),
    "gpu_memory_used_bytes": Variable(BYTES, "Peak GPU memory, in all", F("gpu_memory_used_bytes")),
    "service_units": Variable(SERVICE_UNITS, "Its charge", _service_units("charge_micro_su")),
    "unused_service_units": Variable(
        SERVICE_UNITS, "The part of its charge that went unused", _service_units("unused_micro_su")
    ),
}

_ENERGY_AND_DATA = {
    "energy_kwh": Variable(KWH, "Its energy", Cast("energy_joules", FloatField()) / JOULES_PER_KWH),
    "energy_source": _text(", ".join(EnergySource), "energy_source", tuple(EnergySource)),
    "co2e_kg": Variable(KILOGRAMS, "Its carbon", Cast("co2e_milligrams", FloatField()) / 1e6),
    "read_bytes": Variable(BYTES, "What its steps read", F("read_bytes")),
    "written_bytes": Variable(BYTES, "What its steps wrote", F("written_bytes")),
    "moved_bytes": Variable(
        BYTES,
        "What its steps read and wrote, as far as that is known",
        Coalesce(
            F("read_bytes") + F("written_bytes"),
            "read_bytes",
            "written_bytes",
            output_field=BigIntegerField(),
        ),
    ),
}

_REQUEST = {
    "time_limit_seconds": Variable(SECONDS, "The time limit", F("time_limit_seconds")),
    "nodes": Variable(COUNT, "Nodes allocated", F("nodes")),
    "cores": Variable(COUNT, "Cores allocated", F("cores")),
    "cores_requested": Variable(COUNT, "Cores asked for", F("cores_requested")),
    "gpus": Variable(COUNT, "GPUs allocated", F("gpus")),
    "gpu_type": _text("Such as a100", "gpu_type"),
    "memory_requested_bytes": Variable(
        BYTES, "Memory asked for, in all", F("memory_requested_bytes")
    ),
    "memory_allocated_bytes": Variable(
        BYTES,
        "Memory allocated, else asked for",
        Coalesce("memory_allocated_bytes", "memory_requested_bytes"),
    ),
    "gpu_job": _flag("It is known to have had a GPU", judgement.HAS_GPU),
    "spare_threads": _flag(
        "It was given the other threads of its one core, or of cores that it kept busy",
        judgement.HAS_SPARE_THREADS,
    ),
    "exclusive": _flag(
        "It was submitted with --exclusive", Q(request_form__contains=EXCLUSIVE_FORM)
    ),
}

_ENDING = {
    "state": _text(
        "COMPLETED, FAILED, TIMEOUT, OUT_OF_MEMORY, CANCELLED, RUNNING...", "state", tuple(State)
    ),
    "outcome": _text(f"Once it has ended: {', '.join(Outcome)}", "outcome", tuple(Outcome)),
    "cause_of_death": _text(
        f"What stopped it or a step, whatever its state: {', '.join(Death)}",
        "cause_of_death",
        tuple(Death),
    ),
    "in_chain": _flag("It was restarted at its time limit, or is such a restart", IS_IN_CHAIN),
    "earlier_seconds": Variable(
        SECONDS, "Run time before its job was interrupted and requeued", F("earlier_seconds")
    ),
    "started": _flag("It left the queue and ran", Q(start__isnull=False)),
    "ended": _flag("It is no longer running", ~IS_UNFINISHED),
    "exit_code": Variable(COUNT, "The script's exit code", F("exit_code")),
    "exit_signal": Variable(COUNT, "The signal that ended it, or 0", F("exit_signal")),
    "steps_out_of_memory": Variable(COUNT, "Steps killed for memory", F("steps_out_of_memory")),
    "cancelled_by": _text("Who cancelled it", "cancelled_by"),
}

_NAMES = {
    "name": _text("The job's name", "name"),
    "user": _text("Its owner's login", "user"),
    "account": _text("The account charged", "account"),
    "queue": _text("Its queue or partition", "queue"),
    "qos": _text("Its QOS", "qos"),
    "wckey": _text("Its WCKey, a project tag", "wckey"),
    "program": _text("The software that it ran, such as GROMACS", "program"),
    "comment": _text("Its comment", "comment"),
    "kind": _text(", ".join(Kind), "kind", tuple(Kind)),
    "interactive": _flag("A shell, a notebook or an editor's session", Q(kind=Kind.INTERACTIVE)),
    "controller": _flag("A pipeline's head job, which mostly waits", Q(kind=Kind.CONTROLLER)),
}

_CLUSTER_AND_QUEUE = {
    "cluster": Variable(TEXT, "The cluster's name", Cast(_of_cluster("name"), TextField())),
    "scheduler": Variable(
        TEXT, "slurm, pbs or gridengine", Cast(_of_cluster("scheduler"), TextField())
    ),
    "queue_max_seconds": Variable(
        SECONDS, "The longest time limit in its queue", _of_queue("max_seconds")
    ),
    "node_cores": Variable(COUNT, "Cores in a node of its queue", _of_queue("cores_per_node")),
    "node_gpus": Variable(COUNT, "GPUs in a node of its queue", _of_queue("gpus_per_node")),
    "node_memory_bytes": Variable(
        BYTES, "Memory in a node of its queue", _of_queue("memory_per_node_bytes")
    ),
    "default_memory_per_core_bytes": Variable(
        BYTES, "Its queue's default", _of_queue("default_memory_per_core_bytes")
    ),
    "low_cpu_threshold": _threshold("CPU", "low_cpu_threshold"),
    "low_memory_threshold": _threshold("memory", "low_memory_threshold"),
    "low_gpu_threshold": _threshold("GPU", "low_gpu_threshold"),
    "low_time_threshold": _threshold("time", "low_time_threshold"),
}

VARIABLES = _USE | _ENERGY_AND_DATA | _REQUEST | _ENDING | _NAMES | _CLUSTER_AND_QUEUE
