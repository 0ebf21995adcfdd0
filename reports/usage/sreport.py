"""Use by account, user and wckey, by sreport's rules."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from jobs.figures.efficiency import ratio
from jobs.models import Cluster, User
from jobs.models.gate import ROOT
from jobs.sums.dimensions import ACCOUNT, USER, WCKEY
from reports.coverage.recorded import Coverage
from reports.errors import BadRequestError
from reports.periods import Period
from reports.query.sums import Sums
from reports.query.totals import TRES, Totals, with_parents
from reports.usage.utilization import Utilization

REPORTS = {
    "account-by-user": "Accounts",
    "user-by-account": "People",
    "wckey-by-user": "WCKeys",
    "user-by-wckey": "People by WCKey",
    "utilization": "Utilisation",
}


@dataclass(slots=True)
class UsageRow:
    """These keys are public. A total row has no user."""

    cluster: str
    account: str | None
    wckey: str | None
    user: str | None
    parent: str | None
    depth: int
    tres: str
    seconds: int
    # As on the page: memory is in GiB-hours.
    hours: float
    # Of the cluster's capacity, as in sreport.
    share: float | None
    share_of_allocated: float | None


def parse_tres(text: str) -> list[str]:
    names = [name.strip().lower() for name in text.split(",")]
    for name in names:
        if name not in TRES:
            raise BadRequestError("tres", f"{name!r} is not one of {', '.join(TRES)}")
    return list(dict.fromkeys(names))


def usage_rows(
    viewer: User, clusters: list[Cluster], report: str, period: Period, tres_names: Sequence[str]
) -> list[UsageRow]:
    rows = []
    for cluster in clusters:
        rows += _Report(viewer, cluster, report, period, tres_names).rows()
    return rows


@dataclass(slots=True)
class _Line:
    """An account or a wckey: all of it, or one person's part."""

    group: str
    user: str | None
    depth: int
    totals: Totals


class _Report:
    def __init__(
        self, viewer: User, cluster: Cluster, name: str, period: Period, tres_names: Sequence[str]
    ) -> None:
        self._viewer = viewer
        self._cluster = cluster
        self._name = name
        self._tres_names = tres_names
        self._measures = [TRES[tres].measure for tres in tres_names]
        self._is_by_wckey = "wckey" in name
        self._tree = viewer.access.tree(cluster.pk)
        self._sums = Sums(cluster, period, viewer)
        self._utilization = Utilization(self._sums, Coverage(cluster))

    def rows(self) -> list[UsageRow]:
        capacity = {tres: self._utilization.known_capacity(tres) for tres in self._tres_names}
        return [
            self._row(line, tres, capacity[tres])
            for line in self._lines()
            if any(line.totals[measure.amount.column] for measure in self._measures)
            for tres in self._tres_names
        ]

    def _row(self, line: _Line, tres: str, capacity: int | None) -> UsageRow:
        resource = TRES[tres]
        seconds = line.totals[resource.column]
        row = UsageRow(
            cluster=self._cluster.name,
            account=None,
            wckey=None,
            user=line.user,
            parent=None,
            depth=line.depth,
            tres=tres,
            seconds=seconds,
            hours=seconds / resource.seconds_per_unit,
            share=ratio(seconds, capacity),
            share_of_allocated=ratio(seconds, self._utilization.totals[resource.column]),
        )
        if self._is_by_wckey:
            row.wckey = line.group
        else:
            row.account = line.group
            row.parent = self._tree.parent(line.group)
        return row

    @cached_property
    def _members(self) -> dict[str, dict[str, Totals]]:
        """What the viewer may see, by account or wckey and then by person, in order of name."""
        grouping = WCKEY if self._is_by_wckey else ACCOUNT
        sums = self._sums.by_each((grouping, USER), self._measures)
        members: dict[str, dict[str, Totals]] = defaultdict(dict)
        for group, user in sorted(sums):
            members[group][user] = sums[group, user]
        return dict(members)

    def _lines(self) -> Iterator[_Line]:
        if self._name == "account-by-user":
            return self._account_tree()
        if self._name == "wckey-by-user":
            return self._wckeys()
        return self._people_busiest_first()

    def _member_lines(self, group: str, depth: int) -> Iterator[_Line]:
        for user, totals in self._members.get(group, {}).items():
            yield _Line(group, user, depth, totals)

    def _people_busiest_first(self) -> Iterator[_Line]:
        lines = [line for group in self._members for line in self._member_lines(group, depth=0)]
        first_column = TRES[self._tres_names[0]].column
        yield from sorted(lines, key=lambda line: -line.totals[first_column])

    def _wckeys(self) -> Iterator[_Line]:
        for wckey, members in self._members.items():
            yield _Line(wckey, user=None, depth=0, totals=Totals.of(members.values()))
            yield from self._member_lines(wckey, depth=1)

    def _account_tree(self) -> Iterator[_Line]:
        """A total that the viewer may not see is left out, and so is its level of the tree."""
        totals = self._visible_totals()
        shown = [*totals, *self._members]
        accounts = {account for name in shown for account in self._tree.lineage(name)}
        depth_below: dict[str | None, int] = {}
        for account in sorted(accounts, key=lambda name: self._tree.lineage(name)[::-1]):
            depth = depth_below.get(self._tree.parent(account), 0)
            if account in totals:
                yield _Line(account, user=None, depth=depth, totals=totals[account])
                depth += 1
            depth_below[account] = depth
            yield from self._member_lines(account, depth)

    def _visible_totals(self) -> dict[str, Totals]:
        if not self._viewer.sees_everything:
            return self._sums.of_account_tree(self._measures) | {ROOT: self._utilization.totals}
        charged = {name: Totals.of(members.values()) for name, members in self._members.items()}
        return with_parents(charged, self._tree)
