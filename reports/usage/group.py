"""A group's use, for its lead; and as much of it as a member may see."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter
from typing import Any

from django.db.models import Q

from jobs.models import Cluster, User
from jobs.models.gate import ROOT
from jobs.sums.dimensions import ACCOUNT, USER
from jobs.sums.measures import CORE_HOURS, HOURS_WAITED, MEASURES, RUNS, SERVICE_UNITS, USAGE
from reports.advice.ranking import Ranking, rank
from reports.coverage.currency import shared_currency
from reports.coverage.recorded import Coverage
from reports.energy.footprint import Footprint
from reports.energy.paragraph import paragraph_about
from reports.periods import Period
from reports.query.sums import Shown, Sums
from reports.query.totals import Totals, TotalsRow, with_parents
from reports.usage.comparison import Comparison, compare
from reports.usage.savings import is_slow_to_rank
from reports.usage.steps import Steps

MAX_CHARTED_MEMBERS = 5
EVERYONE_ELSE = "everyone else"
_FIGURES = (
    "name",
    "runs",
    "core_hours",
    "gpu_hours",
    "cpu_efficiency",
    "memory_efficiency",
    "gpu_efficiency",
    "service_units",
    "unused_service_units",
    "cost",
)
SORTS = [*_FIGURES, *(f"-{figure}" for figure in _FIGURES)]
DEFAULT_SORT = "-service_units"
# Whoever ran or waited in a period has one of these.
_SIGNS_OF_USE = (RUNS, CORE_HOURS, HOURS_WAITED)


@dataclass(frozen=True, slots=True)
class GroupLine:
    """A person or an account in a table. Its flags mark the efficiencies that are low."""

    cluster: Cluster
    name: str
    used: Totals
    depth: int = 0

    @property
    def cpu_flag(self) -> str:
        return _flag(self.used.cpu_efficiency, self.cluster.low_cpu_threshold)

    @property
    def memory_flag(self) -> str:
        return _flag(self.used.memory_efficiency, self.cluster.low_memory_threshold)

    @property
    def gpu_flag(self) -> str:
        return _flag(self.used.gpu_efficiency, self.cluster.low_gpu_threshold)


def _flag(efficiency: float | None, threshold: float) -> str:
    if efficiency is not None and efficiency < threshold:
        return "low"
    return ""


def sorted_lines(lines: Iterable[GroupLine], sort: str) -> list[GroupLine]:
    """Sort by name or by a figure of Totals, largest first after a minus. Unknowns come last."""
    figure = sort.removeprefix("-")
    value_of = attrgetter("name" if figure == "name" else f"used.{figure}")
    known = []
    unknown = []
    for line in lines:
        if value_of(line) is None:
            unknown.append(line)
        else:
            known.append(line)
    return sorted(known, key=value_of, reverse=sort.startswith("-")) + unknown


class Group:
    """An account with those below it. The caller has checked that the viewer sees its totals."""

    def __init__(
        self, viewer: User, cluster: Cluster, account: str, period: Period, sort: str = DEFAULT_SORT
    ) -> None:
        self.cluster = cluster
        self.account = account
        self.period = period
        self.sort = sort
        self.coverage = Coverage(cluster)
        self.is_lead = viewer.access.sees_jobs_of(cluster.pk, account)
        self._viewer = viewer
        self._tree = viewer.access.tree(cluster.pk)
        self._sums = Sums(cluster, period, viewer, account=account)

    @property
    def is_slow_to_rank(self) -> bool:
        return is_slow_to_rank(self.period, self.totals)

    @cached_property
    def savings(self) -> Ranking:
        return rank(self._viewer, [self.cluster], self.period, account=self.account)

    @property
    def parent(self) -> str | None:
        above = self._tree.parent(self.account)
        if above and self._viewer.access.sees_totals_of(self.cluster.pk, above):
            return above
        return None

    @cached_property
    def totals(self) -> Totals:
        return self._sums.total()

    @cached_property
    def footprint(self) -> Footprint:
        return Footprint.in_period(self._sums, self.totals)

    @property
    def footprint_paragraph(self) -> str:
        if not (self.is_lead and self.footprint):
            return ""
        return paragraph_about(self.account, self.footprint, self.coverage, self.period)

    @cached_property
    def currency(self) -> str:
        return shared_currency([self.cluster], self.period)

    @cached_property
    def comparison(self) -> Comparison | None:
        sums_of = partial(Sums, viewer=self._viewer, account=self.account)
        return compare(self.totals, self.period, [self.coverage], sums_of)

    @cached_property
    def _members_in_brief(self) -> list[GroupLine]:
        """Only the sums that choose whom to show, as a large group has thousands of members."""
        sorted_by = MEASURES.get(self.sort.removeprefix("-"), SERVICE_UNITS)
        by_user = self._sums.by(USER, [*_SIGNS_OF_USE, SERVICE_UNITS, sorted_by])
        return [GroupLine(self.cluster, user, by_user[user]) for user in sorted(by_user)]

    @property
    def member_count(self) -> int:
        return len(self._members_in_brief)

    def members(self, limit: int | None = None) -> list[GroupLine]:
        """Everyone for a lead. For a member: themselves, and any account below that they lead."""
        names = [line.name for line in sorted_lines(self._members_in_brief, self.sort)[:limit]]
        is_everyone = len(names) == self.member_count
        sums = self._sums if is_everyone else self._sums_of_members(names)
        by_user = sums.by(USER)
        return [GroupLine(self.cluster, name, by_user.get(name, Totals())) for name in names]

    def _sums_of_members(self, names: list[str]) -> Sums:
        return replace(self._sums, where=Q(user__in=names))

    @property
    def shows_only_viewer(self) -> bool:
        login = self._viewer.access.logins.get(self.cluster.pk)
        return not self.is_lead and all(line.name == login for line in self._members_in_brief)

    @cached_property
    def accounts(self) -> list[GroupLine]:
        """The accounts directly below, each with all that is below it."""
        children = self._tree.children(self.account)
        if not (self.is_lead and children):
            return []
        summed = with_parents(self._sums.by(ACCOUNT), self._tree)
        lines = [GroupLine(self.cluster, name, summed[name]) for name in children if name in summed]
        return sorted_lines(lines, self.sort)

    @cached_property
    def steps(self) -> Steps:
        return Steps(self.coverage, self.period)

    def charges_over_time(self) -> dict[str, list[float | None]]:
        """Return service units at each step, for the largest visible members and for the rest."""
        largest = sorted_lines(self._members_in_brief, "-service_units")[:MAX_CHARTED_MEMBERS]
        by_member: dict[str, dict[Any, Totals]] = {member.name: {} for member in largest}
        step = self.steps.step
        rest: dict[Any, Totals] = defaultdict(Totals, self._sums.by(step, [SERVICE_UNITS]))
        charges = self._sums_of_members(list(by_member)).by_each((step, USER), [SERVICE_UNITS])
        for (day, user), used in charges.items():
            by_member[user][day] = used
            rest[day]["charge_micro_su"] -= used["charge_micro_su"]
        if any(used.service_units for used in rest.values()):
            by_member[EVERYONE_ELSE] = rest
        return {
            name: self.steps.line_of_sums(by_step, lambda used: used.service_units)
            for name, by_step in by_member.items()
        }

    def rows(self) -> list[TotalsRow]:
        rows = [TotalsRow.of(self.cluster, "total", self.account, self.totals, self.currency)]
        for account in self.accounts:
            rows.append(
                TotalsRow.of(self.cluster, "account", account.name, account.used, self.currency)
            )
        for member in self.members():
            rows.append(TotalsRow.of(self.cluster, "user", member.name, member.used, self.currency))
        return rows


def visible_accounts(
    viewer: User, cluster: Cluster, period: Period, show: Shown = USAGE
) -> list[GroupLine]:
    """Return each account whose totals the viewer may see, in the tree's order.

    A line's depth counts only the accounts above it that are shown too.
    """
    tree = viewer.access.tree(cluster.pk)
    accounts = tree.subtree(ROOT) - {ROOT}
    shown = {name for name in accounts if viewer.access.sees_totals_of(cluster.pk, name)}
    summed = Sums(cluster, period, viewer).of_account_tree(show)
    paths = {name: [each for each in tree.lineage(name)[::-1] if each in shown] for name in shown}
    return [
        GroupLine(cluster, name, summed.get(name, Totals()), depth=len(paths[name]) - 1)
        for name in sorted(shown, key=lambda name: paths[name])
    ]
