"""The polls that fetch the facts, in the order in which a first round runs them.

Partitions and accounts come first, because a run's price depends on its partition and its QOS.
"""

from jobs.polling import accounting, diagnosis, logs, metrics, queue, setup
from jobs.polling.diagnosis.energy import examine_energy
from jobs.polling.diagnosis.pipelines import examine_step_names
from jobs.polling.registry import ClusterCheck, ClusterWork, register
from jobs.polling.session import Session
from jobs.storing import upkeep


def poll_upkeep(session: Session) -> str:
    return f"{upkeep.catch_up(session.cluster):,} runs repriced"


register(
    ClusterWork("partitions", setup.poll_partitions, interval_seconds=900, needs="polls_slurm"),
    ClusterWork("accounts", setup.poll_accounts, interval_seconds=900, needs="polls_slurm"),
    ClusterWork("queue", queue.poll_queue, interval_seconds=120, needs="polls_slurm"),
    ClusterWork("jobs", accounting.poll_jobs, interval_seconds=120, needs="polls_slurm"),
    ClusterWork("fairshare", queue.poll_fairshare, interval_seconds=300, needs="polls_slurm"),
    ClusterWork("capacity", setup.poll_capacity, interval_seconds=900, needs="polls_slurm"),
    ClusterWork("backfill", accounting.poll_backfill, interval_seconds=30, needs="polls_slurm"),
    ClusterWork("recheck", accounting.poll_recheck, interval_seconds=6 * 3600, needs="polls_slurm"),
    ClusterWork("log", logs.poll_log, interval_seconds=60, needs="log_path"),
    ClusterWork("metrics", metrics.poll_metrics, interval_seconds=60, needs="prometheus_url"),
    ClusterWork("running", metrics.poll_running, interval_seconds=300, needs="prometheus_url"),
    ClusterWork(
        "upkeep",
        poll_upkeep,
        interval_seconds=30,
        when_off="A change of rates, prices or time zone does not reach the stored runs.",
    ),
    ClusterWork(
        "diagnosis",
        diagnosis.poll_diagnosis,
        interval_seconds=900,
        needs="has_source",
        when_off="A source that answers, but has lost its data, goes unnoticed.",
    ),
    ClusterCheck(examine_step_names),
    ClusterCheck(examine_energy),
)
