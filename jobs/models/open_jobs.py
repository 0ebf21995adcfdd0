"""What must be remembered between one part of a PBS log and the next."""

from django.db import models

from jobs.models.cluster import Cluster


class OpenPbsJob(models.Model):
    """A job that has not ended. The log records its deletion with nothing but its id."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="open_pbs_jobs")
    full_id = models.TextField()
    latest_entry = models.TextField()

    def __str__(self) -> str:
        return self.full_id
