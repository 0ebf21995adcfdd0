"""What a queue charges, what a service unit costs, and which runs are yet to follow a change in either."""

from datetime import date, datetime, time

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models

from jobs.models.cluster import Cluster, Queue

_VALID_FROM = "Applies to runs that start on or after this day. Blank: all time."


def first_second(day: date | None, cluster: Cluster) -> int:
    return int(datetime.combine(day, time(), cluster.zone).timestamp()) if day else 0


class Rate(models.Model):
    class Rule(models.TextChoices):
        LARGER_SHARE = "larger_share", "rate × the larger of cores and memory share × hours"
        BILLING = "billing", "rate × Slurm's billing × QOS usage factor × hours"

    queue = models.ForeignKey(Queue, models.CASCADE, related_name="rates")
    valid_from = models.DateField(null=True, blank=True, help_text=_VALID_FROM)
    rule = models.CharField(max_length=16, choices=Rule, default=Rule.LARGER_SHARE)
    rate = models.DecimalField(max_digits=12, decimal_places=6, validators=[MinValueValidator(0)])
    cores_per_node = models.PositiveIntegerField(
        null=True, blank=True, help_text="With memory, sets one core's share."
    )
    mem_gib_per_node = models.DecimalField(
        "memory per node, GiB",
        max_digits=12,
        decimal_places=6,
        null=True,
        blank=True,
        validators=[MinValueValidator(0)],
    )

    class Meta:
        ordering = [models.F("valid_from").asc(nulls_first=True)]
        constraints = [
            models.UniqueConstraint(fields=["queue", "valid_from"], name="rate_key"),
            models.UniqueConstraint(
                fields=["queue"], condition=models.Q(valid_from=None), name="rate_for_all_time"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.queue} from {self.valid_from or 'the beginning'}"

    def clean(self) -> None:
        if bool(self.cores_per_node) != bool(self.mem_gib_per_node):
            raise ValidationError(
                "Give both cores and memory per node, or neither to charge for cores alone."
            )


class Price(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="prices")
    valid_from = models.DateField(null=True, blank=True, help_text=_VALID_FROM)
    per_service_unit = models.DecimalField(
        max_digits=12, decimal_places=6, validators=[MinValueValidator(0)]
    )

    class Meta:
        ordering = [models.F("valid_from").asc(nulls_first=True)]
        constraints = [
            models.UniqueConstraint(fields=["cluster", "valid_from"], name="price_key"),
            models.UniqueConstraint(
                fields=["cluster"], condition=models.Q(valid_from=None), name="price_for_all_time"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.cluster} from {self.valid_from or 'the beginning'}"


class Repricing(models.Model):
    """Runs that have yet to be priced again. It is stored with the change, so a crash cannot lose it."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="repricings")
    queue = models.CharField(max_length=255, blank=True)
    since = models.BigIntegerField(default=0)
    before = models.BigIntegerField(null=True)
    after_job = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.cluster} {self.queue}"
