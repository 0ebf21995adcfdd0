"""The findings in brief, for the staff's first page."""

from collections import defaultdict
from dataclasses import dataclass

from django.db.models import prefetch_related_objects

from jobs.models import Cluster
from jobs.polling.findings import Finding, Level
from reports.health.findings import cluster_findings, portal_findings


@dataclass(frozen=True)
class Concern:
    """Findings that share a fix, and so most likely a cause."""

    # None for the portal's own work.
    cluster: Cluster | None
    findings: list[Finding]

    @property
    def example(self) -> Finding:
        return self.findings[0]

    @property
    def other_subjects(self) -> list[str]:
        return [finding.subject for finding in self.findings[1:]]


class Health:
    def __init__(self, clusters: list[Cluster]) -> None:
        prefetch_related_objects(clusters, "polls")
        self.polls_a_source = any(cluster.has_source for cluster in clusters)
        self._findings: list[tuple[Cluster | None, Finding]] = []
        for cluster in clusters:
            self._findings += [(cluster, finding) for finding in cluster_findings(cluster)]
        self._findings += [(None, finding) for finding in portal_findings(clusters)]

    @property
    def concerns(self) -> list[Concern]:
        """Return what is failing, and then what is not known to work."""
        alike = defaultdict(list)
        for level in (Level.FAULT, Level.UNKNOWN):
            for cluster, finding in self._findings:
                if finding.level == level:
                    alike[cluster, level, finding.fix].append(finding)
        return [Concern(cluster, findings) for (cluster, _, _), findings in alike.items()]

    @property
    def has_warnings(self) -> bool:
        return any(finding.level == Level.WARNING for _, finding in self._findings)

    @property
    def has_polls_off(self) -> bool:
        return any(finding.level == Level.OFF for _, finding in self._findings)
