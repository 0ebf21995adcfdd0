"""What a group's page says about budgets: its own, those above it, and Slurm's limits."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

from jobs.models import Cluster, User
from reports.billing.budget_status import BudgetStatus
from reports.billing.budgets import BudgetBook
from reports.display import charts
from reports.models import Budget
from reports.periods import ONE_DAY, Period

_LIMIT_UNITS = {
    "cpu": "core-hours",
    "gres/gpu": "GPU-hours",
    "billing": "billing-hours",
    "node": "node-hours",
    "mem": "MiB-hours",
}


@dataclass(frozen=True)
class Card:
    status: BudgetStatus
    chart: charts.Chart


@dataclass(frozen=True)
class BudgetAbove:
    """Where its totals may not be seen, the page says only that it has run out."""

    status: BudgetStatus
    is_visible: bool


@dataclass(frozen=True)
class SlurmLimit:
    """GrpTRESMins: the limit that really stops jobs. Slurm's count of use may decay."""

    unit: str
    limit_hours: float
    used_hours: float | None


class GroupBudgets:
    """As they stood at the end of the period. The caller checks that the group may be seen."""

    def __init__(self, viewer: User, cluster: Cluster, account: str, period: Period) -> None:
        self._access = viewer.access
        self._cluster = cluster
        self._account = account
        self._period = period
        self._tree = viewer.access.tree(cluster.pk)
        self._book = BudgetBook(cluster, self._tree)
        self._day = min(period.last_day or self._book.today, self._book.today)

    @cached_property
    def _own(self) -> list[Budget]:
        budgets = Budget.objects.filter(account__cluster=self._cluster, account__name=self._account)
        return list(budgets.select_related("account__cluster").order_by("-last_day", "pk"))

    @cached_property
    def _charted(self) -> list[Budget]:
        """Every budget in force, or else the last that was."""
        begun = [budget for budget in self._own if budget.first_day <= self._day]
        in_force = [budget for budget in begun if budget.last_day >= self._day]
        return in_force or begun[:1]

    @cached_property
    def cards(self) -> list[Card]:
        statuses = [self._book.status(budget, self._day) for budget in self._charted]
        return [Card(status, _burn_down(status)) for status in statuses]

    @cached_property
    def ended(self) -> list[BudgetStatus]:
        """The others that reach into the period."""
        start = self._period.start.date() if self._period.start else date.min
        return [
            self._book.status(budget, self._day)
            for budget in self._own
            if start <= budget.last_day < self._day and budget not in self._charted
        ]

    @cached_property
    def to_come(self) -> list[Budget]:
        later = [budget for budget in self._own if budget.first_day > self._day]
        return sorted(later, key=lambda budget: budget.first_day)

    @cached_property
    def above(self) -> list[BudgetAbove]:
        """The budgets of the accounts above it that have run out, or will."""
        names = self._tree.lineage(self._account)[1:]
        found = []
        for budget in self._book.in_force(self._day).filter(account__name__in=names):
            status = self._book.status(budget, self._day)
            is_visible = self._access.sees_totals_of(self._cluster.pk, budget.account.name)
            if status.left <= 0 or (status.runs_out and is_visible):
                found.append(BudgetAbove(status, is_visible))
        return found

    @cached_property
    def limits(self) -> list[SlurmLimit]:
        limits = []
        for share in self._cluster.shares.filter(account=self._account, user=""):
            for name, minutes in share.limit_minutes.items():
                used_hours = None
                if name in share.used_minutes:
                    used_hours = share.used_minutes[name] / 60
                unit = _LIMIT_UNITS.get(name, f"{name}-hours")
                limits.append(SlurmLimit(unit, minutes / 60, used_hours))
        return limits


def _burn_down(status: BudgetStatus) -> charts.Chart:
    budget = status.budget
    day_count = (budget.last_day - budget.first_day).days + 1
    days = [budget.first_day + offset * ONE_DAY for offset in range(day_count)]
    known = {
        day: left for day, left in status.left_by_day.items() if day not in status.unrecorded_days
    }
    bound = ", at most" if status.unrecorded_days else ""
    lines: dict[str, charts.Values] = {f"Left{bound}": [known.get(day) for day in days]}
    if status.daily_pace is None or status.left <= 0:
        return charts.over_time("How fast was the budget spent?", "SU left", days, lines=lines)
    forecasts = [status.forecast_left(day) for day in days]
    projected = [None if left is None else max(left, 0) for left in forecasts]
    return charts.over_time(
        "Will the budget last?",
        "SU left",
        days,
        lines=lines,
        limit=(f"At the recent pace{bound}", projected),
    )
