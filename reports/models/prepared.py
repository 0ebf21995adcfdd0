"""Answers that were worked out ahead. They can be deleted, and `reports.prepared` keeps them."""

from django.db import models

from jobs.models import Cluster
from jobs.models.gate import OwnedQuerySet


class Preparation(models.Model):
    """One question, answered for one cluster and period. Its times are epoch seconds."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    question = models.TextField()
    since = models.BigIntegerField()
    before = models.BigIntegerField()
    # When its runs were read, and the key of the latest `Revision` of them at that moment.
    prepared_at = models.BigIntegerField()
    revision = models.BigIntegerField()
    # No page reads it until all of its rows have been written.
    is_complete = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"{self.question} of {self.cluster}"


class PreparedRow(models.Model):
    """The gate treats it like a run of this login, charged to this account.

    Where it rests on the runs of several logins or accounts, that column is blank.
    """

    preparation = models.ForeignKey(Preparation, models.CASCADE, related_name="+", db_index=False)
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    user = models.TextField()
    account = models.TextField()

    class Meta:
        abstract = True


class PreparedAnswer(PreparedRow):
    # What else it is about, such as a node, a workload or the order of a list.
    key = models.TextField()
    value_json = models.TextField()

    objects = OwnedQuerySet["PreparedAnswer"].as_manager()

    class Meta:
        indexes = [models.Index(fields=["preparation", "user", "key"], name="answer_by_key")]

    def __str__(self) -> str:
        return f"{self.user} {self.account} {self.key}"


class PreparedWorkload(PreparedRow):
    """The runs of one workload that were charged to one account.

    It has columns in place of JSON, so that the database can sort and add up very many.
    """

    workload = models.TextField()
    # These are the fields of `Variant`.
    variant_run_id = models.BigIntegerField(null=True)
    variant_words = models.TextField(default="")
    fix = models.TextField()
    # The fix or the variant then rests on runs that a lead of this account may not see.
    has_other_accounts = models.BooleanField()
    # While this stays the same, the row need not be worked out again.
    evidence_digest = models.TextField(default="")

    # `Charges` has the same fields.
    runs = models.BigIntegerField()
    service_units = models.FloatField(null=True)
    unused_service_units = models.FloatField(null=True)
    avoidable_service_units = models.FloatField(null=True)
    saved_service_units = models.FloatField()
    cuts = models.BigIntegerField(default=0)
    fatal_cuts = models.BigIntegerField(default=0)

    objects = OwnedQuerySet["PreparedWorkload"].as_manager()

    class Meta:
        indexes = [
            # The condition keeps a sum of all rows off this index, which reads them out of order.
            models.Index(
                fields=["preparation", "avoidable_service_units"],
                condition=models.Q(avoidable_service_units__isnull=False),
                name="workload_by_waste",
            ),
            models.Index(fields=["preparation", "user"], name="workload_by_user"),
        ]

    def __str__(self) -> str:
        return f"{self.user} {self.workload}"


class CatalogueEntry(models.Model):
    """The runs of one day that have one value in one column. It is never shown to anyone."""

    preparation = models.ForeignKey(Preparation, models.CASCADE, related_name="+", db_index=False)
    column = models.TextField()
    # It counts from 1 January 1970.
    day = models.BigIntegerField()
    text = models.TextField(default="")
    number = models.BigIntegerField(null=True)
    # Null if there are too many to be worth keeping.
    run_pks = models.JSONField(null=True)

    class Meta:
        indexes = [models.Index(fields=["preparation", "column", "day"], name="entry_by_column")]

    def __str__(self) -> str:
        return f"{self.column} on day {self.day}"
