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
