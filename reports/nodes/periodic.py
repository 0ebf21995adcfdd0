from jobs.polling.registry import ClusterWork, register
from jobs.polling.session import Session
from reports.display.formatting import counted
from reports.nodes.findings import delete_old_surveys, survey_again
from reports.nodes.suspects import recent_period


def survey_nodes(session: Session) -> str:
    findings = survey_again(session.cluster, recent_period(session.cluster))
    delete_old_surveys(session.cluster)
    return f"{counted(findings.node_count(), 'node')} surveyed, {len(findings.suspects())} suspect"


register(
    ClusterWork(
        "nodes",
        survey_nodes,
        interval_seconds=600,
        when_off="On a busy cluster, the front page judges nodes by the latest runs alone.",
    )
)
