"""The GPUs that a cluster is seen to have."""

from typing import Any, Self

from django.db import models

from jobs.models.cluster import Cluster

# A model on which nothing has run for this long may be gone.
_IN_USE_SECONDS = 90 * 86400
# Frameworks hold more than their tensors, and the next input may be larger.
_MEMORY_HEADROOM = 1.25
_SMALLER_SHARE = 0.6


class GpuModelQuerySet(models.QuerySet["GpuModel"]):
    """These rows name nobody. Each argument is a number, or SQL for one."""

    def in_use_at(self, moment: Any) -> Self:
        return self.exclude(name="").filter(last_used__gte=moment - _IN_USE_SECONDS)

    def smaller(self, *, than_bytes: Any, holding_bytes: Any) -> Self:
        return self.filter(
            memory_bytes__gte=holding_bytes * _MEMORY_HEADROOM,
            memory_bytes__lte=than_bytes * _SMALLER_SHARE,
        )


class GpuModel(models.Model):
    """One model of GPU, or size of MIG slice, in one queue. Null is not known."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="gpu_models", db_index=False)
    queue = models.TextField()
    # This is blank where Slurm's records give no type.
    name = models.TextField()
    memory_bytes = models.BigIntegerField(null=True)
    # The least that Slurm billed for one, besides 1 for each core.
    billing = models.FloatField(null=True)
    # The start of the first run for which Slurm itself measured some use.
    sampled_since = models.BigIntegerField(null=True)
    last_used = models.BigIntegerField()

    objects = GpuModelQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "queue", "name"], name="gpu_model_key")
        ]

    def __str__(self) -> str:
        return f"{self.name} in {self.queue}"
