"""Each workload's charges in a period, which the periodic work prepares for a busy cluster."""

from django.db import models

from jobs.models import Cluster
from jobs.models.gate import OwnedQuerySet


class PreparedRanking(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    since = models.BigIntegerField()
    before = models.BigIntegerField()
    # Null until all of its rows have been written.
    prepared_at = models.BigIntegerField(null=True)

    def __str__(self) -> str:
        return f"{self.cluster} from {self.since}"


class PreparedWorkload(models.Model):
    """The runs of one workload that were charged to one account."""

    ranking = models.ForeignKey(PreparedRanking, models.CASCADE, related_name="+", db_index=False)
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    user = models.TextField()
    account = models.TextField()
    workload = models.TextField()
    fix = models.TextField()
    # The fix then rests on runs that a lead of this account may not see.
    has_other_accounts = models.BooleanField()

    # `Charges` has the same fields.
    runs = models.BigIntegerField()
    service_units = models.FloatField(null=True)
    unused_service_units = models.FloatField(null=True)
    avoidable_service_units = models.FloatField(null=True)
    saved_service_units = models.FloatField()

    objects = OwnedQuerySet["PreparedWorkload"].as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["ranking", "avoidable_service_units"], name="workload_by_waste"),
            models.Index(fields=["ranking", "user"], name="workload_by_user"),
        ]

    def __str__(self) -> str:
        return f"{self.user} {self.workload}"


class PreparedHistory(models.Model):
    """The older runs of a heavy user's workload that were charged to one account, summed up."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    user = models.TextField(db_index=True)
    account = models.TextField()
    workload = models.TextField()
    prepared_at = models.BigIntegerField()
    # It holds the runs that had ended before this moment, and that were stored up to this key.
    ended_before = models.BigIntegerField()
    last_run_pk = models.BigIntegerField()
    groups_json = models.TextField()

    objects = OwnedQuerySet["PreparedHistory"].as_manager()

    def __str__(self) -> str:
        return f"{self.user} {self.workload}"
