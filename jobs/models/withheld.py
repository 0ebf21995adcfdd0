"""What a later file or poll must not bring back."""

from django.db import models

from jobs.models.cluster import Cluster


class DiscardedRecord(models.Model):
    """A record of a run that is known to be wrong. A file that still holds it changes nothing."""

    class Cause(models.TextChoices):
        CORRECTED = "corrected", "The scheduler corrected its end."
        REMOVED = "removed", "An admin removed it."

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="discarded_records")
    job_id = models.TextField("job id")
    submit = models.BigIntegerField()
    user = models.TextField()
    end = models.BigIntegerField(null=True)
    cause = models.TextField(choices=Cause)

    def __str__(self) -> str:
        return f"{self.cluster} / {self.job_id}"


class ForgottenLogin(models.Model):
    """A person who was erased. Records of the runs that they had by then are stored nameless."""

    # Null is every cluster, even one that is added later.
    cluster = models.ForeignKey(Cluster, models.CASCADE, null=True, related_name="+")
    login_digest = models.CharField(max_length=64)
    # Stands where the login stood, so that sums by person still add up.
    alias = models.TextField()
    forgotten_at = models.BigIntegerField()

    def __str__(self) -> str:
        return self.alias
