"""Where an app registers its periodic work, and its checks for `doctor` and the status page.

An app does so in its `periodic` module, which is imported when the registry is first read.
Work returns a few words on what it did, such as "12 mails sent", and fails by raising.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from django.utils.module_loading import autodiscover_modules

from jobs.models import Cluster
from jobs.polling.findings import Finding
from jobs.polling.session import Session


@dataclass(frozen=True)
class ClusterWork:
    """Work that is done for each cluster."""

    name: str
    function: Callable[[Session], str]
    interval_seconds: int
    # The attribute of a cluster that turns the work on. Blank: every cluster has it.
    needs: str = ""
    # A sentence for the status page, where switching the work off has a cost that is easily missed.
    when_off: str = ""

    def applies_to(self, cluster: Cluster) -> bool:
        return not self.needs or bool(getattr(cluster, self.needs))


@dataclass(frozen=True)
class PortalWork:
    """Work that is done once for the whole portal."""

    name: str
    function: Callable[[], str]
    interval_seconds: int
    when_off: str = ""


@dataclass(frozen=True)
class ClusterCheck:
    """A check of each cluster. It runs on every view of the status page, so it must be quick."""

    function: Callable[[Cluster], Iterable[Finding]]


@dataclass(frozen=True)
class PortalCheck:
    function: Callable[[], Iterable[Finding]]
    # A check that waits for another server is run by `doctor`, and not by the status page.
    asks_a_server: bool = False


Entry = ClusterWork | PortalWork | ClusterCheck | PortalCheck
_entries: list[Entry] = []


def register(*entries: Entry) -> None:
    _entries.extend(entries)


def cluster_work() -> dict[str, ClusterWork]:
    return {entry.name: entry for entry in _all_entries() if isinstance(entry, ClusterWork)}


def portal_work() -> dict[str, PortalWork]:
    return {entry.name: entry for entry in _all_entries() if isinstance(entry, PortalWork)}


def cluster_checks() -> list[ClusterCheck]:
    return [entry for entry in _all_entries() if isinstance(entry, ClusterCheck)]


def portal_checks() -> list[PortalCheck]:
    return [entry for entry in _all_entries() if isinstance(entry, PortalCheck)]


def _all_entries() -> list[Entry]:
    """Return first what fetches the facts, and then what the other apps make of them."""
    autodiscover_modules("periodic")
    return sorted(_entries, key=lambda entry: not entry.function.__module__.startswith("jobs."))
