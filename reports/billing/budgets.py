"""Reads what was charged against each budget, its recent pace, and what running jobs may add."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from datetime import date
from functools import cache

from django.db.models import F, FloatField, Q, QuerySet, Sum
from django.db.models.functions import Cast

from jobs import present
from jobs.figures.pricing import MICRO
from jobs.models import Cluster, Job, User
from jobs.models.accounts import AccountTree
from jobs.models.gate import ROOT
from jobs.sums.dimensions import ACCOUNT
from jobs.sums.measures import SERVICE_UNITS
from jobs.sums.time_steps import DAY
from reports.billing.budget_status import BudgetStatus
from reports.coverage.recorded import Coverage
from reports.models import Budget
from reports.models.statements import Credit
from reports.periods import EARLIEST_DAY, ONE_DAY, Period, start_of, today
from reports.query.sums import Sums
from reports.query.totals import Totals, with_parents
from reports.spans import Span

PACE_DAYS = 14
MAX_ACCOUNTS_NAMED = 5
# A rough forecast above this share of a budget is worth working out exactly.
_WORTH_A_LOOK = 0.8


class BudgetBook:
    """One cluster's budgets. It passes no gate."""

    def __init__(self, cluster: Cluster, tree: AccountTree) -> None:
        self.today = today([cluster])
        self._cluster = cluster
        self._tree = tree
        self._coverage = Coverage(cluster)

    def begun_by(self, day: date) -> QuerySet[Budget]:
        budgets = Budget.objects.filter(account__cluster=self._cluster, first_day__lte=day)
        return budgets.select_related("account__cluster")

    def in_force(self, day: date) -> QuerySet[Budget]:
        return self.begun_by(day).filter(last_day__gte=day)

    def status(self, budget: Budget, day: date) -> BudgetStatus:
        """Return how it stood at the end of a day, which must not be after today."""
        account = budget.account.name
        last = min(budget.last_day, day)
        first = min(budget.first_day, last - PACE_DAYS * ONE_DAY)
        charged = self._charged_by_day(account, first, last)
        credited = self._credited_by_day(account, budget.first_day, last)

        left_by_day = {}
        left_micro_su = budget.service_units * MICRO
        for each in _days(budget.first_day, last):
            left_micro_su += credited[each] - charged[each]
            left_by_day[each] = left_micro_su / MICRO

        is_current = last == self.today
        return BudgetStatus(
            budget=budget,
            left_by_day=left_by_day,
            unrecorded_days=self.unrecorded_days(budget.first_day, last),
            credited=credited.total() / MICRO,
            committed=self._committed(account) if is_current else 0,
            daily_pace=self._daily_pace(account, charged) if is_current else None,
            as_of=min(start_of(last + ONE_DAY, self._cluster), present.now()),
            is_current=is_current,
        )

    def unrecorded_days(self, first: date, last: date) -> set[date]:
        """Today is left out, as its jobs may be yet to come."""
        whole_days = _days(first, min(last, self.today - ONE_DAY))
        return {day for day in whole_days if not self._has_records(day)}

    def rough_shares(self, budgets: Iterable[Budget]) -> dict[Budget, float]:
        """Guess what share of each budget will be spent by its end, in a few queries for all."""

        @cache
        def charged_since(first: date) -> dict[str, Totals]:
            return with_parents(
                self._sums(first, self.today).by(ACCOUNT, [SERVICE_UNITS]), self._tree
            )

        def spent(budget: Budget, first: date) -> float:
            return (
                charged_since(first).get(budget.account.name, Totals())["charge_micro_su"] / MICRO
            )

        shares = {}
        for budget in budgets:
            # The shorter span catches a group that has only just begun.
            pace = max(spent(budget, self.today - days * ONE_DAY) / days for days in (2, PACE_DAYS))
            days_left = (budget.last_day - self.today).days + 1
            forecast = spent(budget, budget.first_day) + pace * days_left
            shares[budget] = forecast / budget.service_units
        return shares

    def _sums(self, first: date, last: date, account: str = ROOT) -> Sums:
        period = Period.of_days(first, last + ONE_DAY)
        where = Q() if account == ROOT else Q(account__in=self._tree.subtree(account))
        return Sums(self._cluster, period, User.operator(), where)

    def _charged_by_day(self, account: str, first: date, last: date) -> Counter[date]:
        by_day = self._sums(first, last, account).by(DAY, [SERVICE_UNITS])
        return Counter({day: totals["charge_micro_su"] for day, totals in by_day.items()})

    def _credited_by_day(self, account: str, first: date, last: date) -> Counter[date]:
        credits = Credit.objects.filter(
            account__cluster=self._cluster,
            account__name__in=self._tree.subtree(account),
            day__range=(first, last),
        )
        by_day: Counter[date] = Counter()
        for credit in credits:
            by_day[credit.day] += int(credit.service_units * MICRO)
        return by_day

    def _daily_pace(self, account: str, charged: Counter[date]) -> float | None:
        """Average over recent whole days that have records, from the group's first charge on."""
        first = self.today - PACE_DAYS * ONE_DAY
        first_charged = min(charged, default=first)
        if first_charged > first and not self._was_charged_before(account, first):
            first = first_charged
        days = [day for day in _days(first, self.today - ONE_DAY) if self._has_records(day)]
        if not days:
            return None
        return sum(charged[day] for day in days) / len(days) / MICRO

    def _was_charged_before(self, account: str, day: date) -> bool:
        earlier = self._sums(EARLIEST_DAY, day - ONE_DAY, account)
        return bool(earlier.total([SERVICE_UNITS]))

    def _has_records(self, day: date) -> bool:
        return bool(self._coverage.inside(Span.of_days(day, day + ONE_DAY, self._cluster)))

    def _committed(self, account: str) -> float:
        confirmed_since = start_of(self.today - PACE_DAYS * ONE_DAY, self._cluster)
        jobs = Job.objects.unfinished().charged_to(account, self._tree)
        running = jobs.filter(
            cluster=self._cluster,
            until__gte=confirmed_since,
            elapsed_seconds__gt=0,
            time_limit_seconds__gt=F("elapsed_seconds"),
        )
        per_second = Cast("charge_micro_su", FloatField()) / F("elapsed_seconds")
        seconds_left = F("time_limit_seconds") - F("elapsed_seconds")
        to_come = running.aggregate(micro_su=Sum(per_second * seconds_left))
        return float(to_come["micro_su"] or 0) / MICRO


def _days(first: date, last: date) -> list[date]:
    return [first + offset * ONE_DAY for offset in range((last - first).days + 1)]


def budget_statuses(viewer: User, cluster: Cluster, account: str) -> list[BudgetStatus]:
    """Return an account's budgets for today, if the viewer may see its totals."""
    return _current_statuses(viewer, cluster, [account])


def own_budgets(viewer: User, cluster: Cluster, account: str = "") -> list[BudgetStatus]:
    """Return today's budgets over one account, or over all that the viewer charges or leads."""
    access = viewer.access
    accounts = {account}
    if not account:
        keys = access.member_accounts | access.top_led_accounts
        accounts = {key.name for key in keys if key.cluster_id == cluster.pk}
    tree = access.tree(cluster.pk)
    with_those_above = {above for name in accounts for above in tree.lineage(name)}
    return _current_statuses(viewer, cluster, with_those_above)


def _current_statuses(
    viewer: User, cluster: Cluster, accounts: Iterable[str]
) -> list[BudgetStatus]:
    if cluster.rollups_are_stale:
        return []
    visible = [name for name in accounts if viewer.access.sees_totals_of(cluster.pk, name)]
    book = BudgetBook(cluster, viewer.access.tree(cluster.pk))
    budgets = book.in_force(book.today).filter(account__name__in=visible)
    return [book.status(budget, book.today) for budget in budgets.order_by("account__name", "pk")]


def budgets_running_out(
    viewer: User, clusters: Iterable[Cluster], limit: int = 5
) -> list[BudgetStatus]:
    """Return the most overdrawn of today's budgets that have run out or will, soonest first."""
    statuses = []
    for cluster in clusters:
        if cluster.rollups_are_stale:
            continue
        book = BudgetBook(cluster, viewer.access.tree(cluster.pk))
        visible = [
            budget
            for budget in book.in_force(book.today)
            if viewer.access.sees_totals_of(cluster.pk, budget.account.name)
        ]
        shares = book.rough_shares(visible)
        for budget in sorted(shares, key=shares.__getitem__, reverse=True)[:limit]:
            if shares[budget] >= _WORTH_A_LOOK:
                statuses.append(book.status(budget, book.today))
    running_out = [status for status in statuses if status.runs_out]
    return sorted(running_out, key=lambda status: status.runs_out or date.max)[:limit]


def budget_doubts(clusters: Iterable[Cluster], besides: Collection[Budget]) -> Iterator[str]:
    """Say why other budgets may be running out unseen. It passes no gate."""
    for cluster in clusters:
        if cluster.rollups_are_stale:
            yield f"The budgets on {cluster} come back once its usage is summed again."
            continue
        accounts = _accounts_with_unrecorded_days(cluster, besides)
        if not accounts:
            continue
        names = ", ".join(accounts[:MAX_ACCOUNTS_NAMED])
        if len(accounts) > MAX_ACCOUNTS_NAMED:
            names += f" and {len(accounts) - MAX_ACCOUNTS_NAMED} more"
        yield (
            f"On {cluster}, the budgets of {names} have days with no records, "
            "so what is left of them is not known."
        )


def _accounts_with_unrecorded_days(cluster: Cluster, besides: Collection[Budget]) -> list[str]:
    # This asks nothing that needs the accounts' tree.
    book = BudgetBook(cluster, AccountTree([]))
    budgets = [budget for budget in book.in_force(book.today) if budget not in besides]
    earliest = min((budget.first_day for budget in budgets), default=book.today)
    last_unrecorded = max(book.unrecorded_days(earliest, book.today), default=date.min)
    return sorted({each.account.name for each in budgets if each.first_day <= last_unrecorded})
