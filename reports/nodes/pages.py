"""What the list of nodes and a node's own page show."""

import shlex
from dataclasses import dataclass
from functools import cached_property

from django.core.paginator import Paginator

from jobs import present
from jobs.models import Cluster, Job, User
from jobs.sources.records import Scheduler
from reports.display.charts import Chart, over_time
from reports.display.links import url_with
from reports.nodes.drains import drain_events, drained_among
from reports.nodes.findings import findings_about, findings_for
from reports.nodes.runs import MOST_NODES_JUDGED
from reports.nodes.suspects import Suspicion
from reports.nodes.verdicts import Verdict, suspects_among
from reports.periods import Period

NODES_ON_A_PAGE = 50
MOST_SUSPECTS_DESCRIBED = 5
MOST_DRAINS = 20
_DRAIN_COMMANDS: dict[str, str] = {
    Scheduler.SLURM: "scontrol update NodeName={node} State=DRAIN Reason='kills jobs'",
    Scheduler.PBS: "pbsnodes -o {node}",
    Scheduler.GRID_ENGINE: "qmod -d '*'@{node}",
}


def _suspicions(cluster: Cluster, verdict: Verdict) -> list[Suspicion]:
    """The latest comes first."""
    return [Suspicion(cluster, verdict.node, episode) for episode in reversed(verdict.episodes)]


@dataclass
class ListedNode:
    verdict: Verdict
    is_drained: bool


class NodeList:
    def __init__(self, viewer: User, cluster: Cluster, period: Period, page_number: str) -> None:
        findings = findings_for(viewer, cluster, period)
        self.prepared_at = findings.prepared_at
        self.node_count = len(findings.verdicts)
        self.page = Paginator(findings.verdicts, NODES_ON_A_PAGE).get_page(page_number)
        verdicts = list(self.page)
        drained = drained_among(cluster, [verdict.node for verdict in verdicts])
        self.nodes = [ListedNode(verdict, verdict.node in drained) for verdict in verdicts]

        suspects = suspects_among(findings.verdicts)
        self.suspect_count = len(suspects)
        self.has_all_recovered = all(verdict.has_recovered for verdict in suspects)
        self.worst = [
            Suspicion(cluster, verdict.node, verdict.episodes[-1])
            for verdict in suspects[:MOST_SUSPECTS_DESCRIBED]
        ]


@dataclass
class Drain:
    start: int
    end: int | None
    reason: str

    @property
    def seconds(self) -> int:
        return (self.end or present.now()) - self.start


class NodePage:
    most_nodes_judged = MOST_NODES_JUDGED

    def __init__(self, viewer: User, cluster: Cluster, node: str, period: Period) -> None:
        # Every process that knows the site's addresses reads this module, and few need numpy.
        from reports.nodes.evidence import Evidence, evidence_of

        self.node = node
        self._viewer = viewer
        self._cluster = cluster
        findings = findings_about(viewer, cluster, period, node)
        self.prepared_at = findings.prepared_at
        self.runs_url = url_with("jobs", cluster=cluster.name, node=node, ended=1, period=period)

        self.verdict = findings.verdict
        self.evidence: Evidence | None = None
        self.suspicions: list[Suspicion] = []
        if self.verdict:
            self.evidence = evidence_of(findings.trials, cluster)
            self.suspicions = _suspicions(cluster, self.verdict)

    @cached_property
    def drains(self) -> list[Drain]:
        """The latest, whatever the period: a node that keeps coming back is the thing to see."""
        drains = []
        for event in drain_events(self._cluster).filter(name=self.node)[:MOST_DRAINS]:
            end = None
            if event.end and event.end.timestamp() <= present.now():
                end = int(event.end.timestamp())
            drains.append(Drain(int(event.start.timestamp()), end, event.reason))
        return drains

    @property
    def open_drain(self) -> Drain | None:
        return next((drain for drain in self.drains if drain.end is None), None)

    @property
    def drain_command(self) -> str:
        return _DRAIN_COMMANDS[self._cluster.scheduler].format(node=shlex.quote(self.node))

    @cached_property
    def latest_crashes(self) -> list[Job]:
        if not self.evidence:
            return []
        jobs = Job.objects.visible_to(self._viewer).filter(pk__in=self.evidence.latest_crash_pks)
        return list(jobs.select_related("cluster").order_by("-until"))

    @cached_property
    def chart(self) -> Chart | None:
        if not self.evidence or not self.evidence.steps:
            return None
        tallies = [step.tally for step in self.evidence.steps]
        return over_time(
            "When did its runs fail?",
            "runs a month" if self.evidence.is_by_month else "runs a day",
            [step.day for step in self.evidence.steps],
            bars={
                "Failed": [tally.failed for tally in tallies],
                "Completed": [tally.runs - tally.failed for tally in tallies],
            },
            points={"Expected to fail": [tally.expected_failed for tally in tallies]},
            colours={"Failed": "bad", "Completed": "c1", "Expected to fail": "text"},
        )
