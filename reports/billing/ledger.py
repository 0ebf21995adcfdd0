"""A cluster's months, open and closed, and the charges on each one's statement."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from jobs.figures.pricing import DatedValues, PriceList
from jobs.models import Cluster, DailyQueueUsage, Job
from jobs.models.accounts import AccountTree
from reports.billing.adjustments import adjustments, frozen_prices
from reports.billing.charges import (
    Accounts,
    Charge,
    credit_charges,
    job_charges,
    member_charges,
    only,
)
from reports.billing.months import ONE_MONTH, period_of
from reports.coverage.readiness import require_current_charges
from reports.models.statements import BilledJob, BilledMember, ClosedMonth, Credit

MEMBER_FIELDS = ("for_month", "account", "user", "micro_su", "cost_micros", "reason")


@dataclass(frozen=True)
class BillingTerms:
    """The settings that a month is billed under. A blank currency means that it has no price."""

    timezone: str
    currency: str
    prices: DatedValues[float]
    parents: dict[str, str]

    @cached_property
    def tree(self) -> AccountTree:
        return AccountTree(self.parents.items())


class Ledger:
    """It passes no gate: `Statement` decides what a person sees of it."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.closed_months = {closed.month: closed for closed in cluster.closed_months.all()}

    @cached_property
    def _prices(self) -> PriceList:
        return PriceList(self.cluster)

    @cached_property
    def _parents(self) -> dict[str, str]:
        return dict(self.cluster.accounts.values_list("name", "parent"))

    def months(self) -> set[date]:
        """Return the months that have a statement worth reading."""
        usage = DailyQueueUsage.objects.filter(cluster=self.cluster)
        used_days = usage.values_list("day", flat=True).distinct()
        credits = Credit.objects.filter(account__cluster=self.cluster)
        credited_days = credits.values_list("day", flat=True)
        months = {day.replace(day=1) for day in [*used_days, *credited_days]}
        for month in self.closed_months:
            months |= {month, month + ONE_MONTH}
        return months

    def terms(self, month: date) -> BillingTerms:
        closed = self.closed_months.get(month)
        if closed:
            return _frozen_terms(closed)
        prices = self._prices.price_history
        _, before = period_of(month).bounds(self.cluster.zone)
        has_price = prices.at(before - 1) is not None
        currency = self.cluster.currency if has_price else ""
        return BillingTerms(self.cluster.timezone, currency, prices, self._parents)

    def charges_by_member(self, month: date, accounts: Accounts = None) -> list[Charge]:
        """A member may have several."""
        if month in self.closed_months:
            billed = only(accounts, BilledMember.objects.filter(cluster=self.cluster, month=month))
            return [Charge(*row) for row in billed.values_list(*MEMBER_FIELDS)]
        own = member_charges(self.cluster, month, accounts)
        return self._with_adjustments_and_credits(own, month, accounts)

    def charges_by_job(self, month: date, accounts: Accounts = None) -> list[Charge]:
        if month in self.closed_months:
            billed = only(accounts, BilledJob.objects.filter(cluster=self.cluster, month=month))
            return [Charge(*row) for row in billed.values_list(*Charge._fields).iterator()]
        own = job_charges(self.cluster, month, only(accounts, Job.objects.all()))
        return self._with_adjustments_and_credits(own, month, accounts)

    def _with_adjustments_and_credits(
        self, own: Iterable[Charge], month: date, accounts: Accounts
    ) -> list[Charge]:
        require_current_charges([self.cluster])
        charges = [
            *own,
            *adjustments(self.cluster, month, self.closed_months, accounts, self._prices),
            *credit_charges(self.cluster, month, accounts, self._prices),
        ]
        # A rebuild may have begun while they were read.
        require_current_charges(Cluster.objects.filter(pk=self.cluster.pk))
        return charges


def _frozen_terms(closed: ClosedMonth) -> BillingTerms:
    return BillingTerms(closed.timezone, closed.currency, frozen_prices(closed), closed.parents)
