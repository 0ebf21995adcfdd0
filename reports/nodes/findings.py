"""A period's verdicts: worked out afresh for a quiet cluster, and kept for a busy one."""

from collections.abc import Sequence
from typing import Protocol

from django.db import transaction
from django.db.models import QuerySet
from pydantic import TypeAdapter

from jobs import present
from jobs.models import Cluster
from reports.errors import BadRequestError
from reports.models.nodes import NodeSurvey, SurveyedNode
from reports.nodes.evidence import Evidence, evidence_of
from reports.nodes.runs import ended_on_nodes, read_runs
from reports.nodes.survey import Survey, Verdict
from reports.periods import Period

# A survey of more runs than this is kept.
MANY_RUNS = 2000
MOST_RUNS_FOR_A_PAGE = 500_000
# The periodic work renews a survey well before this.
USABLE_SECONDS = 1800
# A page may still be reading a survey that has just stopped being usable.
_KEPT_SECONDS = USABLE_SECONDS + 300

_VERDICT = TypeAdapter(Verdict)
_EVIDENCE = TypeAdapter(Evidence)


class Findings(Protocol):
    # None if they have just been worked out.
    counted_at: int | None

    def node_count(self) -> int: ...

    def ranked(self, start: int = 0, stop: int | None = None) -> Sequence[Verdict]:
        """Return a slice of all the verdicts, suspects first."""

    def suspects(self) -> list[Verdict]: ...

    def about(self, node: str) -> tuple[Verdict, Evidence] | None: ...


class FreshFindings:
    counted_at: int | None = None

    def __init__(self, cluster: Cluster, period: Period) -> None:
        self._cluster = cluster
        self._period = period
        self._began_at = present.now()
        runs = read_runs(ended_on_nodes(cluster, *period.bounds(cluster.zone)))
        self.run_count = len(runs)
        self._survey = Survey(runs)
        self._verdicts = self._survey.verdicts()

    def node_count(self) -> int:
        return len(self._verdicts)

    def ranked(self, start: int = 0, stop: int | None = None) -> Sequence[Verdict]:
        return self._verdicts[start:stop]

    def suspects(self) -> list[Verdict]:
        return [verdict for verdict in self._verdicts if verdict.episodes]

    def about(self, node: str) -> tuple[Verdict, Evidence] | None:
        for verdict in self._verdicts:
            if verdict.node == node:
                return verdict, self._evidence(node)
        return None

    def _evidence(self, node: str) -> Evidence:
        return evidence_of(self._survey.trials_by_node.get(node, []), self._cluster)

    def keep(self) -> None:
        since, before = self._period.bounds(self._cluster.zone)
        survey = NodeSurvey(
            cluster=self._cluster, since=since, before=before, counted_at=self._began_at
        )
        nodes = [
            SurveyedNode(
                survey=survey,
                name=verdict.node,
                is_suspect=bool(verdict.episodes),
                rank=rank,
                verdict=_VERDICT.dump_json(verdict).decode(),
                evidence=_EVIDENCE.dump_json(self._evidence(verdict.node)).decode(),
            )
            for rank, verdict in enumerate(self._verdicts)
        ]
        with transaction.atomic():
            survey.save()
            SurveyedNode.objects.bulk_create(nodes, batch_size=500)


class KeptFindings:
    def __init__(self, survey: NodeSurvey) -> None:
        self.counted_at: int | None = survey.counted_at
        self._nodes = survey.nodes.order_by("rank")

    def node_count(self) -> int:
        return self._nodes.count()

    def ranked(self, start: int = 0, stop: int | None = None) -> Sequence[Verdict]:
        return _verdicts_in(self._nodes[start:stop])

    def suspects(self) -> list[Verdict]:
        return _verdicts_in(self._nodes.filter(is_suspect=True))

    def about(self, node: str) -> tuple[Verdict, Evidence] | None:
        row = self._nodes.filter(name=node).first()
        if row is None:
            return None
        return _VERDICT.validate_json(row.verdict), _EVIDENCE.validate_json(row.evidence)


def _verdicts_in(nodes: QuerySet[SurveyedNode]) -> list[Verdict]:
    return [_VERDICT.validate_json(text) for text in nodes.values_list("verdict", flat=True)]


def kept_findings(cluster: Cluster, period: Period) -> KeptFindings | None:
    since, before = period.bounds(cluster.zone)
    surveys = NodeSurvey.objects.filter(cluster=cluster, since=since, before=before)
    usable = surveys.filter(counted_at__gte=present.now() - USABLE_SECONDS)
    latest = usable.order_by("counted_at", "pk").last()
    return KeptFindings(latest) if latest else None


def findings_for(cluster: Cluster, period: Period) -> Findings:
    """For a page, whose reader is waiting."""
    kept = kept_findings(cluster, period)
    if kept:
        return kept
    runs = ended_on_nodes(cluster, *period.bounds(cluster.zone))
    if runs[MOST_RUNS_FOR_A_PAGE:].exists():
        raise BadRequestError(
            "period",
            f"more than {MOST_RUNS_FOR_A_PAGE:,} runs ended in it, too many to judge while you "
            "wait. Choose a shorter one, or use the command `hpcportal nodes`",
        )
    return survey_again(cluster, period)


def survey_again(cluster: Cluster, period: Period) -> FreshFindings:
    findings = FreshFindings(cluster, period)
    if findings.run_count > MANY_RUNS:
        findings.keep()
    return findings


def delete_old_surveys(cluster: Cluster) -> None:
    too_old = present.now() - _KEPT_SECONDS
    NodeSurvey.objects.filter(cluster=cluster, counted_at__lt=too_old).delete()
