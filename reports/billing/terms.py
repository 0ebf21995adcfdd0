"""The settings that a month is billed under: today's while it is open, and then frozen."""

from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from zoneinfo import ZoneInfo

from jobs.figures.pricing import DatedValues
from jobs.models import Cluster
from jobs.models.accounts import AccountTree
from jobs.models.price_history import PriceHistory
from reports.billing.months import period_of
from reports.models.statements import ClosedMonth


@dataclass(frozen=True)
class BillingTerms:
    """A blank currency means that the month has no price."""

    month: date
    timezone: str
    currency: str
    # In that currency, for a run that started at any time.
    prices: DatedValues[float | None]
    parents: dict[str, str]

    @classmethod
    def of_closed(cls, closed: ClosedMonth) -> "BillingTerms":
        prices: DatedValues[float | None] = DatedValues()
        prices.changes = {int(since): price for since, price in closed.prices.items()}
        return cls(closed.month, closed.timezone, closed.currency, prices, closed.parents)

    @classmethod
    def of_open(
        cls, cluster: Cluster, month: date, history: PriceHistory, parents: dict[str, str]
    ) -> "BillingTerms":
        """What was priced in another currency takes the month's first price."""
        since, before = period_of(month).bounds(cluster.zone)
        prices: DatedValues[float | None] = DatedValues()
        last = history.at(before - 1)
        if last is None:
            return cls(month, cluster.timezone, "", prices, parents)

        first = history.at(since) or last
        for moment, price in history.changes.items():
            if price is None:
                prices.changes[moment] = None
            elif price.currency == last.currency:
                prices.changes[moment] = price.amount
            else:
                prices.changes[moment] = first.amount
        return cls(month, cluster.timezone, last.currency, prices, parents)

    @cached_property
    def tree(self) -> AccountTree:
        return AccountTree(self.parents.items())

    @property
    def prices_by_first_day(self) -> dict[date, float | None]:
        """What a service unit cost in the course of the month."""
        zone = ZoneInfo(self.timezone)
        since, before = period_of(self.month).bounds(zone)
        changes = [moment for moment in sorted(self.prices.changes) if since < moment < before]
        return {
            datetime.fromtimestamp(moment, zone).date(): self.prices.at(moment)
            for moment in [since, *changes]
        }

    def cost_micros(self, micro_su: int, priced_at: int) -> int:
        return round(micro_su * (self.prices.at(priced_at) or 0))
