"""A cluster's months, open and closed, and the charges on each one's statement."""

from collections.abc import Iterable, Iterator
from datetime import date
from functools import cached_property

from jobs.models import Cluster, DailyQueueUsage, Job
from jobs.models.price_history import PriceHistory
from reports.billing.adjustments import adjustments
from reports.billing.charges import (
    Accounts,
    Charge,
    credit_charges,
    job_charges,
    member_charges,
    only,
)
from reports.billing.months import ONE_MONTH, period_of
from reports.billing.terms import BillingTerms
from reports.coverage.currency import shared_currency
from reports.coverage.readiness import require_current_charges
from reports.models.statements import BilledJob, BilledMember, Credit

MEMBER_FIELDS = ("for_month", "account", "user", "micro_su", "cost_micros", "reason")


class Ledger:
    """It passes no gate: `Statement` decides what a person sees of it."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.closed_months = {closed.month: closed for closed in cluster.closed_months.all()}

    @cached_property
    def _price_history(self) -> PriceHistory:
        return PriceHistory(self.cluster)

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
            return BillingTerms.of_closed(closed)
        return BillingTerms.of_open(self.cluster, month, self._price_history, self._parents)

    def charges_by_member(self, month: date, accounts: Accounts = None) -> list[Charge]:
        """A member may have several."""
        if month in self.closed_months:
            billed = only(accounts, BilledMember.objects.filter(cluster=self.cluster, month=month))
            return [Charge(*row) for row in billed.values_list(*MEMBER_FIELDS)]
        if self.terms(month).currency != shared_currency([self.cluster], period_of(month)):
            # The stored sums mix two currencies.
            return self.charges_by_job(month, accounts)
        own = member_charges(self.cluster, month, accounts)
        return self._with_adjustments_and_credits(own, month, accounts)

    def charges_by_job(self, month: date, accounts: Accounts = None) -> list[Charge]:
        if month in self.closed_months:
            billed = only(accounts, BilledJob.objects.filter(cluster=self.cluster, month=month))
            return [Charge(*row) for row in billed.values_list(*Charge._fields).iterator()]
        own = self._job_charges(month, accounts)
        return self._with_adjustments_and_credits(own, month, accounts)

    def _job_charges(self, month: date, accounts: Accounts) -> Iterator[Charge]:
        """A run that began under another currency is billed in the month's."""
        terms = self.terms(month)
        for charge in job_charges(self.cluster, month, only(accounts, Job.objects.all())):
            if self._price_history.currency_at(charge.priced_at) == terms.currency:
                yield charge
            else:
                cost_micros = terms.cost_micros(charge.micro_su, charge.priced_at)
                yield charge._replace(cost_micros=cost_micros)

    def _with_adjustments_and_credits(
        self, own: Iterable[Charge], month: date, accounts: Accounts
    ) -> list[Charge]:
        require_current_charges([self.cluster])
        terms = self.terms(month)
        charges = [
            *own,
            *adjustments(self.cluster, terms, self.closed_months, accounts),
            *credit_charges(self.cluster, month, accounts, terms),
        ]
        # A rebuild may have begun while they were read.
        require_current_charges(Cluster.objects.filter(pk=self.cluster.pk))
        return charges
