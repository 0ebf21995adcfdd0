"""The amounts that a statement is made of, as the runs and credits give them today."""

from collections.abc import Collection, Iterator
from datetime import date
from typing import Any, NamedTuple, TypeVar

from django.db.models import Q, QuerySet

from jobs.figures.pricing import MICRO
from jobs.models import Cluster, JobQuerySet, User
from jobs.models.rates import first_second
from jobs.sums.dimensions import ACCOUNT, USER
from jobs.sums.measures import COST, SERVICE_UNITS
from jobs.sums.spreading import spread
from reports.billing.months import ONE_MONTH, period_of, ran_in
from reports.billing.terms import BillingTerms
from reports.models.statements import Credit
from reports.query.sums import Sums

# The names of the accounts to read. None stands for all of them.
Accounts = Collection[str] | None
_Rows = TypeVar("_Rows", bound=QuerySet[Any])


class Charge(NamedTuple):
    """An exact amount, in millionths. One that is given back is negative."""

    # The month in which the resources were used. None for a credit.
    for_month: date | None
    account: str
    user: str
    micro_su: int
    cost_micros: int
    # Why a credit was given.
    reason: str = ""
    # These two are left out where the charge is a sum over many jobs.
    job_id: str = ""
    priced_at: int = 0


def only(accounts: Accounts, rows: _Rows) -> _Rows:
    if accounts is None:
        return rows
    return rows.filter(account__in=accounts)


def member_charges(cluster: Cluster, month: date, accounts: Accounts) -> Iterator[Charge]:
    where = Q() if accounts is None else Q(account__in=accounts)
    sums = Sums(cluster, period_of(month), User.operator(), where)
    for (account, user), used in sums.by_each((ACCOUNT, USER), [SERVICE_UNITS, COST]).items():
        if used["charge_micro_su"]:
            yield Charge(month, account, user, used["charge_micro_su"], used["cost_micros"])


def job_charges(cluster: Cluster, month: date, jobs: JobQuerySet) -> Iterator[Charge]:
    """Split each run between months as the stored sums do, so that both add up to the same."""
    since, before = period_of(month).bounds(cluster.zone)
    runs = ran_in(cluster, month, jobs).filter(charge_micro_su__gt=0)
    # The filters leave no null start or charge, which the column types cannot show.
    rows: QuerySet[Any, Any] = runs.values_list(
        "account", "user", "job_id", "start", "until", "charge_micro_su", "cost_micros", named=True
    )
    for run in rows.iterator():
        totals = (run.charge_micro_su, run.cost_micros or 0)
        micro_su, cost_micros = spread(totals, run.start, run.until, since, before)
        if micro_su or cost_micros:
            yield Charge(
                for_month=month,
                account=run.account,
                user=run.user,
                micro_su=micro_su,
                cost_micros=cost_micros,
                job_id=run.job_id,
                priced_at=run.start,
            )


def credit_charges(
    cluster: Cluster, month: date, accounts: Accounts, terms: BillingTerms
) -> Iterator[Charge]:
    credits = Credit.objects.filter(
        account__cluster=cluster, day__gte=month, day__lt=month + ONE_MONTH
    )
    for credit in credits.select_related("account"):
        if accounts is not None and credit.account.name not in accounts:
            continue
        micro_su = -int(credit.service_units * MICRO)
        yield Charge(
            for_month=None,
            account=credit.account.name,
            user="",
            micro_su=micro_su,
            cost_micros=terms.cost_micros(micro_su, first_second(credit.day, cluster)),
            reason=credit.reason,
        )
