"""The main navigation, and the tabs under each of its entries.

To add a page, give it a Tab here. Every page whose path starts as the tab's does belongs to it.
"""

from dataclasses import dataclass
from enum import Enum, auto

from django.urls import NoReverseMatch

from jobs.models import Cluster, User
from reports.display.http import SignedInRequest
from reports.display.links import url_with
from reports.display.parameters import PERIOD_FIELDS


class Audience(Enum):
    EVERYONE = auto()
    STAFF = auto()
    ADMINS = auto()

    def includes(self, user: User) -> bool:
        if self is Audience.ADMINS:
            return user.is_superuser
        if self is Audience.STAFF:
            return user.sees_everything
        return True


class ClusterIn(Enum):
    """Where a page's address names its cluster."""

    NOWHERE = auto()
    PATH = auto()
    QUERY = auto()


@dataclass(frozen=True)
class Tab:
    label: str
    url_name: str
    # The first part of the path of each page that belongs to it.
    folders: tuple[str, ...]
    audience: Audience = Audience.EVERYONE
    cluster_in: ClusterIn = ClusterIn.NOWHERE
    has_period: bool = False


# A researcher is shown at most six entries.
ENTRIES = {
    "Overview": [
        Tab("Today", "overview", ("",)),
        Tab("Your own jobs", "own-overview", ("mine",), Audience.STAFF),
        Tab("Follow-up", "follow-up", ("follow-up",), Audience.STAFF),
    ],
    "Jobs": [
        Tab(
            "Jobs", "jobs", ("jobs", "find", "compare"), cluster_in=ClusterIn.QUERY, has_period=True
        ),
        Tab("Workloads", "workloads", ("workloads",), cluster_in=ClusterIn.QUERY, has_period=True),
        Tab("Pipelines", "pipelines", ("pipelines",), has_period=True),
        Tab("Idle now", "idle", ("idle",), Audience.STAFF),
    ],
    "Queue": [Tab("Queue", "queue", ("queue",))],
    "Cost": [Tab("Cost", "cost", ("cost",))],
    "Groups": [
        Tab("Groups", "groups", ("groups", "notes"), has_period=True),
        Tab("Explore", "explore-groups", (), cluster_in=ClusterIn.QUERY, has_period=True),
        Tab("Statements", "statements", ("statements",)),
    ],
    "Cluster": [
        Tab("Summary", "cluster", ("clusters",), cluster_in=ClusterIn.PATH, has_period=True),
        Tab("Explore", "explore", ("explore",), cluster_in=ClusterIn.QUERY, has_period=True),
        Tab("Usage", "usage", ("usage",), cluster_in=ClusterIn.QUERY, has_period=True),
        Tab("Outcomes", "outcomes", ("outcomes",), cluster_in=ClusterIn.QUERY, has_period=True),
        Tab("Demand", "demand", ("demand",), cluster_in=ClusterIn.PATH, has_period=True),
        Tab("Nodes", "nodes", ("nodes",), Audience.STAFF, ClusterIn.PATH, has_period=True),
        Tab("The year", "year", ("year",)),
    ],
    "Status": [Tab("Status", "status", ("status",), Audience.ADMINS)],
    "Admin": [Tab("Admin", "admin:index", ("admin",), Audience.ADMINS)],
}


@dataclass(frozen=True)
class Link:
    label: str
    url: str
    is_current: bool


class Navigation:
    """What one page shows. Its tabs keep the cluster and the period, and its entries do not."""

    def __init__(self, request: SignedInRequest, cluster: Cluster | None) -> None:
        self._request = request
        self._current_tab = _tab_of(request)
        self._cluster_name = cluster.name if cluster else request.GET.get("cluster", "")
        self.entries: list[Link] = []
        self.tabs: list[Link] = []
        for label, all_tabs in ENTRIES.items():
            tabs = [tab for tab in all_tabs if self._is_offered(tab)]
            if not tabs:
                continue
            is_current = self._current_tab in tabs
            self.entries.append(Link(label, self._plain_url(tabs[0]), is_current))
            if is_current and len(tabs) > 1:
                self.tabs = [link for link in map(self._tab_link, tabs) if link]

    def _is_offered(self, tab: Tab) -> bool:
        user = self._request.user
        if tab.cluster_in is ClusterIn.PATH and not user.access.clusters:
            return False
        return tab.audience.includes(user)

    def _path_parts(self, tab: Tab) -> list[str]:
        if tab.cluster_in is not ClusterIn.PATH:
            return []
        names = [cluster.name for cluster in self._request.user.access.clusters.values()]
        if self._cluster_name in names:
            return [self._cluster_name]
        return names[:1]

    def _plain_url(self, tab: Tab) -> str:
        return url_with(tab.url_name, *self._path_parts(tab))

    def _tab_link(self, tab: Tab) -> Link | None:
        kept = {}
        if tab.cluster_in is ClusterIn.QUERY:
            kept["cluster"] = self._cluster_name
        if tab.has_period:
            kept |= {field: self._request.GET.get(field, "") for field in PERIOD_FIELDS}
        try:
            url = url_with(tab.url_name, *self._path_parts(tab), **kept)
        except NoReverseMatch:
            return None
        return Link(tab.label, url, is_current=tab is self._current_tab)


def _tab_of(request: SignedInRequest) -> Tab | None:
    """A tab's own page belongs to it, whichever folder it lies in."""
    url_name = request.resolver_match and request.resolver_match.view_name
    folder = request.path_info.split("/")[1]
    tabs = [tab for tabs in ENTRIES.values() for tab in tabs]
    owners = [tab for tab in tabs if tab.url_name == url_name]
    owners += [tab for tab in tabs if folder in tab.folders]
    return next(iter(owners), None)
