"""What an account may spend."""

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models

from jobs.models import Account


class Budget(models.Model):
    account = models.ForeignKey(
        Account, models.CASCADE, related_name="budgets", help_text="Accounts below it count too."
    )
    first_day = models.DateField()
    last_day = models.DateField()
    service_units = models.PositiveBigIntegerField(validators=[MinValueValidator(1)])

    class Meta:
        ordering = ["-first_day"]

    def __str__(self) -> str:
        return f"{self.account}, {self.first_day} to {self.last_day}"

    def clean(self) -> None:
        days = [day for day in (self.first_day, self.last_day) if day]
        if days != sorted(days) or not all(1980 <= day.year <= 2100 for day in days):
            raise ValidationError(
                "The last day must not be before the first, and both must be from 1980 to 2100."
            )
