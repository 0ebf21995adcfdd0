from jobs.polling.registry import ClusterWork, register
from jobs.polling.session import Session
from reports.advice.preparing import prepare_rankings
from reports.display.formatting import counted


def rank_workloads(session: Session) -> str:
    return f"{counted(prepare_rankings(session.cluster), 'workload')} worked out"


register(
    ClusterWork(
        "workloads",
        rank_workloads,
        interval_seconds=900,
        when_off="On a busy cluster, savings are then slow to show, and cover the largest only.",
    )
)
