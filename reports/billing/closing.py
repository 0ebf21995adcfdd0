"""Closes a month, and says beforehand what may be wrong with it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from itertools import pairwise
from operator import attrgetter

from django.contrib.admin.models import ADDITION

from jobs import present
from jobs.models import Cluster, Job, User
from jobs.models.rates import ClosedPrice
from jobs.storing import sql, upkeep
from jobs.storing.history import COMMAND_LINE, note_change
from jobs.storing.table import locked
from reports.billing import runaways
from reports.billing.charges import Charge
from reports.billing.ledger import MEMBER_FIELDS, Ledger
from reports.billing.months import ONE_MONTH, has_ended, period_of, ran_in
from reports.billing.statements import Statement, Total
from reports.billing.terms import BillingTerms
from reports.coverage.recorded import Coverage
from reports.display.formatting import counted, to_the_cent
from reports.errors import BadRequestError
from reports.models.statements import BilledJob, BilledMember, ClosedMonth


def why_not_closable(cluster: Cluster, month: date) -> str:
    """Return nothing if it can be closed now."""
    if cluster.closed_months.filter(month=month).exists():
        return f"{month:%B %Y} is closed already"
    if not has_ended(cluster, month):
        return f"{month:%B %Y} has not ended yet"
    if upkeep.is_behind(cluster):
        return "the charges have yet to follow a change of rates, prices or time zone"
    return ""


def warnings_for(cluster: Cluster, month: date) -> Iterator[str]:
    """Yield the reasons to think that an open month's charges are wrong or incomplete."""
    period = period_of(month)
    coverage = Coverage(cluster)
    covered = coverage.dates_in(period)
    if not covered:
        yield "Coverage has a gap: the portal has no jobs for any part of this month."
    elif coverage.is_partial(period):
        yield (
            f"Coverage has a gap: the portal has jobs only for {' and '.join(covered)}. "
            "What is loaded after the month is closed becomes an adjustment."
        )

    jobs = ran_in(cluster, month, Job.objects.all())
    runaway = runaways.describe(runaways.still_running(jobs) | runaways.ended_late(jobs))
    if runaway:
        yield f"{runaway} {runaways.fix_for(cluster)}"

    uncharged = jobs.filter(charge_micro_su=None).count()
    if uncharged:
        yield f"No cores are recorded, and so nothing is charged, for {counted(uncharged, 'run')}."
    if not Ledger(cluster).terms(month).currency:
        yield "The month has no price or no currency, so it is billed in service units alone."
        return
    unpriced = jobs.filter(charge_micro_su__gt=0, cost_micros=None).count()
    if unpriced:
        yield f"No money is billed for {counted(unpriced, 'run')} from before the first price."


def close_month(
    cluster: Cluster, month: date, by: User | None, previewed_total: str | None = None
) -> None:
    """Freeze a month for good. `by` is None for a command."""
    with locked(cluster) as cluster:
        problem = why_not_closable(cluster, month)
        if problem:
            raise BadRequestError("month", problem)
        ledger = Ledger(cluster)
        statement = Statement(User.operator(), ledger, month)
        total = total_in_words(statement.total)
        if previewed_total not in (None, total):
            raise BadRequestError("month", "its total has changed since the preview")

        charges = ledger.charges_by_job(month)
        _store(BilledJob, Charge._fields, cluster, month, charges)
        _store(BilledMember, MEMBER_FIELDS, cluster, month, _summed_by_member(charges))
        terms = statement.terms
        closed = ClosedMonth.objects.create(
            cluster=cluster,
            month=month,
            closed_at=present.now_in(cluster.zone),
            closed_by=by.username if by else COMMAND_LINE,
            timezone=terms.timezone,
            currency=terms.currency,
            prices=terms.prices.changes,
            parents=terms.parents,
        )
        _freeze_prices(cluster, terms)
        note_change(closed, f"Closed at {total}.", by, ADDITION)


def total_in_words(total: Total) -> str:
    text = f"{total.service_units + total.adjustment_service_units:,.2f} SU"
    if total.cost is not None:
        text += f" and {to_the_cent(total.cost, total.currency)}"
    return text


def _freeze_prices(cluster: Cluster, terms: BillingTerms) -> None:
    """Keep a later change of price from the month's runs, so that pages agree with its bill."""
    prices = terms.prices_by_first_day
    for first_day, after_last_day in pairwise([*prices, terms.month + ONE_MONTH]):
        price = prices[first_day]
        if price is not None:
            ClosedPrice.objects.create(
                cluster=cluster,
                first_day=first_day,
                after_last_day=after_last_day,
                per_service_unit=price,
                currency=terms.currency,
            )


def _summed_by_member(charges: Iterable[Charge]) -> Iterator[Charge]:
    groups = defaultdict(list)
    for charge in charges:
        groups[charge.for_month, charge.account, charge.user, charge.reason].append(charge)
    for group in groups.values():
        yield group[0]._replace(
            micro_su=sum(charge.micro_su for charge in group),
            cost_micros=sum(charge.cost_micros for charge in group),
        )


def _store(
    table: sql.Table,
    fields: Sequence[str],
    cluster: Cluster,
    month: date,
    charges: Iterable[Charge],
) -> None:
    values_of = attrgetter(*fields)
    rows = [(cluster.pk, month, *values_of(charge)) for charge in charges]
    sql.insert(table, ("cluster_id", "month", *fields), rows)
