"""A period's verdicts: worked out afresh for a quiet cluster, and prepared for a busy one."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from jobs.models import Cluster, Job, User
from reports.errors import BadRequestError
from reports.nodes.runs import Row, TrialRow, ended_on_nodes, read_runs
from reports.nodes.verdicts import Verdict
from reports.periods import Period
from reports.prepared import preparations
from reports.prepared.answers import Question

if TYPE_CHECKING:
    from reports.nodes.survey import Survey

# A survey of more runs than this is kept.
MANY_RUNS = 2000
MOST_RUNS_FOR_A_PAGE = 500_000

_VERDICTS = Question("node verdicts", list[Verdict])
_EVERY_NODE = "every node"
_SUSPECTS = "suspects"
# Its key is the node's name.
_TRIALS = Question("node trials", list[TrialRow])


@dataclass(frozen=True)
class Findings:
    # Every node's, suspects first.
    verdicts: list[Verdict]
    # None if they have just been worked out.
    prepared_at: int | None = None


@dataclass(frozen=True)
class NodeFindings:
    # None if no run ended on the node.
    verdict: Verdict | None
    trials: list[TrialRow]
    prepared_at: int | None


def findings_for(viewer: User, cluster: Cluster, period: Period) -> Findings:
    """For a page, whose reader is waiting."""
    prepared = _VERDICTS.answer(viewer, cluster, period, key=_EVERY_NODE)
    if prepared:
        return Findings(prepared.value, prepared.prepared_at)
    _refuse_too_many_runs(cluster, period)
    return Findings(_survey_for_the_list(cluster, period).verdicts)


def findings_about(viewer: User, cluster: Cluster, period: Period, node: str) -> NodeFindings:
    prepared = _VERDICTS.answer(viewer, cluster, period, key=_EVERY_NODE)
    if prepared is None or not preparations.usable(_TRIALS.name, cluster, period):
        _refuse_too_many_runs(cluster, period)
        survey = survey_again(cluster, period)
        trials = survey.trials_of(node)
        return NodeFindings(_verdict_on(node, survey.verdicts), trials, prepared_at=None)

    prepared_trials = _TRIALS.answer(viewer, cluster, period, key=node)
    trials = prepared_trials.value if prepared_trials else []
    return NodeFindings(_verdict_on(node, prepared.value), trials, prepared.prepared_at)


def _verdict_on(node: str, verdicts: list[Verdict]) -> Verdict | None:
    return next((verdict for verdict in verdicts if verdict.node == node), None)


def prepared_suspects(cluster: Cluster, period: Period) -> list[Verdict] | None:
    """A verdict names nobody, so the owner of any job may be told of it."""
    prepared = _VERDICTS.answer(User.operator(), cluster, period, key=_SUSPECTS)
    if prepared is None:
        return None
    return prepared.value


def surveyed(runs: Iterable[Row]) -> "Survey":
    # Every command reads this module, and only a survey needs numpy.
    from reports.nodes.survey import Survey

    return Survey(runs)


def survey_of(cluster: Cluster, period: Period) -> "Survey":
    return surveyed(read_runs(ended_on_nodes(cluster, *period.bounds(cluster.zone))))


def _survey_for_the_list(cluster: Cluster, period: Period) -> "Survey":
    """Keep the verdicts alone, as the trials would take longer to write than to work out."""
    if not _has_more_runs_than(MANY_RUNS, cluster, period):
        return survey_of(cluster, period)
    with _VERDICTS.preparing(cluster, period) as verdicts:
        survey = survey_of(cluster, period)
        verdicts.add(survey.verdicts, key=_EVERY_NODE)
        verdicts.add(survey.suspects, key=_SUSPECTS)
    return survey


def survey_again(cluster: Cluster, period: Period) -> "Survey":
    """Survey the period, and keep all that is found if it has many runs."""
    if not _has_more_runs_than(MANY_RUNS, cluster, period):
        return survey_of(cluster, period)
    with _TRIALS.preparing(cluster, period) as trials:
        survey = _survey_for_the_list(cluster, period)
        for verdict in survey.verdicts:
            trials.add(survey.trials_of(verdict.node), key=verdict.node)
    return survey


def delete_stale_surveys(cluster: Cluster) -> None:
    for question in (_VERDICTS, _TRIALS):
        preparations.delete_stale(question.name, cluster)


def _refuse_too_many_runs(cluster: Cluster, period: Period) -> None:
    if _has_more_runs_than(MOST_RUNS_FOR_A_PAGE, cluster, period):
        raise BadRequestError(
            "period",
            f"more than {MOST_RUNS_FOR_A_PAGE:,} runs ended in it, too many to judge while you "
            "wait. Choose a shorter one, or use the command `hpcportal nodes`",
        )


def _has_more_runs_than(count: int, cluster: Cluster, period: Period) -> bool:
    since, before = period.bounds(cluster.zone)
    # An index alone answers this, which spares a reading of every run where the answer is no.
    if not Job.objects.filter(until__gte=since, until__lt=before)[count:].exists():
        return False
    return ended_on_nodes(cluster, since, before)[count:].exists()
