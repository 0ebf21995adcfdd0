"""Answers about many runs, which the periodic work prepares so that no page waits for them."""

from collections.abc import Iterable
from typing import Self

from django.db import models, transaction

from jobs import present
from jobs.models import Cluster
from reports.periods import Period

# Up to this many runs, a page works its answer out afresh.
MANY_RUNS = 10_000
# An older answer means that the periodic work has stopped.
MAX_AGE_SECONDS = 3600


class PreparedAnswerQuerySet(models.QuerySet["PreparedAnswer"]):
    def usable(self, cluster: Cluster, period: Period) -> Self:
        since, before = period.bounds(cluster.zone)
        recent = self.filter(prepared_at__gte=present.now() - MAX_AGE_SECONDS)
        return recent.filter(cluster=cluster, since=since, before=before)

    @transaction.atomic
    def replace(
        self,
        cluster: Cluster,
        period: Period,
        prepared_at: int,
        answers: Iterable["PreparedAnswer"],
    ) -> None:
        """Put these answers in the place of the cluster's answers in this queryset."""
        answers = list(answers)
        for answer in answers:
            answer.cluster = cluster
            answer.since, answer.before = period.bounds(cluster.zone)
            answer.prepared_at = prepared_at
        self.filter(cluster=cluster).delete()
        self.bulk_create(answers)


class PreparedAnswer(models.Model):
    class Question(models.TextChoices):
        NOTES = "notes", "How many of an account's runs show each note?"
        TOTALS = "totals", "What do the runs in a list add up to?"
        FIRST_PAGE = "first_page", "What is on the first page of a list?"
        STEPS = "steps", "What do the steps of a person's large pipeline runs add up to?"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    question = models.CharField(max_length=16, choices=Question)
    # An account or a login. For a list, blank is everyone.
    subject = models.TextField()
    sort = models.CharField(max_length=16, blank=True)
    since = models.BigIntegerField()
    before = models.BigIntegerField()
    prepared_at = models.BigIntegerField()
    answer = models.JSONField()

    objects = PreparedAnswerQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "subject", "question", "sort"], name="prepared_answer_key"
            )
        ]

    def __str__(self) -> str:
        return f"{self.question} {self.subject} {self.sort}"
