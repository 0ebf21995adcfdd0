"""Where a job can be sent: queues, and Slurm's QOS. A blank limit or default is not known."""

from collections.abc import Collection

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from jobs.models.cluster import Cluster


class Queue(models.Model):
    """A Slurm partition, or a PBS or Grid Engine queue."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="queues")
    name = models.CharField(max_length=255)
    is_open = models.BooleanField(default=True, help_text="Offered by the cost estimator.")
    is_default = models.BooleanField(default=False)
    is_exclusive = models.BooleanField(default=False, help_text="Every job is given whole nodes.")
    # By TRES name in lower case. Memory is weighed per MiB.
    billing_weights = models.JSONField(default=dict, blank=True)

    nodes = models.PositiveIntegerField(null=True, blank=True)
    cores_per_node = models.PositiveIntegerField(null=True, blank=True)
    threads_per_core = models.PositiveIntegerField(null=True, blank=True)
    memory_per_node_bytes = models.PositiveBigIntegerField("memory per node", null=True, blank=True)
    gpus_per_node = models.PositiveIntegerField("GPUs per node", null=True, blank=True)
    gpu_types = models.JSONField("GPU types", default=list, blank=True)
    nodes_by_gpu_type = models.JSONField(default=dict, editable=False)

    watts_per_core = models.FloatField(
        null=True,
        blank=True,
        validators=[MinValueValidator(0.1), MaxValueValidator(1000)],
        help_text="What a node draws at work, less its GPUs, divided by its cores.",
    )
    watts_per_gpu = models.FloatField(
        "watts per GPU",
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(10_000)],
        help_text="What one whole card draws at work.",
    )

    default_seconds = models.PositiveBigIntegerField("default time limit", null=True, blank=True)
    default_cores_per_gpu = models.PositiveBigIntegerField(
        "default cores per GPU", null=True, blank=True
    )
    default_memory_per_core_bytes = models.PositiveBigIntegerField(
        "default memory per core", null=True, blank=True
    )
    default_memory_per_node_bytes = models.PositiveBigIntegerField(
        "default memory per node", null=True, blank=True
    )
    default_memory_per_gpu_bytes = models.PositiveBigIntegerField(
        "default memory per GPU", null=True, blank=True
    )

    qos = models.CharField(
        "QOS", max_length=255, blank=True, help_text="Its limits hold for every job in the queue."
    )
    max_seconds = models.PositiveBigIntegerField("longest time limit", null=True, blank=True)
    min_nodes = models.PositiveBigIntegerField("fewest nodes for one job", null=True, blank=True)
    max_nodes = models.PositiveBigIntegerField("most nodes for one job", null=True, blank=True)
    max_cores_per_node = models.PositiveBigIntegerField(
        "most cores per node", null=True, blank=True
    )
    max_memory_per_core_bytes = models.PositiveBigIntegerField(
        "most memory per core", null=True, blank=True
    )
    max_memory_per_node_bytes = models.PositiveBigIntegerField(
        "most memory per node", null=True, blank=True
    )
    # An empty list of what is allowed allows everything.
    allowed_qos = models.JSONField("allowed QOS", default=list, blank=True)
    denied_qos = models.JSONField("denied QOS", default=list, blank=True)
    allowed_accounts = models.JSONField(default=list, blank=True)
    denied_accounts = models.JSONField(default=list, blank=True)

    cores_total = models.IntegerField(null=True, editable=False)
    cores_busy = models.IntegerField(null=True, editable=False)
    cores_free = models.IntegerField(null=True, editable=False)
    gpus_total = models.IntegerField(null=True, editable=False)
    gpus_busy = models.IntegerField(null=True, editable=False)
    gpus_free = models.IntegerField(null=True, editable=False)

    class Meta:
        ordering = ["cluster_id", "name"]
        constraints = [models.UniqueConstraint(fields=["cluster", "name"], name="queue_key")]

    def __str__(self) -> str:
        return f"{self.cluster} / {self.name}"

    @property
    def most_nodes(self) -> int | None:
        """The most that one job can have: the queue's limit, or all its nodes if that is fewer."""
        known = [count for count in (self.max_nodes, self.nodes) if count]
        return min(known, default=None)

    @property
    def has_node_size(self) -> bool:
        return bool(self.cores_per_node and self.memory_per_node_bytes)

    @property
    def billing_weights_text(self) -> str:
        """The weights as slurm.conf would have them, such as "cpu=1,mem=0.25G,gres/gpu=20"."""
        parts = []
        for name, weight in sorted(self.billing_weights.items()):
            if name == "mem":
                parts.append(f"mem={weight * 1024:.12g}G")
            else:
                parts.append(f"{name}={weight:.12g}")
        return ",".join(parts)

    @staticmethod
    def default_among(queues: Collection["Queue"]) -> "Queue | None":
        """Return where a job goes if it names no queue: the one marked so, or the only one."""
        for queue in queues:
            if queue.is_default or len(queues) == 1:
                return queue
        return None


class Qos(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="qos_levels")
    name = models.CharField(max_length=255)
    usage_factor = models.FloatField(default=1)
    overrides_queue = models.BooleanField(default=False)
    # As sacctmgr spells them, such as DenyOnLimit.
    flags = models.JSONField(default=list)
    limits = models.JSONField(default=dict)

    class Meta:
        verbose_name = "QOS"
        verbose_name_plural = "QOS"
        ordering = ["cluster_id", "name"]
        constraints = [models.UniqueConstraint(fields=["cluster", "name"], name="qos_key")]

    def __str__(self) -> str:
        return self.name
