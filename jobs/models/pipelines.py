"""Pipeline runs, as sums of their tasks."""

from django.db import models

from jobs.models.cluster import Cluster
from jobs.models.gate import OwnedQuerySet


class PipelineStep(models.Model):
    """The tasks of one step of one pipeline run that were charged to one account."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    user = models.TextField()
    account = models.TextField()
    pipeline_key = models.TextField()
    pipeline_run = models.TextField()
    workload = models.TextField()

    first_submit = models.BigIntegerField()
    # A task that never started counts from when it ended.
    first_start = models.BigIntegerField()
    last_until = models.BigIntegerField()
    # Each attempt at a task is a job, and these three count jobs.
    jobs = models.BigIntegerField()
    failed = models.BigIntegerField()
    retries = models.BigIntegerField(default=0)
    # Tasks whose last attempt failed, and failed jobs whose sample is not known.
    lost = models.BigIntegerField(default=0)
    maybe_lost = models.BigIntegerField(default=0)
    running = models.BigIntegerField()
    waited_seconds = models.BigIntegerField()
    ran_seconds = models.BigIntegerField()
    charge_micro_su = models.BigIntegerField(null=True)
    # The folder of any one task, which tells the pipeline's own.
    task_folder = models.TextField()

    objects = OwnedQuerySet["PipelineStep"].as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["user", "last_until"], name="step_by_user"),
            models.Index(fields=["last_until"], name="step_by_time"),
            models.Index(fields=["pipeline_run"], name="step_by_pipeline"),
        ]

    def __str__(self) -> str:
        return f"{self.pipeline_run} {self.workload}"
