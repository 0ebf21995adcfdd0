"""What the periodic work has prepared about waits, so that no page has to load the learner."""

from django.db import models

from jobs.models import Cluster


class FittedTrees(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    fit_time = models.BigIntegerField()
    # Blank where there was too little to learn from.
    trees_json = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "fit_time"], name="fitted_trees_key")
        ]

    def __str__(self) -> str:
        return f"{self.cluster} at {self.fit_time}"


class ForecastReview(models.Model):
    """The latest look back at a cluster's forecasts: how to correct them, and how they did."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="+")
    review_time = models.BigIntegerField()
    # If either of these changes, the trees are fitted again.
    method_version = models.IntegerField()
    runs_known = models.BigIntegerField()
    bound_correction = models.JSONField()
    accuracy = models.JSONField(null=True)

    def __str__(self) -> str:
        return f"{self.cluster} at {self.review_time}"


class QueueOutlook(models.Model):
    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="+")
    prepared_at = models.BigIntegerField()
    # Forecasts come from the latest waits alone, for want of history.
    is_rough = models.BooleanField()
    waits_by_queue = models.JSONField()
    # The sizes of job that are common in each queue, each with the forecast for a new one.
    common_sizes = models.JSONField()

    def __str__(self) -> str:
        return str(self.cluster)


class JobForecast(models.Model):
    """Every poll replaces the queue's rows, so this names its job and does not point to it."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    job_key = models.TextField(db_index=True)
    queue = models.TextField()
    qos = models.TextField("QOS")
    median_seconds = models.BigIntegerField()
    ninetieth_percentile_seconds = models.BigIntegerField()

    def __str__(self) -> str:
        return self.job_key
