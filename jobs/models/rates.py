"""What a queue charges, what a service unit costs, and the runs yet to follow a change."""

from collections.abc import Iterable
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models

from jobs.models.cluster import Cluster
from jobs.models.queues import Queue
from jobs.units import GIB

_VALID_FROM = "Applies to runs that start on or after this day. Blank: all time."
FIRST_YEAR = 1980
LAST_YEAR = 2100


def validate_year(day: date) -> None:
    if not FIRST_YEAR <= day.year <= LAST_YEAR:
        raise ValidationError(f"Give a day from {FIRST_YEAR} to {LAST_YEAR}.")


def first_second(day: date | None, cluster: Cluster) -> int:
    """Return when a day begins on a cluster. No day stands for the beginning of time."""
    if day is None:
        return 0
    return int(datetime.combine(day, time(), cluster.zone).timestamp())


class Rate(models.Model):
    class Rule(models.TextChoices):
        LARGER_SHARE = "larger_share", "rate × the larger of cores and memory share × hours"
        BILLING = "billing", "rate × Slurm's billing × QOS usage factor × hours"
        CORES = "cores", "rate × cores × hours"

    queue = models.ForeignKey(Queue, models.CASCADE, related_name="rates")
    valid_from = models.DateField(
        null=True, blank=True, validators=[validate_year], help_text=_VALID_FROM
    )
    rule = models.CharField(max_length=16, choices=Rule, default=Rule.LARGER_SHARE)
    rate = models.DecimalField(max_digits=12, decimal_places=6, validators=[MinValueValidator(0)])
    cores_per_node = models.PositiveIntegerField(
        null=True, blank=True, help_text="With memory, sets one core's share. Blank: the queue's."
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

    def save(self, *args: Any, **kwargs: Any) -> None:
        if self.rule == Rate.Rule.LARGER_SHARE and not self.mem_gib_per_node:
            self._copy_node_size()
        super().save(*args, **kwargs)

    def clean(self) -> None:
        if bool(self.cores_per_node) != bool(self.mem_gib_per_node):
            raise ValidationError("Give both cores and memory per node, or neither.")
        needs_queues_size = self.rule == Rate.Rule.LARGER_SHARE and not self.mem_gib_per_node
        if needs_queues_size and not self.queue.has_node_size:
            raise ValidationError(
                "This rule needs a node's cores and memory, and the queue has none. "
                "Give them here, or choose another rule."
            )

    @property
    def terms(self) -> str:
        """The rate in words."""
        words = self.get_rule_display().replace("rate", f"{self.rate.normalize():f}", 1)
        if self.rule == Rate.Rule.LARGER_SHARE and self.mem_gib_per_node:
            memory = f"{self.mem_gib_per_node.normalize():f} GiB"
            words += f", on nodes of {self.cores_per_node} cores and {memory}"
        return words

    def _copy_node_size(self) -> None:
        """Keep the queue's node size with the rate, so that new hardware reprices no old run."""
        queue = self.queue
        if queue.cores_per_node and queue.memory_per_node_bytes:
            self.cores_per_node = queue.cores_per_node
            self.mem_gib_per_node = round(Decimal(queue.memory_per_node_bytes) / GIB, 6)


class Price(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="prices")
    valid_from = models.DateField(
        null=True, blank=True, validators=[validate_year], help_text=_VALID_FROM
    )
    per_service_unit = models.DecimalField(
        max_digits=12, decimal_places=6, validators=[MinValueValidator(0)]
    )
    currency = models.CharField(
        max_length=8, blank=True, help_text="Such as EUR or $. Blank: that of the price before."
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
        return f"{self.per_service_unit} from {self.valid_from or 'the beginning'}"

    @cached_property
    def since(self) -> int:
        return first_second(self.valid_from, self.cluster)


def validate_currency_changes(prices: Iterable[Price]) -> None:
    """A statement has one currency, so a new one must begin with a month."""
    named = [price for price in prices if price.currency]
    named.sort(key=lambda price: price.valid_from or date.min)
    for earlier, later in pairwise(named):
        if later.currency != earlier.currency and later.valid_from and later.valid_from.day != 1:
            raise ValidationError(
                f"The currency would change from {earlier.currency} to {later.currency} on "
                f"{later.valid_from}. It can change only on the first day of a month."
            )


class ClosedPrice(models.Model):
    """A price that was billed on some days of a closed month. It holds there for good."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="closed_prices")
    first_day = models.DateField()
    after_last_day = models.DateField()
    per_service_unit = models.FloatField()
    currency = models.CharField(max_length=8)

    def __str__(self) -> str:
        return f"{self.per_service_unit} {self.currency} from {self.first_day}"

    @cached_property
    def since(self) -> int:
        return first_second(self.first_day, self.cluster)

    @cached_property
    def before(self) -> int:
        return first_second(self.after_last_day, self.cluster)


class Repricing(models.Model):
    """Runs whose figures have yet to be worked out again.

    It is stored with the change that calls for it, so a crash cannot lose it. A blank queue means
    all of them, and `after_job` is the primary key that the work has reached.
    """

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="repricings")
    queue = models.CharField(max_length=255, blank=True)
    since = models.BigIntegerField(default=0)
    before = models.BigIntegerField(null=True)
    after_job = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.cluster} {self.queue}"
