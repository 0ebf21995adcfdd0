"""Whether the costs of a period can be added up."""

from collections.abc import Iterable

from django.db.models import Min

from jobs import present
from jobs.models import Cluster
from reports.periods import Period


def shared_currency(clusters: Iterable[Cluster], period: Period) -> str:
    """Return the one currency of all the period's runs, or nothing if they have none or several."""
    currencies = {_currency_on(cluster, period) for cluster in clusters}
    if len(currencies) != 1:
        return ""
    return currencies.pop()


def _currency_on(cluster: Cluster, period: Period) -> str:
    history = cluster.price_history
    since, before = period.bounds(cluster.zone)
    before = min(before, present.now() + 1)
    if len(history.currencies_between(0, before)) > 1:
        # A run that began before the period has the currency of the day on which it began.
        carried_over = cluster.jobs.filter(start__lt=since, until__gt=since)
        since = carried_over.aggregate(first=Min("start", default=since))["first"]
    currencies = history.currencies_between(since, before)
    if len(currencies) != 1:
        return ""
    return currencies.pop()
