"""A node as the command, the API and CSV give it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from jobs.models import Cluster
from reports.nodes.findings import Findings
from reports.periods import local


@dataclass
class NodeRow:
    """These keys are public. They count the runs that ended in the period."""

    cluster: str
    node: str
    runs: int
    failed: int
    expected_failed: float
    users: int
    suspect: bool
    # The first and the last of the failures that make it suspect.
    suspect_since: datetime | None
    suspect_until: datetime | None
    # It was suspect, and has run well since.
    recovered: bool
    # Null unless the figures were prepared earlier.
    counted_at: datetime | None


def node_rows(cluster: Cluster, findings: Findings) -> Iterator[NodeRow]:
    for verdict in findings.verdicts:
        episodes = verdict.episodes
        yield NodeRow(
            cluster=cluster.name,
            node=verdict.node,
            runs=verdict.tally.runs,
            failed=verdict.tally.failed,
            expected_failed=verdict.tally.expected_failed,
            users=verdict.tally.users,
            suspect=bool(episodes),
            suspect_since=local(episodes[0].since, cluster) if episodes else None,
            suspect_until=local(episodes[-1].until, cluster) if episodes else None,
            recovered=verdict.has_recovered,
            counted_at=local(findings.prepared_at, cluster),
        )
