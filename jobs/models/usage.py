"""Usage summed by day and by month, and the capacity to compare it with."""

from django.core.exceptions import ValidationError
from django.db import models

from jobs.models.cluster import Cluster
from jobs.models.gate import OwnedQuerySet
from jobs.sources.records import EventKind

UNKNOWN_BAND = -1
UNKNOWN_PRIORITY = -(2**62)


class DaySums(models.Model):
    """`day` is in the cluster's zone.

    Each `_used` sum is a share of the `_measured` sum beside it. The `planned_` sums are what was
    asked for, times how long it was waited for.
    """

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    day = models.DateField()

    core_seconds = models.BigIntegerField()
    gpu_seconds = models.BigIntegerField()
    memory_mib_seconds = models.BigIntegerField()
    node_seconds = models.BigIntegerField()
    billing_seconds = models.BigIntegerField()
    core_seconds_measured = models.BigIntegerField()
    core_seconds_used = models.BigIntegerField()
    memory_mib_seconds_measured = models.BigIntegerField()
    memory_mib_seconds_used = models.BigIntegerField()
    gpu_seconds_measured = models.BigIntegerField()
    gpu_seconds_used = models.BigIntegerField()
    charge_micro_su = models.BigIntegerField()
    charge_micro_su_measured = models.BigIntegerField()
    unused_micro_su = models.BigIntegerField()
    cost_micros = models.BigIntegerField()
    planned_core_seconds = models.BigIntegerField()
    planned_gpu_seconds = models.BigIntegerField(default=0)
    planned_run_seconds = models.BigIntegerField(default=0)
    runs = models.BigIntegerField()

    class Meta:
        abstract = True


class Usage(DaySums):
    account = models.TextField()
    user = models.TextField()
    wckey = models.TextField()

    objects = OwnedQuerySet["Usage"].as_manager()

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{self.day} {self.account} {self.user}"


class DailyUsage(Usage):
    queue = models.TextField()
    qos = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "day", "account", "user", "wckey", "queue", "qos"],
                name="dailyusage_key",
            )
        ]


class MonthlyUsage(Usage):
    """`day` is the first of the month. Keeping queue and QOS apart would triple the rows."""

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "day", "account", "user", "wckey"], name="monthlyusage_key"
            )
        ]
        indexes = [models.Index(fields=["user"], name="monthlyusage_by_user")]


class DailyQueueUsage(DaySums):
    """A queue's usage. It holds no names, and its rows do not grow with the number of people."""

    queue = models.TextField()
    # Blank for runs without GPUs, and "gpu" where their model is not named.
    gpu_type = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "day", "queue", "gpu_type"], name="dailyqueueusage_key"
            )
        ]

    def __str__(self) -> str:
        return f"{self.day} {self.queue}"


class DailyRuns(models.Model):
    """The runs that ended on a day, by wait, size and outcome. It holds no names."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    day = models.DateField()
    queue = models.TextField()
    gpu_type = models.TextField(default="")
    wait_band = models.IntegerField()
    size_band = models.IntegerField()
    outcome = models.TextField()

    runs = models.BigIntegerField()
    core_seconds = models.BigIntegerField()
    wait_seconds = models.BigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "day", "queue", "gpu_type", "wait_band", "size_band", "outcome"],
                name="dailyruns_key",
            )
        ]

    def __str__(self) -> str:
        return f"{self.day} {self.queue}"


class DailyOutcomes(models.Model):
    """The CPU time of the runs that ended on a day. It holds no names."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    day = models.DateField()
    queue = models.TextField()
    qos = models.TextField()
    priority_band = models.BigIntegerField()
    outcome = models.TextField()

    runs = models.BigIntegerField()
    runs_started = models.BigIntegerField()
    runs_measured = models.BigIntegerField()
    # The CPU time is the sum of both. In microseconds alone, it could overflow.
    cpu_seconds = models.BigIntegerField()
    cpu_micros = models.BigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "day", "queue", "qos", "priority_band", "outcome"],
                name="dailyoutcomes_key",
            )
        ]

    def __str__(self) -> str:
        return f"{self.day} {self.queue} {self.outcome}"


class HourlyLoad(models.Model):
    """How the cores that were held, and that were waited for, changed within an hour.

    An hour's core-seconds are 3600 times the sum of all earlier changes, plus its own `_seconds`.
    So a run touches three rows at most, however long it is.
    """

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    # Its first second.
    hour = models.BigIntegerField()

    held_change = models.BigIntegerField()
    held_seconds = models.BigIntegerField()
    waiting_change = models.BigIntegerField()
    waiting_seconds = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "hour"], name="hourlyload_key")]

    def __str__(self) -> str:
        return str(self.hour)


class Rebuild(models.Model):
    """How far a rebuild of a cluster's sums has got. There is a row only while one is under way."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="+")
    timezone = models.CharField(max_length=64)
    lowest_summed_pk = models.BigIntegerField()

    def __str__(self) -> str:
        return str(self.cluster)


class CapacityEvent(models.Model):
    """What the cluster had, or what part of it was down, for a period."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="events")
    kind = models.CharField(
        max_length=16,
        default=EventKind.CAPACITY.value,
        choices=[("capacity", "Capacity"), ("down", "Down"), ("planned_down", "Planned down")],
    )
    name = models.CharField(
        max_length=255, blank=True, help_text="The node or reservation. Blank for capacity."
    )
    start = models.DateTimeField()
    end = models.DateTimeField(null=True, blank=True, help_text="Blank: it still holds.")
    cores = models.PositiveBigIntegerField(default=0)
    gpus = models.PositiveBigIntegerField("GPUs", default=0)
    memory_mib = models.PositiveBigIntegerField("memory, MiB", default=0)
    nodes = models.PositiveBigIntegerField(default=0)
    billing = models.PositiveBigIntegerField(default=0)
    node_list = models.TextField(blank=True, editable=False)
    reason = models.TextField(blank=True)
    from_scheduler = models.BooleanField(default=False, editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "kind", "name", "start"], name="event_key"),
        ]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} {self.name}"

    def clean(self) -> None:
        if self.start and self.end and self.end <= self.start:
            raise ValidationError({"end": "It must end after it starts."})
