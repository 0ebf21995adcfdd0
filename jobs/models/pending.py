"""The queue as last seen."""

from django.db import models
from django.urls import reverse

from jobs.models.cluster import Cluster
from jobs.models.gate import OwnedQuerySet

MAX_ID_CHARACTERS_IN_URL = 100


class PendingJob(models.Model):
    """A waiting job, once for each queue and QOS that it asked for."""

    cluster = models.ForeignKey(
        Cluster, models.CASCADE, related_name="pending_jobs", db_index=False
    )
    job_id = models.TextField("job id")
    # The number before any _ or +, by which an array's tasks find their range.
    base_id = models.TextField(db_index=True)
    raw_id = models.TextField()
    name = models.TextField()
    user = models.TextField(db_index=True)
    account = models.TextField()
    queue = models.TextField()
    qos = models.TextField("QOS")
    reason = models.TextField()
    dependency = models.TextField()
    submit = models.BigIntegerField(null=True)
    eligible = models.BigIntegerField(null=True)
    start_estimate = models.BigIntegerField(null=True)
    time_limit_seconds = models.BigIntegerField(null=True)
    cores = models.BigIntegerField(null=True)
    nodes = models.BigIntegerField(null=True)
    gpus = models.BigIntegerField(null=True)
    memory_bytes = models.BigIntegerField(null=True)
    priority = models.BigIntegerField(null=True)
    # Null where sprio omits the job.
    age_points = models.BigIntegerField(null=True)
    assoc_points = models.BigIntegerField(null=True)
    fairshare_points = models.BigIntegerField(null=True)
    job_size_points = models.BigIntegerField(null=True)
    partition_points = models.BigIntegerField(null=True)
    qos_points = models.BigIntegerField(null=True)
    site_points = models.BigIntegerField(null=True)
    nice_points = models.BigIntegerField(null=True)
    tres_points = models.BigIntegerField(null=True)
    # Points by TRES, and every factor from 0 to 1.
    detail_json = models.TextField()
    # Among the eligible jobs of its queue, from 1.
    position = models.IntegerField(null=True)
    is_best_in_queue = models.BooleanField()
    is_best = models.BooleanField()

    objects = OwnedQuerySet["PendingJob"].as_manager()

    class Meta:
        verbose_name = "waiting job"

    def __str__(self) -> str:
        return self.job_id

    def get_absolute_url(self) -> str:
        # The id of an array lists its tasks, which can be more than a web server takes.
        is_short = len(self.job_id) <= MAX_ID_CHARACTERS_IN_URL
        return reverse("job", args=[self.cluster.name, self.job_id if is_short else self.base_id])
