"""Closed months, and credits. An open month is not stored: it is worked out from the runs."""

from datetime import date
from decimal import Decimal
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from django.urls import reverse

from jobs.models import Account, Cluster
from jobs.models.gate import OwnedQuerySet
from jobs.models.rates import validate_year
from reports.periods import today


class ClosedMonth(models.Model):
    """A month whose statement is final, with the settings that it was closed under."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="closed_months")
    # Its first day.
    month = models.DateField()
    closed_at = models.DateTimeField()
    closed_by = models.CharField(max_length=150)
    timezone = models.CharField("time zone", max_length=64)
    # Blank if the month had no price.
    currency = models.CharField(max_length=8, blank=True)
    # The price of a service unit, by the epoch second from which it held.
    prices = models.JSONField()
    # Each account's parent, by name.
    parents = models.JSONField()

    class Meta:
        ordering = ["-month"]
        constraints = [models.UniqueConstraint(fields=["cluster", "month"], name="closedmonth_key")]

    def __str__(self) -> str:
        return f"{self.cluster}, {self.month:%B %Y}"

    def get_absolute_url(self) -> str:
        return reverse("statement", args=[self.cluster.name, f"{self.month:%Y-%m}"])

    @property
    def day_closed(self) -> date:
        return self.closed_at.astimezone(ZoneInfo(self.timezone)).date()


class BilledCharge(models.Model):
    """A line of a closed month. `reports.billing.charges.Charge` explains the fields."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    # The month whose statement it is on.
    month = models.DateField()
    for_month = models.DateField(null=True)
    account = models.TextField()
    user = models.TextField()
    micro_su = models.BigIntegerField()
    cost_micros = models.BigIntegerField()
    reason = models.TextField()

    objects = OwnedQuerySet["BilledCharge"].as_manager()

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{self.month:%Y-%m} {self.account} {self.user}"


class BilledJob(BilledCharge):
    job_id = models.TextField()
    priced_at = models.BigIntegerField()

    class Meta:
        indexes = [
            models.Index(fields=["cluster", "month", "account"], name="billedjob_by_month"),
            models.Index(fields=["for_month", "user"], name="billedjob_by_origin"),
        ]


class BilledMember(BilledCharge):
    """The sum of a member's `BilledJob` rows, so that most pages need not read those."""

    class Meta:
        indexes = [
            models.Index(fields=["cluster", "month", "account"], name="billedmember_by_month"),
            models.Index(fields=["user"], name="billedmember_by_user"),
        ]


class Credit(models.Model):
    """Service units that are given back to an account."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="credits")
    day = models.DateField(
        validators=[validate_year],
        help_text="It goes on this month's statement, at this day's price.",
    )
    service_units = models.DecimalField(
        max_digits=14, decimal_places=2, validators=[MinValueValidator(Decimal("0.01"))]
    )
    reason = models.CharField(max_length=255, help_text="The group reads this on its statement.")

    class Meta:
        ordering = ["-day"]

    def __str__(self) -> str:
        return f"{self.account}, {self.service_units:,} SU on {self.day}"

    def clean(self) -> None:
        if not (self.account_id and self.day):
            return
        if self.is_billed:
            problem = f"{self.day:%B %Y} is closed. Choose a day in an open month."
            raise ValidationError({"day": problem})
        cluster = self.account.cluster
        latest = today([cluster])
        if self.day > latest:
            raise ValidationError({"day": f"It must not be after today, {latest} on {cluster}."})

    @property
    def month(self) -> date:
        return self.day.replace(day=1)

    @property
    def is_billed(self) -> bool:
        closed = ClosedMonth.objects.filter(cluster=self.account.cluster_id, month=self.month)
        return closed.exists()
