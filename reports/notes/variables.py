"""What a rule can ask about a run. These names are public."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.db.models import (
    Case,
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
from django.db.models.functions import Cast, Coalesce, NullIf

from jobs.models import Cluster, Queue
from jobs.models.job_filters import IS_UNFINISHED, WAIT_SECONDS, trusted_cpu, trusted_memory
from reports.display import formatting
from reports.job import traits

NUMBER, TEXT, FLAG = "number", "text", "true or false"
CONSTANTS = {"minute": 60, "hour": 3600, "day": 86400, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40}
_FORMATS: dict[str, Callable[[Any], str]] = {
    "count": formatting.number,
    "0 to 1": formatting.percent,
    "seconds": formatting.duration,
    "bytes": formatting.size,
    "SU": formatting.service_units,
    TEXT: str,
    FLAG: lambda value: "yes" if value else "no",
}


@dataclass(frozen=True)
class Variable:
    unit: str
    meaning: str
    expression: Any

    @property
    def kind(self) -> str:
        return self.unit if self.unit in (TEXT, FLAG) else NUMBER

    def format(self, value: Any) -> str:
        return _FORMATS[self.unit](value)


def _text(meaning: str, column: str) -> Variable:
    return Variable(TEXT, meaning, NullIf(F(column), Value(""), output_field=TextField()))


def _flag(meaning: str, condition: Q) -> Variable:
    return Variable(
        FLAG, meaning, Case(When(condition, then=1), default=0, output_field=IntegerField())
    )


def _of_queue(column: str) -> Subquery:
    return Subquery(
        Queue.objects.filter(cluster=OuterRef("cluster"), name=OuterRef("queue"))
        .order_by()
        .values(column)
    )


def _of_cluster(column: str) -> Subquery:
    return Subquery(Cluster.objects.filter(pk=OuterRef("cluster")).order_by().values(column))


def _threshold(meter: str) -> Variable:
    return Variable(
        "0 to 1",
        f"Below this, the cluster calls {meter} use low",
        _of_cluster(f"low_{meter.lower()}_threshold"),
    )


def _service_units(column: str) -> Any:
    return Cast(column, FloatField()) / 1e6


_CPU = trusted_cpu("cpu_efficiency")

VARIABLES = {
    "cpu_efficiency": Variable(
        "0 to 1", "CPU time over cores × run time. Unknown if doubtful", _CPU
    ),
    "memory_efficiency": Variable(
        "0 to 1", "Peak over allocated. Unknown if doubtful", trusted_memory("memory_efficiency")
    ),
    "gpu_efficiency": Variable("0 to 1", "Mean utilisation of its GPUs", F("gpu_efficiency")),
    "gpu_memory_efficiency": Variable(
        "0 to 1", "Peak GPU memory over capacity", F("gpu_memory_efficiency")
    ),
    "time_efficiency": Variable("0 to 1", "Run time over time limit", F("time_efficiency")),
    "elapsed_seconds": Variable("seconds", "Run time, without suspension", F("elapsed_seconds")),
    "time_limit_seconds": Variable("seconds", "The time limit", F("time_limit_seconds")),
    "wait_seconds": Variable("seconds", "From submission to start", WAIT_SECONDS),
    "nodes": Variable("count", "Nodes allocated", F("nodes")),
    "cores": Variable("count", "Cores allocated", F("cores")),
    "cores_requested": Variable("count", "Cores asked for", F("cores_requested")),
    "busy_cores": Variable("count", "Cores busy on average", _CPU * Cast("cores", FloatField())),
    "gpus": Variable("count", "GPUs allocated", F("gpus")),
    "idle_nodes": Variable("count", "Nodes that used under 1% of one core", F("idle_nodes")),
    "idle_gpus": Variable("count", "GPUs under 1% utilisation", F("idle_gpus")),
    "memory_requested_bytes": Variable(
        "bytes", "Memory asked for, in all", F("memory_requested_bytes")
    ),
    "memory_allocated_bytes": Variable(
        "bytes",
        "Memory allocated, else asked for",
        Coalesce("memory_allocated_bytes", "memory_requested_bytes"),
    ),
    "memory_used_bytes": Variable(
        "bytes", "Peak memory. Unknown if doubtful", trusted_memory("memory_used_bytes")
    ),
    "gpu_memory_used_bytes": Variable(
        "bytes", "Peak GPU memory, in all", F("gpu_memory_used_bytes")
    ),
    "exit_code": Variable("count", "The script's exit code", F("exit_code")),
    "exit_signal": Variable("count", "The signal that ended it, or 0", F("exit_signal")),
    "steps_out_of_memory": Variable("count", "Steps killed for memory", F("steps_out_of_memory")),
    "service_units": Variable("SU", "Its charge", _service_units("charge_micro_su")),
    "unused_service_units": Variable(
        "SU", "The part of its charge that went unused", _service_units("unused_micro_su")
    ),
    "state": _text("COMPLETED, FAILED, TIMEOUT, OUT_OF_MEMORY, CANCELLED, RUNNING...", "state"),
    "name": _text("The job's name", "name"),
    "user": _text("Its owner's login", "user"),
    "account": _text("The account charged", "account"),
    "queue": _text("Its queue or partition", "queue"),
    "qos": _text("Its QOS", "qos"),
    "gpu_type": _text("Such as a100", "gpu_type"),
    "comment": _text("Its comment", "comment"),
    "cancelled_by": _text("Who cancelled it", "cancelled_by"),
    "cluster": Variable(TEXT, "The cluster's name", Cast(_of_cluster("name"), TextField())),
    "scheduler": Variable(
        TEXT, "slurm, pbs or gridengine", Cast(_of_cluster("scheduler"), TextField())
    ),
    "started": _flag("It left the queue and ran", Q(start__isnull=False)),
    "ended": _flag("It is no longer running", ~IS_UNFINISHED),
    "gpu_job": _flag(
        "It is known to have had a GPU", Q(gpus__gt=0) | Q(gpu_efficiency__isnull=False)
    ),
    "interactive": _flag("By its name, a shell or an OnDemand session", traits.INTERACTIVE),
    "controller": _flag("By its name and size, a workflow's controller", traits.CONTROLLER),
    "spare_threads": _flag("It asked for one core and was given its threads", traits.SPARE_THREADS),
    "queue_max_seconds": Variable(
        "seconds", "The longest time limit in its queue", _of_queue("max_seconds")
    ),
    "node_cores": Variable("count", "Cores in a node of its queue", _of_queue("cores_per_node")),
    "node_gpus": Variable("count", "GPUs in a node of its queue", _of_queue("gpus_per_node")),
    "node_memory_bytes": Variable(
        "bytes", "Memory in a node of its queue", _of_queue("memory_per_node_bytes")
    ),
    "default_memory_per_core_bytes": Variable(
        "bytes", "Its queue's default", _of_queue("default_memory_per_core_bytes")
    ),
    "low_cpu_threshold": _threshold("CPU"),
    "low_memory_threshold": _threshold("memory"),
    "low_gpu_threshold": _threshold("GPU"),
    "low_time_threshold": _threshold("time"),
}
