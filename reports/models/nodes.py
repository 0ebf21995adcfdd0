"""Surveys of a busy cluster's nodes, kept so that no page waits for one."""

from django.db import models

from jobs.models import Cluster


class NodeSurvey(models.Model):
    """Its times are epoch seconds."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    since = models.BigIntegerField()
    before = models.BigIntegerField()
    counted_at = models.BigIntegerField()

    def __str__(self) -> str:
        return f"{self.cluster} at {self.counted_at}"


class SurveyedNode(models.Model):
    """The two texts are JSON: a `Verdict` and its `Evidence`, from `reports.nodes`."""

    survey = models.ForeignKey(NodeSurvey, models.CASCADE, related_name="nodes", db_index=False)
    name = models.TextField()
    is_suspect = models.BooleanField()
    # Its place in the list, from 0.
    rank = models.IntegerField()
    verdict = models.TextField()
    evidence = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["survey", "name"], name="surveyed_node_key")]

    def __str__(self) -> str:
        return self.name
