"""Where each source of each cluster has got to."""

from django.core.validators import MinValueValidator
from django.db import models

from jobs.models.cluster import Cluster

MIN_STALL_SECONDS = 600


class Poll(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="polls")
    source = models.CharField(max_length=32)
    is_on = models.BooleanField("on", default=True)
    interval_seconds = models.PositiveIntegerField(validators=[MinValueValidator(1)])
    cursor = models.JSONField(default=dict, editable=False)
    due_at = models.BigIntegerField(default=0, editable=False)
    succeeded_at = models.BigIntegerField(null=True, editable=False)
    failures = models.IntegerField("failures in a row", default=0, editable=False)
    error = models.TextField(editable=False)
    refused = models.BigIntegerField("records refused", default=0, editable=False)
    last_refusal = models.TextField(editable=False)
    refused_at = models.BigIntegerField(null=True, editable=False)
    lease_holder = models.CharField(max_length=32, editable=False)
    lease_until = models.BigIntegerField(default=0, editable=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "source"], name="poll_key")]

    def __str__(self) -> str:
        return f"{self.cluster} {self.source}"

    def has_stalled(self, now: float) -> bool:
        if self.succeeded_at is None:
            return self.is_on and self.failures > 0
        return self.is_on and now - self.succeeded_at > max(
            5 * self.interval_seconds, MIN_STALL_SECONDS
        )
