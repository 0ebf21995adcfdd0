"""The accounts and people who left most time unused. These have names, and are for staff."""

import heapq
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from jobs.models.accounts import AccountTree
from jobs.models.gate import ROOT
from jobs.sums.dimensions import ACCOUNT, USER
from jobs.sums.measures import CPU_EFFICIENCY, GPU_EFFICIENCY
from reports.query.sums import Sums
from reports.query.totals import Totals, with_parents

RANKED = 8
_UNITS = {"core_seconds": "core-hours", "gpu_seconds": "GPU-hours"}
_EFFICIENCY_LABELS = {"core_seconds": "CPU efficiency", "gpu_seconds": "GPU efficiency"}


@dataclass(frozen=True)
class RankedName:
    name: str
    unused_seconds: int
    efficiency: float | None


@dataclass(frozen=True)
class UsageRanking:
    is_of_people: bool
    column: str
    places: list[RankedName]

    @property
    def unit(self) -> str:
        return _UNITS[self.column]

    @property
    def efficiency_label(self) -> str:
        return _EFFICIENCY_LABELS[self.column]


def most_unused(whole_cluster: Sums, tree: AccountTree) -> list[UsageRanking]:
    by_account: dict[str, Totals] = defaultdict(Totals)
    by_user: dict[str, Totals] = defaultdict(Totals)
    members = whole_cluster.by_each((ACCOUNT, USER), [CPU_EFFICIENCY, GPU_EFFICIENCY])
    for (account, user), used in members.items():
        by_account[account].add(used)
        by_user[user].add(used)
    # An account includes those below it, as on its own page. Those that only group others would
    # always come first, so an account is ranked only if jobs were charged to it.
    summed = with_parents(by_account, tree)
    accounts = {name: summed[name] for name in by_account if name != ROOT}

    rankings = []
    for column in _UNITS:
        rankings.append(
            UsageRanking(is_of_people=False, column=column, places=_top(accounts, column))
        )
        rankings.append(
            UsageRanking(is_of_people=True, column=column, places=_top(by_user, column))
        )
    return [ranking for ranking in rankings if ranking.places]


def _top(named: Mapping[str, Totals], column: str) -> list[RankedName]:
    unused = {name: used.unused_seconds(column) for name, used in named.items() if name}
    largest = heapq.nlargest(RANKED, sorted(unused), key=lambda name: unused[name])
    return [
        RankedName(name, unused[name], named[name].efficiency(column))
        for name in largest
        if unused[name]
    ]
