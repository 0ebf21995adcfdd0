"""The recent changes to a cluster's runs, by which a prepared answer knows what it has missed."""

from django.db import models

from jobs.models.cluster import Cluster


class Revision(models.Model):
    """It is written under the cluster's lock, so a later one always has a higher primary key."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="revisions")
    made_at = models.BigIntegerField()
    # After a repricing or a rebuild, any run may be different.
    reaches_every_run = models.BooleanField(default=False)
    # Otherwise, the workloads with a new or changed run, each as a login and the workload's name.
    workloads = models.JSONField(default=list)
    # No new or changed run has an `until` before this, or had one.
    earliest_until = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.cluster} at {self.made_at}"
