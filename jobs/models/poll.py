"""Where each piece of periodic work has got to, and how it last went."""

from django.core.validators import MinValueValidator
from django.db import models

from jobs.models.cluster import Cluster

MIN_STALL_SECONDS = 600
STALL_INTERVALS = 5


class Poll(models.Model):
    # Null for work that is done once for the whole portal.
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="polls", null=True)
    source = models.CharField(max_length=32)
    is_on = models.BooleanField("on", default=True)
    interval_seconds = models.PositiveIntegerField(validators=[MinValueValidator(1)])
    cursor = models.JSONField(default=dict, editable=False)
    due_at = models.BigIntegerField(default=0, editable=False)

    tried_at = models.BigIntegerField(null=True, editable=False)
    succeeded_at = models.BigIntegerField(null=True, editable=False)
    # What the source complained of in the last good poll, though it gave its answer.
    warning = models.TextField(default="", editable=False)

    failures = models.IntegerField("failures in a row", default=0, editable=False)
    # When the first of those failures was. Null while the poll succeeds.
    failing_since = models.BigIntegerField(null=True, editable=False)
    error = models.TextField(editable=False)
    fix = models.TextField(default="", editable=False)

    refused = models.BigIntegerField("records refused", default=0, editable=False)
    last_refusal = models.TextField(editable=False)
    refused_at = models.BigIntegerField(null=True, editable=False)

    lease_holder = models.CharField(max_length=32, editable=False)
    lease_until = models.BigIntegerField(default=0, editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "source"], name="poll_key"),
            models.UniqueConstraint(
                fields=["source"], condition=models.Q(cluster=None), name="portal_poll_key"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.cluster or 'portal'} {self.source}"

    def has_stalled(self, now: float) -> bool:
        if not self.is_on:
            return False
        if self.succeeded_at is None:
            return self.failures > 0
        patience_seconds = max(STALL_INTERVALS * self.interval_seconds, MIN_STALL_SECONDS)
        return now - self.succeeded_at > patience_seconds
