"""What needs the staff today. Each line is another subject's answer, and leads to its evidence."""

from collections.abc import Sized
from functools import cached_property

from jobs.models import Cluster, User
from reports.advice.ranking import Ranking, rank
from reports.billing.budget_status import BudgetStatus
from reports.billing.budgets import budget_doubts, budgets_running_out
from reports.health.concerns import Health
from reports.idle.board import IdleBoard
from reports.nodes.suspects import Suspicion, current_suspects
from reports.periods import Period

WORKLOADS_SHOWN = 6


class Today:
    """The charges are those of `period`. All the rest is as it stands now."""

    def __init__(self, viewer: User, clusters: list[Cluster], period: Period) -> None:
        self._viewer = viewer
        self.clusters = clusters
        self.period = period

    @cached_property
    def health(self) -> Health:
        return Health(self.clusters)

    @cached_property
    def suspects(self) -> list[Suspicion]:
        return current_suspects(self._viewer, self.clusters)

    @cached_property
    def idle(self) -> IdleBoard:
        return IdleBoard.of(self._viewer, self.clusters)

    @cached_property
    def budgets(self) -> list[BudgetStatus]:
        return budgets_running_out(self._viewer, self.clusters)

    @cached_property
    def budget_doubts(self) -> list[str]:
        listed = [status.budget for status in self.budgets]
        return list(budget_doubts(self.clusters, besides=listed))

    @cached_property
    def savings(self) -> Ranking:
        return rank(self._viewer, self.clusters, self.period, limit=WORKLOADS_SHOWN)

    @property
    def concern_count(self) -> int:
        concerns: list[Sized] = [
            self.health.concerns,
            self.suspects,
            self.idle.runs,
            self.budgets,
            self.budget_doubts,
        ]
        return sum(map(len, concerns))
