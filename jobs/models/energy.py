"""What turns energy into carbon, and the runs whose shares of their nodes are yet to be found."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from jobs.models.cluster import Cluster
from jobs.models.plain_queries import all_of
from jobs.models.rates import first_second, validate_year
from jobs.units import JOULES_PER_KWH

_END_OF_TIME = 2**62


class CarbonFactor(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="carbon_factors")
    valid_from = models.DateField(
        null=True,
        blank=True,
        validators=[validate_year],
        help_text="Applies to energy that is used on or after this day. Blank: all time.",
    )
    pue = models.FloatField(
        "PUE",
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(10)],
        help_text="The building's energy over its computers', such as 1.3. Blank: as before.",
    )
    carbon_grams_per_kwh = models.FloatField(
        "grams of CO₂e per kWh",
        null=True,
        blank=True,
        validators=[MinValueValidator(0), MaxValueValidator(5000)],
        help_text="Of the electricity that the site buys. Blank: as before.",
    )

    class Meta:
        ordering = [models.F("valid_from").asc(nulls_first=True)]
        constraints = [
            models.UniqueConstraint(fields=["cluster", "valid_from"], name="carbon_factor_key"),
            models.UniqueConstraint(
                fields=["cluster"],
                condition=models.Q(valid_from=None),
                name="carbon_factor_for_all_time",
            ),
        ]

    def __str__(self) -> str:
        return f"From {self.valid_from or 'the beginning'}"

    def clean(self) -> None:
        if self.pue is None and self.carbon_grams_per_kwh is None:
            raise ValidationError("Give a PUE, the grams for each kWh, or both.")


class CarbonTerms(NamedTuple):
    pue: float
    grams_per_kwh: float

    def milligrams(self, joules: float) -> float:
        return joules / JOULES_PER_KWH * self.pue * self.grams_per_kwh * 1000


class CarbonSpan(NamedTuple):
    since: int
    before: int
    terms: CarbonTerms


class CarbonHistory:
    """A cluster's PUE and intensity over time. Carbon is known only while it has both."""

    def __init__(self, cluster: Cluster) -> None:
        # By the moment from which each holds.
        self.changes: dict[int, CarbonTerms] = {}
        pue = None
        grams_per_kwh = None
        for factor in all_of(cluster.carbon_factors):
            if factor.pue is not None:
                pue = factor.pue
            if factor.carbon_grams_per_kwh is not None:
                grams_per_kwh = factor.carbon_grams_per_kwh
            if pue is not None and grams_per_kwh is not None:
                since = first_second(factor.valid_from, cluster)
                self.changes[since] = CarbonTerms(pue, grams_per_kwh)

    def at(self, moment: int) -> CarbonTerms | None:
        return next((span.terms for span in self.between(moment, moment + 1)), None)

    def between(self, since: int, before: int) -> Iterator[CarbonSpan]:
        """Yield each part of a time that has one set of terms."""
        for first, stop in pairwise([*self.changes, _END_OF_TIME]):
            if first < before and since < stop:
                yield CarbonSpan(max(first, since), min(stop, before), self.changes[first])


class NodeChange(models.Model):
    """Runs came or went on some nodes, so those beside them must be given their shares again.

    It is stored with the runs, so a crash cannot lose it.
    """

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="node_changes")
    since = models.BigIntegerField()
    before = models.BigIntegerField()
    nodes = models.JSONField()

    def __str__(self) -> str:
        return f"{self.cluster} from {self.since}"
