"""The load on a cluster hour by hour, the progress of a rebuild, and the cluster's capacity."""

from django.core.exceptions import ValidationError
from django.db import models

from jobs.models.cluster import Cluster
from jobs.sources.records import EventKind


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
