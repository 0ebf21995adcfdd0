"""The findings, gathered by what they are about: Slurm, the log, Prometheus or some other work."""

from collections import defaultdict
from dataclasses import dataclass

from jobs.models import Cluster
from jobs.polling import schedule
from jobs.polling.diagnosis import prometheus
from jobs.polling.findings import Finding, Level
from reports.health.findings import cluster_findings

SLURM = "Slurm"
LOG = "the log"
PROMETHEUS = prometheus.SUBJECT
# The polls that need the same thing mostly fail together.
_NAMES_BY_NEED = {"polls_slurm": SLURM, "log_path": LOG, "prometheus_url": PROMETHEUS}


@dataclass(frozen=True)
class Source:
    cluster: Cluster
    name: str
    faults: list[Finding]
    # False while its polls are off, or the cluster's are overdue.
    is_watched: bool

    @property
    def is_working(self) -> bool:
        return self.is_watched and not self.faults


def sources_of(cluster: Cluster) -> list[Source]:
    findings = cluster_findings(cluster)
    polls = schedule.polls_of(cluster)
    names_by_poll = {}
    for poll in polls:
        need = getattr(schedule.work_of(poll), "needs", "")
        names_by_poll[poll.source] = _NAMES_BY_NEED.get(need, poll.source)

    faults = defaultdict(list)
    for finding in findings:
        if finding.level == Level.FAULT:
            faults[_name_for(finding, names_by_poll)].append(finding)
    watched = {names_by_poll[poll.source] for poll in polls if poll.is_on}
    if any(finding.level == Level.UNKNOWN for finding in findings):
        watched = set()
    names = dict.fromkeys(names_by_poll.values())
    return [Source(cluster, name, faults[name], name in watched) for name in names]


def _name_for(fault: Finding, names_by_poll: dict[str, str]) -> str:
    if fault.source in names_by_poll:
        return names_by_poll[fault.source]
    if fault.subject == PROMETHEUS:
        return PROMETHEUS
    return SLURM
