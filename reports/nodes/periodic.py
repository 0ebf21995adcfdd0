from jobs.polling.registry import ClusterWork, register
from jobs.polling.session import Session
from reports.display.formatting import counted
from reports.nodes.findings import delete_stale_surveys, survey_again
from reports.nodes.suspects import recent_period


def survey_nodes(session: Session) -> str:
    survey = survey_again(session.cluster, recent_period(session.cluster))
    delete_stale_surveys(session.cluster)
    return f"{counted(len(survey.verdicts), 'node')} surveyed, {len(survey.suspects)} suspect"


register(
    ClusterWork(
        "nodes",
        survey_nodes,
        interval_seconds=600,
        when_off="On a busy cluster, the front page judges nodes by the latest runs alone.",
    )
)
