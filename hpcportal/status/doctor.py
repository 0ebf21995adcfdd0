"""Gathers every finding, for `doctor` and the status page."""

from collections.abc import Iterator

from hpcportal.status import portal
from hpcportal.status.polls import poll_findings
from jobs import present
from jobs.models import Cluster
from jobs.polling import diagnosis, registry, schedule
from jobs.polling.findings import Finding, Level
from reports.display.formatting import duration


def examine(asks_sources: bool) -> dict[str, list[Finding]]:
    """Return the findings under their headings.

    Without `asks_sources`, a source is shown as the poller last found it.
    """
    database = portal.database_finding()
    own = [database, *portal.installation_findings()]
    if database.level == Level.FAULT:
        return {"Portal": own}
    own += portal.content_findings()
    own += poll_findings(schedule.portal_polls(), has_poller=_any_cluster_is_polled())
    for check in registry.portal_checks():
        if asks_sources or not check.asks_a_server:
            own += check.function()
    sections = {"Portal": own}
    for cluster in Cluster.objects.all():
        sections[f"Cluster {cluster}"] = _cluster_findings(cluster, asks_sources)
    return sections


def _any_cluster_is_polled() -> bool:
    return any(cluster.has_source for cluster in Cluster.objects.all())


def _cluster_findings(cluster: Cluster, asks_sources: bool) -> list[Finding]:
    of_polls = list(poll_findings(schedule.polls_of(cluster), has_poller=cluster.has_source))
    if asks_sources:
        findings = [*diagnosis.examine(cluster), *of_polls]
    else:
        findings = _latest_evidence(diagnosis.last_findings(cluster), of_polls)
    findings += _files(cluster)
    for check in registry.cluster_checks():
        findings += check.function(cluster)
    return findings


def _latest_evidence(diagnosed: list[Finding], of_polls: list[Finding]) -> list[Finding]:
    """Give each source one row: its poll's, unless a trial has found something wrong since."""
    by_source = {finding.source: finding for finding in of_polls if finding.source}
    others = [finding for finding in of_polls if not finding.source]
    for trial in diagnosed:
        current = by_source.get(trial.source)
        if not trial.source:
            others.append(trial)
        elif current is None or _overturns(trial, current):
            by_source[trial.source] = trial
    return [*by_source.values(), *others]


def _overturns(trial: Finding, current: Finding) -> bool:
    """A trial asks less than a poll does, so its success clears no fault. It brings on a poll."""
    is_as_new = (trial.found_at or 0) >= (current.found_at or 0)
    return trial.needs_attention and not current.needs_attention and is_as_new


def _files(cluster: Cluster) -> Iterator[Finding]:
    if cluster.polls_slurm or cluster.log_path:
        return
    if cluster.loaded_at:
        age = duration(present.now() - cluster.loaded_at)
        message = f"They come from files, last loaded {age} ago. `hpcportal ingest` loads more."
        yield Finding(Level.OK, "Jobs", message)
    else:
        fix = (
            "Load a file with `hpcportal ingest`, "
            f"or run `hpcportal cluster {cluster} --slurm`, --ssh or --log-path."
        )
        yield Finding(Level.WARNING, "Jobs", "It has none, and is not polled.", fix)
