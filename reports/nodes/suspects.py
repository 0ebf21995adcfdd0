"""What other pages say of suspect nodes."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from jobs import present
from jobs.models import Cluster, Job, User
from reports.display.formatting import counted
from reports.display.links import url_with
from reports.nodes.drains import drained_among
from reports.nodes.findings import MANY_RUNS, prepared_suspects, surveyed
from reports.nodes.placement import nodes_in_list
from reports.nodes.runs import (
    CRASHED_STATES,
    FEWEST_PEOPLE,
    MOST_NODES_JUDGED,
    ended_on_nodes,
    read_runs,
)
from reports.nodes.verdicts import Episode, Verdict
from reports.periods import DEFAULT_PRESET, Period, day_label, day_of, today

# A node that has killed nothing for this long is no longer today's business.
_CURRENT_SECONDS = 7 * 86400
# Where no survey is kept, a job is judged by this many runs on either side of it, at most.
_NEARBY_RUNS = 1500
_NEARBY_SECONDS = 30 * 86400

# A smaller number rounds to no run at all.
_FEWEST_WORTH_COUNTING = 0.51


@dataclass
class Suspicion:
    cluster: Cluster
    node: str
    episode: Episode
    is_drained: bool = False

    @property
    def url(self) -> str:
        return url_with("node", self.cluster.name, self.node, period=DEFAULT_PRESET)

    @property
    def since_time(self) -> datetime:
        return datetime.fromtimestamp(self.episode.since, self.cluster.zone)

    @property
    def summary(self) -> str:
        tally = self.episode.tally
        elsewhere = "hardly any of the same work fails"
        if tally.expected_failed >= _FEWEST_WORTH_COUNTING:
            elsewhere = f"about {tally.expected_failed:,.0f} of the same runs would have failed"
        return (
            f"{tally.failed:,} of {counted(tally.runs, 'run')} failed on {self.node} {self._when}, "
            f"for {counted(self.episode.people_affected, 'person')}. "
            f"On other nodes, {elsewhere}."
        )

    @property
    def sentence(self) -> str:
        """For a job's owner, so it names nobody."""
        return (
            f"This may not be your fault. Several people's jobs failed on node {self.node} "
            f"{self._when}, far more often than on other nodes. "
            "Try the job again on another node, and tell the cluster's support."
        )

    @property
    def _when(self) -> str:
        first_day = day_label(self.since_time)
        last_day = day_label(day_of(self.episode.until, self.cluster))
        if first_day == last_day:
            return f"on {first_day}"
        return f"from {first_day} to {last_day}"


def recent_period(cluster: Cluster) -> Period:
    return Period.named(DEFAULT_PRESET, today([cluster]))


def current_suspects(viewer: User, clusters: Iterable[Cluster]) -> list[Suspicion]:
    """Return the nodes that killed runs lately, and have not been seen to recover."""
    if not viewer.sees_everything:
        return []
    current = []
    for cluster in clusters:
        verdicts = _recent_suspects(cluster)
        drained = drained_among(cluster, [verdict.node for verdict in verdicts])
        for verdict in verdicts:
            latest = verdict.episodes[-1]
            if not latest.is_over and latest.until >= present.now() - _CURRENT_SECONDS:
                current.append(Suspicion(cluster, verdict.node, latest, verdict.node in drained))
    # Those that can still kill jobs come first.
    return sorted(current, key=lambda suspicion: suspicion.is_drained)


def _recent_suspects(cluster: Cluster) -> list[Verdict]:
    """The front page never waits for a survey of a busy month: it makes do with the latest runs."""
    period = recent_period(cluster)
    prepared = prepared_suspects(cluster, period)
    if prepared is not None:
        return prepared
    latest = ended_on_nodes(cluster, *period.bounds(cluster.zone)).order_by("-until")
    return surveyed(read_runs(latest[:MANY_RUNS])).suspects


def suspicion_about(job: Job) -> Suspicion | None:
    """Return the node that may have killed a run."""
    if job.state not in CRASHED_STATES:
        return None
    nodes = nodes_in_list(job.node_list)
    if not nodes or len(nodes) > MOST_NODES_JUDGED:
        return None
    for verdict in _suspects_around(job, nodes):
        for episode in verdict.episodes:
            if verdict.node in nodes and episode.covers(job.until):
                return Suspicion(job.cluster, verdict.node, episode)
    return None


def _suspects_around(job: Job, nodes: set[str]) -> list[Verdict]:
    """A job's page never waits for a survey of a whole busy month."""
    recent = recent_period(job.cluster)
    since, _ = recent.bounds(job.cluster.zone)
    if job.until >= since:
        prepared = prepared_suspects(job.cluster, recent)
        if prepared is not None:
            return prepared

    earlier = ended_on_nodes(job.cluster, job.until - _NEARBY_SECONDS, job.until)
    later = ended_on_nodes(job.cluster, job.until, job.until + _NEARBY_SECONDS)
    runs = list(read_runs(earlier.order_by("-until")[:_NEARBY_RUNS]))
    runs += read_runs(later.order_by("until")[:_NEARBY_RUNS])
    people_affected = {
        user
        for _, _, state, node_list, _, user, _ in runs
        if state in CRASHED_STATES and nodes & nodes_in_list(node_list)
    }
    if len(people_affected) < FEWEST_PEOPLE:
        return []
    return surveyed(runs).suspects
