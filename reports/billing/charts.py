"""The chart of a budget."""

from datetime import timedelta

from reports.billing.budgets import BudgetStatus
from reports.display import charts


def burn_down(status: BudgetStatus) -> charts.Chart:
    budget = status.budget
    day_count = (budget.last_day - budget.first_day).days + 1
    days = [budget.first_day + timedelta(days=offset) for offset in range(day_count)]
    latest = max(status.left_by_day)
    floor = min(status.left, 0)
    projected = {
        day: max(status.left - status.daily_pace * (day - latest).days, floor)
        for day in days
        if day >= latest
    }
    return charts.over_time(
        "Will the budget last?",
        "SU left",
        days,
        lines={"Left": [status.left_by_day.get(day) for day in days]},
        limit=("At the recent pace", [projected.get(day) for day in days]),
    )
