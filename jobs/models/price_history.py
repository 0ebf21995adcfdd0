"""What a service unit costs at any moment, and in which currency."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from jobs.models.plain_queries import all_of

if TYPE_CHECKING:
    from jobs.models.cluster import Cluster
    from jobs.models.rates import ClosedPrice, Price


class UnitPrice(NamedTuple):
    amount: float
    currency: str


class PriceHistory:
    """A cluster's prices, except in closed months, which keep those that they were billed at."""

    def __init__(self, cluster: "Cluster") -> None:
        prices = []
        closed_prices = []
        # A number with no currency is not money, so it is neither stored nor shown.
        if cluster.currency:
            prices = all_of(cluster.prices)
            closed_prices = all_of(cluster.closed_prices)

        moments = {0, *(price.since for price in prices)}
        for closed in closed_prices:
            moments |= {closed.since, closed.before}
        # By the moment from which each holds. None stands for a time with no price.
        self.changes: dict[int, UnitPrice | None] = {}
        previous = None
        for moment in sorted(moments):
            price = _in_force(moment, prices, closed_prices)
            if moment == 0 or price != previous:
                self.changes[moment] = price
            previous = price
        self._moments = list(self.changes)

    def at(self, moment: int) -> UnitPrice | None:
        latest_change = self._moments[bisect_right(self._moments, max(moment, 0)) - 1]
        return self.changes[latest_change]

    def currency_at(self, moment: int) -> str:
        price = self.at(moment)
        return price.currency if price else ""

    def currencies_between(self, since: int, before: int) -> set[str]:
        later_changes = [moment for moment in self._moments if since < moment < before]
        return {self.currency_at(moment) for moment in [since, *later_changes]} - {""}


def _in_force(
    moment: int, prices: Sequence["Price"], closed_prices: Sequence["ClosedPrice"]
) -> UnitPrice | None:
    for closed in closed_prices:
        if closed.since <= moment < closed.before:
            return UnitPrice(closed.per_service_unit, closed.currency)
    for price in reversed(prices):
        if price.since <= moment:
            return UnitPrice(float(price.per_service_unit), price.currency)
    return None
