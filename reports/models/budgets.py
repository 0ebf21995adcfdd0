"""What an account may spend."""

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models

from jobs.models import Account
from jobs.models.rates import validate_year


class Budget(models.Model):
    account = models.ForeignKey(
        Account, models.CASCADE, related_name="budgets", help_text="Accounts below it count too."
    )
    first_day = models.DateField(validators=[validate_year])
    last_day = models.DateField(validators=[validate_year])
    service_units = models.PositiveBigIntegerField(validators=[MinValueValidator(1)])

    class Meta:
        ordering = ["-first_day"]

    def __str__(self) -> str:
        return f"{self.account}, {self.first_day} to {self.last_day}"

    def clean(self) -> None:
        if not (self.account_id and self.first_day and self.last_day):
            return
        if self.last_day < self.first_day:
            raise ValidationError({"last_day": "It must not be before the first day."})
        # This is no database constraint, because release 1.0 may have stored such twins.
        twins = self.account.budgets.filter(first_day=self.first_day, last_day=self.last_day)
        if twins.exclude(pk=self.pk).exists():
            raise ValidationError(
                f"{self.account.name} already has a budget for these days. Change that one instead."
            )
