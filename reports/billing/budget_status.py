"""How a budget stands: what is left of it, and whether that will last."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

from jobs.models import Cluster
from reports.models import Budget
from reports.periods import ONE_DAY, day_label, day_of, start_of

MIN_DAYS_FOR_A_GUESS = 7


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
