"""Gathers every finding, for `doctor` and the status page."""

from hpcportal.status import portal
from jobs.models import Cluster
from jobs.polling import registry
from jobs.polling.findings import Finding, Level
from reports.health.findings import cluster_findings, portal_findings


def examine(asks_sources: bool) -> dict[str, list[Finding]]:
    """Return the findings under their headings.

    Without `asks_sources`, a source is shown as the poller last found it.
    """
    database = portal.database_finding()
    own = [database, *portal.installation_findings()]
    if database.level == Level.FAULT:
        return {"Portal": own}
    clusters = list(Cluster.objects.prefetch_related("polls"))
    own += portal.content_findings()
    own += portal_findings(clusters, asks_sources)
    sections = {"Portal": own}
    for cluster in clusters:
        findings = cluster_findings(cluster, asks_sources)
        for check in registry.cluster_checks():
            findings += check.function(cluster)
        sections[f"Cluster {cluster}"] = findings
    return sections
