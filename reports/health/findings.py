"""The latest evidence on each part: its poll's result, or a trial's."""

from collections.abc import Iterator

from jobs import present
from jobs.models import Cluster
from jobs.polling import diagnosis, registry, schedule
from jobs.polling.findings import Finding, Level
from reports.display.formatting import duration
from reports.health.polls import poll_findings


def portal_findings(clusters: list[Cluster], asks_servers: bool = False) -> list[Finding]:
    """Without `asks_servers`, a server is shown as the poller last found it."""
    has_poller = any(cluster.has_source for cluster in clusters)
    recorded = list(poll_findings(schedule.portal_polls(), has_poller))
    fresh: list[Finding] = []
    for check in registry.portal_checks():
        if not check.asks_a_server:
            recorded += check.function()
        elif asks_servers:
            fresh += check.function()
    fresh_sources = {finding.source for finding in fresh if finding.source}
    return [finding for finding in recorded if finding.source not in fresh_sources] + fresh


def cluster_findings(cluster: Cluster, asks_sources: bool = False) -> list[Finding]:
    """Without `asks_sources`, a source is shown as the poller last found it."""
    of_polls = list(poll_findings(schedule.polls_of(cluster), has_poller=cluster.has_source))
    if asks_sources:
        findings = [*diagnosis.examine(cluster), *of_polls]
    else:
        findings = _latest_evidence(diagnosis.last_findings(cluster), of_polls)
    return [*findings, *_files(cluster)]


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
