"""What has changed in closed months since they were billed.

An adjustment is what a month's runs are charged today, less all that has been billed for that
month on any statement. Closing the month that carries it therefore settles it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import date
from typing import NamedTuple

from django.db.models import Sum

from jobs.figures.pricing import DatedValues, PriceList
from jobs.models import Cluster, Job, MonthlyUsage
from reports.billing.charges import Accounts, Charge, job_charges, only
from reports.billing.months import ONE_MONTH
from reports.models.statements import BilledJob, BilledMember, ClosedMonth


class _Member(NamedTuple):
    account: str
    user: str


class _Run(NamedTuple):
    account: str
    user: str
    job_id: str
    priced_at: int


def adjustments(
    cluster: Cluster,
    open_month: date,
    closed_months: Mapping[date, ClosedMonth],
    accounts: Accounts,
    prices: PriceList,
) -> Iterator[Charge]:
    """Yield the changes to the closed months that lead up to an open one, job by job."""
    months = []
    earlier = open_month - ONE_MONTH
    while earlier in closed_months:
        months.append(earlier)
        earlier -= ONE_MONTH
    if not months:
        return

    for month, members in _changed_members(cluster, months, accounts).items():
        price_history = _prices_for(closed_months[month], prices)
        for run, micro_su in _changes(cluster, month, members).items():
            yield Charge(
                for_month=month,
                account=run.account,
                user=run.user,
                micro_su=micro_su,
                cost_micros=round(micro_su * (price_history.at(run.priced_at) or 0)),
                job_id=run.job_id,
                priced_at=run.priced_at,
            )


def _changed_members(
    cluster: Cluster, months: list[date], accounts: Accounts
) -> dict[date, set[_Member]]:
    """Compare sums first, so that runs are read only where something has changed."""
    usage = only(accounts, MonthlyUsage.objects.filter(cluster=cluster, day__in=months))
    charged = usage.values_list("day", "account", "user").annotate(total=Sum("charge_micro_su"))
    lines = only(accounts, BilledMember.objects.filter(cluster=cluster, for_month__in=months))
    billed = lines.values_list("for_month", "account", "user").annotate(total=Sum("micro_su"))
    charged = charged.exclude(total=0)
    billed = billed.exclude(total=0)

    changed = defaultdict(set)
    for month, account, user, _ in [*charged.difference(billed), *billed.difference(charged)]:
        changed[month].add(_Member(account, user))
    return changed


def _changes(cluster: Cluster, month: date, members: set[_Member]) -> dict[_Run, int]:
    """Return by how many millionths of an SU each of these members' runs has changed."""
    users = {member.user for member in members}
    changes: Counter[_Run] = Counter()
    for charge in job_charges(cluster, month, Job.objects.filter(user__in=users)):
        run = _Run(charge.account, charge.user, charge.job_id, charge.priced_at)
        changes[run] += charge.micro_su

    billed = BilledJob.objects.filter(cluster=cluster, for_month=month, user__in=users)
    for *names, micro_su in billed.values_list(*_Run._fields, "micro_su").iterator():
        changes[_Run(*names)] -= micro_su
    return {
        run: micro_su
        for run, micro_su in changes.items()
        if micro_su and _Member(run.account, run.user) in members
    }


def _prices_for(closed: ClosedMonth, today: PriceList) -> DatedValues[float]:
    """A closed month keeps its prices, unless they are in a currency that is no longer used."""
    if closed.currency and closed.currency != today.currency:
        return today.price_history
    return frozen_prices(closed)


def frozen_prices(closed: ClosedMonth) -> DatedValues[float]:
    history: DatedValues[float] = DatedValues()
    history.changes = {int(since): price for since, price in closed.prices.items()}
    return history
