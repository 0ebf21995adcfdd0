"""How much of a budget is spent, how much is promised to running jobs, and when it will run out."""

from dataclasses import dataclass
from datetime import date, timedelta
from itertools import accumulate
from typing import Any

from django.db.models import F, FloatField, Sum
from django.db.models.functions import Cast

from jobs.models import Cluster, Job, User
from jobs.models.gate import OwnedQuerySet
from jobs.sources.records import UNFINISHED
from reports.models import Budget
from reports.periods import Period, today
from reports.usage.sums import PeriodSums
from reports.usage.totals import Totals

PACE_DAYS = 14
_DAY = timedelta(days=1)
_LIMIT_UNITS = {
    "cpu": "core-hours",
    "gres/gpu": "GPU-hours",
    "billing": "billing-hours",
    "node": "node-hours",
    "mem": "MiB-hours",
}


@dataclass(frozen=True)
class BudgetStatus:
    budget: Budget
    # What was left at the end of each day so far.
    left_by_day: dict[date, float]
    committed: float
    daily_pace: float
    is_current: bool

    @property
    def left(self) -> float:
        return next(reversed(self.left_by_day.values()))

    @property
    def spent(self) -> float:
        return self.budget.service_units - self.left

    @property
    def overspent(self) -> float:
        return max(-self.left, 0)

    @property
    def spent_share(self) -> float:
        return self.spent / self.budget.service_units

    @property
    def runs_out(self) -> date | None:
        """The day on which it ran out, or will at the recent pace. None if it lasts the period."""
        if self.left <= 0:
            return next(day for day, left in self.left_by_day.items() if left <= 0)
        last = next(reversed(self.left_by_day))
        if self.left > self.daily_pace * (self.budget.last_day - last).days:
            return None
        return last + -(-self.left // self.daily_pace) * _DAY


@dataclass(frozen=True)
class SlurmLimit:
    """GrpTRESMins: the limit that really stops jobs. Slurm's count of use may decay."""

    unit: str
    limit_hours: float
    used_hours: float | None


def budget_statuses(
    viewer: User, cluster: Cluster, account: str, period: Period | None = None
) -> list[BudgetStatus]:
    """Return the budgets in force on the period's last day, or today. The caller has checked that they may be seen."""
    now = today([cluster])
    day = min(period.last_day or now, now) if period else now
    budgets = Budget.objects.filter(
        account__cluster=cluster, account__name=account, first_day__lte=day, last_day__gte=day
    )
    return [_status(viewer, cluster, budget, now) for budget in budgets.select_related("account")]


def _status(viewer: User, cluster: Cluster, budget: Budget, now: date) -> BudgetStatus:
    def charged(rows: OwnedQuerySet[Any]) -> OwnedQuerySet[Any]:
        return rows.charged_to(budget.account.name, viewer.access.tree(cluster.pk))

    last = min(budget.last_day, now)
    span = Period.of_days(min(budget.first_day, last - PACE_DAYS * _DAY), last + _DAY)
    by_day = PeriodSums(cluster, span, charged).by("day", ["charge_micro_su"])

    def spent_on(day: date) -> float:
        return by_day.get(day, Totals()).service_units

    days = [
        budget.first_day + offset * _DAY for offset in range((last - budget.first_day).days + 1)
    ]
    left = {
        day: budget.service_units - spent
        for day, spent in zip(days, accumulate(map(spent_on, days)), strict=True)
    }
    # Today is not over, so it would understate the pace.
    pace = sum(spent_on(last - offset * _DAY) for offset in range(1, PACE_DAYS + 1)) / PACE_DAYS
    running = (
        charged(Job.objects.all())
        .in_period(Period.of_days(now - PACE_DAYS * _DAY, None), [cluster])
        .filter(
            state__in=list(UNFINISHED),
            elapsed_seconds__gt=0,
            time_limit_seconds__gt=F("elapsed_seconds"),
        )
    )
    to_come = (
        Cast("charge_micro_su", FloatField())
        / F("elapsed_seconds")
        * (F("time_limit_seconds") - F("elapsed_seconds"))
    )
    committed = (
        (running.aggregate(micro_su=Sum(to_come))["micro_su"] or 0) / 1e6 if last == now else 0
    )
    return BudgetStatus(budget, left, committed, pace, last == now)


def own_budgets(viewer: User, cluster: Cluster, account: str = "") -> list[BudgetStatus]:
    """Return today's budgets for one account, or for all that the viewer charges or leads."""
    access = viewer.access
    mine = {
        name for pk, name in access.member_accounts | access.top_led_accounts if pk == cluster.pk
    }
    names = {
        above
        for name in ([account] if account else mine)
        for above in access.tree(cluster.pk).lineage(name)
    }
    return [
        status
        for name in sorted(names)
        if access.sees_totals_of(cluster.pk, name)
        for status in budget_statuses(viewer, cluster, name)
    ]


def slurm_limits(cluster: Cluster, account: str) -> list[SlurmLimit]:
    return [
        SlurmLimit(
            _LIMIT_UNITS.get(name, f"{name}-hours"),
            minutes / 60,
            share.used_minutes[name] / 60 if name in share.used_minutes else None,
        )
        for share in cluster.shares.filter(account=account, user="")
        for name, minutes in share.limit_minutes.items()
    ]
