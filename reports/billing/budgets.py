"""How much of a budget is spent, what running jobs may add, and when it will run out."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property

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
from reports.coverage.recorded import Coverage
from reports.models import Budget
from reports.models.statements import Credit
from reports.periods import EARLIEST_DAY, ONE_DAY, Period, day_label, day_of, start_of, today
from reports.query.sums import Sums
from reports.query.totals import Totals, with_parents
from reports.spans import Span

PACE_DAYS = 14
MIN_DAYS_FOR_A_GUESS = 7
MAX_ACCOUNTS_NAMED = 5
# A rough forecast above this share of a budget is worth working out exactly.
_WORTH_A_LOOK = 0.8


@dataclass(frozen=True)
class BudgetStatus:
    """A budget as it stood at the end of some day, or stands now. Amounts are in SU.

    Where days are unrecorded, `spent` is the least that it can be, and `left` the most.
    """

    budget: Budget
    # What was left at the end of each day so far.
    left_by_day: dict[date, float]
    # Its days before today for which the portal has no jobs.
    unrecorded_days: set[date]
    credited: float
    # What its running jobs will still be charged if they reach their time limits.
    committed: float
    # None unless it is current, and there are whole days to judge by.
    daily_pace: float | None
    # The present moment if it is current, and otherwise the end of its last day here.
    as_of: int
    is_current: bool

    @property
    def cluster(self) -> Cluster:
        return self.budget.account.cluster

    @property
    def url(self) -> str:
        return self.budget.account.get_absolute_url()

    @property
    def day(self) -> date:
        return max(self.left_by_day)

    @property
    def left(self) -> float:
        return self.left_by_day[self.day]

    @property
    def spent(self) -> float:
        return self.budget.service_units - self.left

    @property
    def overspent(self) -> float:
        return max(-self.left, 0)

    @property
    def spent_share(self) -> float:
        """It stays short of what would be shown as 100% while anything is left."""
        share = max(self.spent, 0) / self.budget.service_units
        return min(share, 0.99) if self.left > 0 else share

    @property
    def likely_spent(self) -> float | None:
        """What is spent if the unrecorded days were like the others, given enough of those."""
        days = len(self.left_by_day)
        recorded_days = days - len(self.unrecorded_days)
        if not self.unrecorded_days or recorded_days < MIN_DAYS_FOR_A_GUESS:
            return None
        charged = self.spent + self.credited
        return charged * days / recorded_days - self.credited

    def forecast_left(self, day: date) -> float | None:
        """Return what the recent pace would leave at the end of a day from today on."""
        if self.daily_pace is None or day < self.day:
            return None
        days_ahead = (start_of(day + ONE_DAY, self.cluster) - self.as_of) / 86400
        return self.left - self.daily_pace * days_ahead

    @cached_property
    def runs_out(self) -> date | None:
        """The day on which it ran out, or will at the recent pace. None if it lasts."""
        if self.left <= 0:
            # A credit may have revived it in between, so this looks for the last time.
            days_with_some_left = [day for day, left in self.left_by_day.items() if left > 0]
            if not days_with_some_left:
                return self.budget.first_day
            return max(days_with_some_left) + ONE_DAY
        left_at_the_end = self.forecast_left(self.budget.last_day)
        if not self.daily_pace or left_at_the_end is None or left_at_the_end >= 0:
            return None
        return day_of(self.as_of + self.left / self.daily_pace * 86400, self.cluster)

    @property
    def verdict(self) -> str:
        if self.unrecorded_days:
            return self._verdict_on_part
        if self.runs_out and self.left <= 0:
            return f"It ran out on {day_label(self.runs_out)}."
        if self.runs_out:
            return f"At the recent pace it runs out on {day_label(self.runs_out)}."
        if not self.is_current and self.day == self.budget.last_day:
            return f"It lasted, and ended on {day_label(self.day)}."
        if not self.is_current:
            return f"It had not run out by {day_label(self.day)}."
        if self.committed >= self.left:
            return "Its running jobs could use up the rest."
        if self.daily_pace is None:
            return "There are too few recent records for a forecast."
        return "At the recent pace it will last."

    @property
    def _verdict_on_part(self) -> str:
        if self.runs_out and self.left <= 0:
            return f"It ran out on {day_label(self.runs_out)}, or earlier."
        if self.likely_spent and self.likely_spent >= self.budget.service_units:
            return "It has probably run out, but not all of its days are recorded."
        if self.runs_out:
            return f"At the recent pace it runs out on {day_label(self.runs_out)}, or earlier."
        if self.is_current:
            return "Whether it will last is not known, since not all of its days are recorded."
        return "Whether it lasted is not known, since not all of its days are recorded."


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
