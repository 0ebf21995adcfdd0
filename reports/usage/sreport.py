"""Use by account, user and wckey, by sreport's rules."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from jobs.figures.efficiency import ratio
from jobs.models import Cluster, User
from jobs.models.accounts import AccountTree
from jobs.models.gate import ROOT
from jobs.sources.records import EventKind
from reports.errors import BadRequestError
from reports.periods import Period
from reports.usage.capacity import Capacity
from reports.usage.sums import TRES, Totals, in_hours, sums, total, ungated

REPORTS = {
    "account-by-user": "Accounts",
    "user-by-account": "People",
    "wckey-by-user": "WCKeys",
    "user-by-wckey": "People by WCKey",
    "utilization": "Utilisation",
}


@dataclass(slots=True)
class UsageRow:
    """These keys are public. `share` is of the cluster's capacity, as in sreport; a total row has no user."""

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
    share: float | None
    share_of_allocated: float | None


def parse_tres(text: str) -> list[str]:
    names = [name.strip().lower() for name in text.split(",")]
    if unknown := [name for name in names if name not in TRES]:
        raise BadRequestError("tres", f"{unknown[0]!r} is not one of {', '.join(TRES)}")
    return list(dict.fromkeys(names))


def with_parents(own: dict[str, Totals], tree: AccountTree) -> dict[str, Totals]:
    """Return each account's use together with that of all accounts below it, in today's tree."""
    summed: dict[str, Totals] = defaultdict(Totals)
    for account, totals in own.items():
        for name in tree.lineage(account):
            summed[name].add(totals)
    return summed


_Line = tuple[str, str | None, int, Totals]


def usage_rows(
    viewer: User, cluster: Cluster, report: str, period: Period, tres_names: Sequence[str]
) -> list[UsageRow]:
    columns, group = (
        [TRES[name][0] for name in tres_names],
        "wckey" if "wckey" in report else "account",
    )
    named = sums(cluster, period, lambda rows: rows.visible_to(viewer), (group, "user"), columns)
    people: dict[str, dict[str, Totals]] = defaultdict(dict)
    for (name, user), totals in sorted(named.items()):
        people[name][user] = totals
    tree = viewer.access.tree(cluster.pk)
    whole = (
        Totals.of(named.values())
        if viewer.sees_everything
        else total(cluster, period, ungated, columns)
    )

    lines: Iterator[_Line]
    if report == "account-by-user":
        if viewer.sees_everything:
            own = {name: Totals.of(members.values()) for name, members in people.items()}
        else:
            own = {
                name: totals
                for (name,), totals in sums(cluster, period, ungated, ("account",), columns).items()
            }
        lines = _tree_lines(viewer, cluster, with_parents(own, tree), people)
    elif report == "wckey-by-user":
        lines = (
            line
            for name, members in people.items()
            for line in _group_lines(name, 0, Totals.of(members.values()), members)
        )
    else:
        busiest_first = sorted(named.items(), key=lambda item: (-item[1][columns[0]], item[0]))
        lines = ((name, user, 0, totals) for (name, user), totals in busiest_first)

    reported = Capacity(cluster, period).seconds(EventKind.CAPACITY, *period.bounds(cluster.zone))
    return [
        UsageRow(
            cluster.name,
            name if group == "account" else None,
            name if group == "wckey" else None,
            user,
            tree.parent(name) if group == "account" else None,
            depth,
            tres,
            totals[column],
            in_hours(totals[column], tres),
            ratio(totals[column], reported[tres]),
            ratio(totals[column], whole[column]),
        )
        for name, user, depth, totals in lines
        if any(totals.values())
        for tres, column in zip(tres_names, columns, strict=True)
    ]


def _group_lines(
    name: str, depth: int, totals: Totals | None, members: dict[str, Totals]
) -> Iterator[_Line]:
    if totals is not None:
        yield name, None, depth, totals
    yield from ((name, user, depth + (totals is not None), used) for user, used in members.items())


def _tree_lines(
    viewer: User, cluster: Cluster, summed: dict[str, Totals], people: dict[str, dict[str, Totals]]
) -> Iterator[_Line]:
    """Walk the tree from the top. A total that the viewer may not see is left out, and so is its level."""
    tree = viewer.access.tree(cluster.pk)
    depths = {ROOT: 0}
    for path in sorted(tree.lineage(name)[::-1] for name in summed):
        name = path[-1]
        is_shown = name == ROOT or viewer.access.sees_totals_of(cluster.pk, name)
        depth = depths.get(path[-2], 0) if len(path) > 1 else 0
        depths[name] = depth + is_shown
        yield from _group_lines(
            name, depth, summed[name] if is_shown else None, people.get(name, {})
        )
