"""What has changed in closed months since they were billed.

An adjustment is what a month's runs are charged today, less all that has been billed for that
month on any statement. Closing the month that carries it therefore settles it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import date
from typing import NamedTuple

from django.db.models import Sum

from jobs.models import Cluster, Job, MonthlyUsage
from reports.billing.charges import Accounts, Charge, job_charges, only
from reports.billing.months import ONE_MONTH
from reports.billing.terms import BillingTerms
from reports.models.statements import BilledJob, BilledMember, ClosedMonth

# A member's change that would be written as 0.00 SU waits until it has grown.
SMALLEST_ADJUSTMENT_MICRO_SU = 5000
# A run that goes on after its month is closed is split anew, which can move this much.
SPLITTING_ERROR_MICRO_SU = 2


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
    open_terms: BillingTerms,
    closed_months: Mapping[date, ClosedMonth],
    accounts: Accounts,
) -> Iterator[Charge]:
    """Yield the changes to the closed months that lead up to an open one, job by job."""
    months = []
    earlier = open_terms.month - ONE_MONTH
    while earlier in closed_months:
        months.append(earlier)
        earlier -= ONE_MONTH
    if not months:
        return

    for month, members in _changed_members(cluster, months, accounts).items():
        terms = _terms_for(closed_months[month], open_terms)
        for run, micro_su in _changes(cluster, month, members).items():
            yield Charge(
                for_month=month,
                account=run.account,
                user=run.user,
                micro_su=micro_su,
                cost_micros=terms.cost_micros(micro_su, run.priced_at),
                job_id=run.job_id,
                priced_at=run.priced_at,
            )


def _changed_members(
    cluster: Cluster, months: list[date], accounts: Accounts
) -> dict[date, set[_Member]]:
    """Compare sums first, so that runs are read only where something has changed.

    The database compares them, as `Sums` would hand over every member of every closed month.
    """
    usage = only(accounts, MonthlyUsage.objects.filter(cluster=cluster, day__in=months))
    charged = usage.values_list("day", "account", "user").annotate(total=Sum("charge_micro_su"))
    lines = only(accounts, BilledMember.objects.filter(cluster=cluster, for_month__in=months))
    billed = lines.values_list("for_month", "account", "user").annotate(total=Sum("micro_su"))
    charged = charged.exclude(total=0)
    billed = billed.exclude(total=0)

    differences: Counter[tuple[date, _Member]] = Counter()
    for month, account, user, micro_su in charged.difference(billed):
        differences[month, _Member(account, user)] += micro_su
    for month, account, user, micro_su in billed.difference(charged):
        differences[month, _Member(account, user)] -= micro_su

    changed = defaultdict(set)
    for (month, member), micro_su in differences.items():
        if abs(micro_su) > SMALLEST_ADJUSTMENT_MICRO_SU:
            changed[month].add(member)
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
        if abs(micro_su) > SPLITTING_ERROR_MICRO_SU and _Member(run.account, run.user) in members
    }


def _terms_for(closed: ClosedMonth, open_terms: BillingTerms) -> BillingTerms:
    """A closed month keeps its prices, unless they are in another currency than the open one's."""
    if closed.currency and closed.currency != open_terms.currency:
        return open_terms
    return BillingTerms.of_closed(closed)
