"""Usage summed by day and by month, and the capacity to compare it with."""

from django.db import models

from jobs.models.cluster import Cluster
from jobs.models.gate import OwnedQuerySet
from jobs.sources.records import EventKind


class Usage(models.Model):
    """`day` is in the cluster's zone. Each `_used` sum is a share of the `_measured` sum beside it."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    day = models.DateField()
    account = models.TextField()
    user = models.TextField()
    wckey = models.TextField()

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
    runs = models.BigIntegerField()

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
    """`day` is the first of the month. Keeping queue and QOS apart here too would triple the rows."""

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "day", "account", "user", "wckey"], name="monthlyusage_key"
            )
        ]
        indexes = [models.Index(fields=["user"], name="monthlyusage_by_user")]


class DailyRuns(models.Model):
    """The runs that ended on a day, by wait, size and outcome. It holds no names."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    day = models.DateField()
    queue = models.TextField()
    wait_band = models.IntegerField()
    size_band = models.IntegerField()
    outcome = models.TextField()

    runs = models.BigIntegerField()
    core_seconds = models.BigIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "day", "queue", "wait_band", "size_band", "outcome"],
                name="dailyruns_key",
            )
        ]

    def __str__(self) -> str:
        return f"{self.day} {self.queue}"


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
