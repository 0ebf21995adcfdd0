"""A group's use, for its lead; and as much of it as a member may see."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

from django.db.models import QuerySet

from jobs.models import Cluster, Job, User
from jobs.models.gate import ROOT, OwnedQuerySet
from reports.advice.ranking import Ranking, rank
from reports.periods import Period
from reports.usage.sreport import with_parents
from reports.usage.sums import Totals, days_with_usage, steps_of, sums, total

MAX_CHARTED_MEMBERS = 5


@dataclass
class TotalsRow:
    """A member, an account or a day, as a spreadsheet gets it."""

    cluster: str
    kind: str
    name: str
    runs: int
    core_hours: float
    gpu_hours: float
    cpu_efficiency: float | None
    memory_efficiency: float | None
    gpu_efficiency: float | None
    service_units: float
    unused_service_units: float | None
    cost: float | None
    currency: str | None

    @classmethod
    def of(cls, cluster: Cluster, kind: str, name: str, used: Totals) -> "TotalsRow":
        hours = used["core_seconds"] / 3600, used["gpu_seconds"] / 3600
        efficiencies = used.cpu_efficiency, used.memory_efficiency, used.gpu_efficiency
        return cls(
            cluster.name,
            kind,
            name,
            used["runs"],
            *hours,
            *efficiencies,
            used.service_units,
            used.unused_service_units,
            used.cost,
            cluster.currency or None,
        )


class Group:
    """The caller has checked that the viewer sees this account's totals."""

    def __init__(self, viewer: User, cluster: Cluster, account: str, period: Period) -> None:
        self.cluster, self.account, self.period, self._viewer = cluster, account, period, viewer
        self.is_lead = viewer.access.sees_jobs_of(cluster.pk, account)
        self._tree = viewer.access.tree(cluster.pk)

    def _all(self, rows: OwnedQuerySet[Any]) -> OwnedQuerySet[Any]:
        return rows.charged_to(self.account, self._tree)

    def _named(self, rows: OwnedQuerySet[Any]) -> OwnedQuerySet[Any]:
        return self._all(rows).visible_to(self._viewer)

    @cached_property
    def _by_account_and_user(self) -> dict[tuple[Any, ...], Totals]:
        return sums(self.cluster, self.period, self._named, ("account", "user"))

    def _by(self, position: int) -> dict[str, Totals]:
        merged: dict[str, Totals] = defaultdict(Totals)
        for key, used in self._by_account_and_user.items():
            merged[key[position]].add(used)
        return merged

    @cached_property
    def totals(self) -> Totals:
        return (
            Totals.of(self._by_account_and_user.values())
            if self.is_lead
            else total(self.cluster, self.period, self._all)
        )

    @cached_property
    def previous(self) -> Totals | None:
        """There is none to compare with until the records go back that far."""
        before, span = self.period.previous(), days_with_usage(self.cluster)
        if not (before and before.start and span and span[0] <= before.start.date()):
            return None
        return total(self.cluster, before, self._all) or None

    @cached_property
    def members(self) -> list[TotalsRow]:
        return [
            TotalsRow.of(self.cluster, "user", user, used) for user, used in self._by(1).items()
        ]

    @cached_property
    def accounts(self) -> list[TotalsRow]:
        summed = with_parents(self._by(0), self._tree) if self.is_lead else {}
        return [
            TotalsRow.of(self.cluster, "account", name, summed[name])
            for name in self._tree.children(self.account)
            if name in summed
        ]

    @property
    def parent(self) -> str | None:
        above = self._tree.parent(self.account)
        return (
            above if above and self._viewer.access.sees_totals_of(self.cluster.pk, above) else None
        )

    @property
    def jobs(self) -> QuerySet[Job]:
        return self._named(Job.objects.all()).in_period(self.period, [self.cluster])

    @cached_property
    def savings(self) -> Ranking:
        return rank(self._viewer, [self.cluster], self.period, account=self.account)

    def charges_over_time(self) -> tuple[list[date], dict[str, list[float]]]:
        """Return service units at each step, for the largest members that the viewer may see and for all the rest."""
        step, days = steps_of(self.cluster, self.period)
        largest = [
            row.name
            for row in sorted(self.members, key=lambda row: -row.service_units)[
                :MAX_CHARTED_MEMBERS
            ]
        ]
        column = ["charge_micro_su"]
        each = sums(
            self.cluster,
            self.period,
            lambda rows: self._named(rows).filter(user__in=largest),
            (step, "user"),
            column,
        )
        whole = sums(self.cluster, self.period, self._all, (step,), column)
        lines = {
            user: [each.get((day, user), Totals()).service_units for day in days]
            for user in largest
        }
        rest = [
            whole.get((day,), Totals()).service_units - sum(line[i] for line in lines.values())
            for i, day in enumerate(days)
        ]
        return days, lines | ({"everyone else": rest} if sum(rest) > 1e-3 else {})

    def rows(self) -> list[TotalsRow]:
        return [
            TotalsRow.of(self.cluster, "total", self.account, self.totals),
            *self.accounts,
            *self.members,
        ]


def group_list(viewer: User, cluster: Cluster, period: Period) -> list[tuple[int, TotalsRow]]:
    """Return each account whose totals the viewer may see, in the tree's order, with its depth among them."""
    tree = viewer.access.tree(cluster.pk)
    names = [
        name
        for name in tree.subtree(ROOT) - {ROOT}
        if viewer.access.sees_totals_of(cluster.pk, name)
    ]
    below = {account for name in names for account in tree.subtree(name)}
    own = sums(
        cluster,
        period,
        lambda rows: rows if viewer.sees_everything else rows.filter(account__in=below),
        ("account",),
    )
    summed, shown = with_parents({name: used for (name,), used in own.items()}, tree), set(names)
    paths = sorted(
        [name for name in reversed(tree.lineage(account)) if name in shown] for account in names
    )
    return [
        (len(path) - 1, TotalsRow.of(cluster, "account", path[-1], summed[path[-1]]))
        for path in paths
    ]
