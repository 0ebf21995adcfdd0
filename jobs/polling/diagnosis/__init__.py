"""Tries each of a cluster's sources, and names the fix for what fails."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path

from jobs.models import Cluster
from jobs.polling.diagnosis.prometheus import examine_prometheus
from jobs.polling.diagnosis.slurm import examine_slurm
from jobs.polling.findings import Finding, Level
from jobs.polling.session import Session
from jobs.sources.errors import SourceError
from jobs.sources.logfiles import log_files

TIMEOUT_SECONDS = 20
# While there is a fault it is looked at again this soon, so that a repair shows quickly.
RETRY_SECONDS = 120


def examine(cluster: Cluster) -> Iterator[Finding]:
    if cluster.polls_slurm:
        yield from examine_slurm(cluster, TIMEOUT_SECONDS)
    elif cluster.log_path:
        yield _examine_log(cluster)
    if cluster.prometheus_url:
        yield examine_prometheus(cluster, TIMEOUT_SECONDS)


def poll_diagnosis(session: Session) -> str:
    """Keep the findings for the status page, as a web host may have no way to the scheduler."""
    cluster = session.cluster
    earlier = last_findings(cluster)
    findings = [_dated(finding, earlier, session.now) for finding in examine(cluster)]
    broken_or_mended = _faulty_sources(findings) ^ _faulty_sources(earlier)
    cluster.polls.filter(source__in=broken_or_mended).update(due_at=0)
    session.move_cursor(findings=[asdict(finding) for finding in findings])
    if any(finding.level == Level.FAULT for finding in findings):
        session.repeat_within_seconds = RETRY_SECONDS
    needing_attention = [finding for finding in findings if finding.needs_attention]
    return f"{len(needing_attention)} of {len(findings)} checks need attention"


def last_findings(cluster: Cluster) -> list[Finding]:
    poll = next((poll for poll in cluster.polls.all() if poll.source == "diagnosis"), None)
    if poll is None or not poll.is_on or not cluster.has_source:
        return []
    findings = [Finding(**stored) for stored in poll.cursor.get("findings", [])]
    return [
        replace(finding, level=Level(finding.level), found_at=poll.succeeded_at)
        for finding in findings
    ]


def _dated(finding: Finding, earlier: list[Finding], now: int) -> Finding:
    if finding.level != Level.FAULT:
        return finding
    since_by_subject = {each.subject: each.failing_since for each in earlier}
    return replace(finding, failing_since=since_by_subject.get(finding.subject) or now)


def _faulty_sources(findings: Iterable[Finding]) -> set[str]:
    return {finding.source for finding in findings if finding.level == Level.FAULT}


def _examine_log(cluster: Cluster) -> Finding:
    try:
        files = log_files(Path(cluster.log_path))
        for newest in files[-1:]:
            newest.open("rb").close()
    except (SourceError, OSError) as error:
        fix = "Check the path given to --log-path, and that the poller's user may read it."
        return Finding(Level.FAULT, "Log", str(error), fix, source="log")
    return Finding(Level.OK, "Log", f"{cluster.log_path} can be read.", source="log")
