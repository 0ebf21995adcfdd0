"""Polls the queue and fairshare."""

from jobs.polling.session import Session
from jobs.sources.slurm import sprio
from jobs.sources.slurm.errors import NoMultifactorError
from jobs.sources.slurm.queue import QueueSnapshot, read_squeue
from jobs.sources.slurm.sinfo import read_sinfo
from jobs.sources.slurm.sshare import read_sshare
from jobs.storing import accounts, queue


def poll_queue(session: Session) -> str:
    snapshot = QueueSnapshot(
        jobs=read_squeue(session.slurm.squeue(), session.cluster.zone),
        priorities=_fetch_priorities(session),
        loads=read_sinfo(session.slurm.sinfo()),
    )
    if not session.is_dry_run:
        queue.store_queue(session.cluster, snapshot, session.now)
    return f"{len(snapshot.jobs):,} waiting"


def _fetch_priorities(session: Session) -> sprio.Priorities | None:
    if session.cluster.slurm_config.get("PriorityType") == "priority/basic":
        return None
    slurm = session.slurm
    try:
        return sprio.read_priorities(
            points=slurm.sprio([*sprio.POINTS_FIELDS, sprio.QOS_FIELD]),
            factors=slurm.sprio([*sprio.FACTOR_FIELDS, sprio.QOS_FIELD], "--norm"),
            weights=slurm.sprio(sprio.POINTS_FIELDS, "--weights"),
        )
    except NoMultifactorError:
        return None


def poll_fairshare(session: Session) -> str:
    try:
        shares = read_sshare(session.slurm.sshare())
    except NoMultifactorError:
        return "this cluster has no fairshare"
    if not session.is_dry_run:
        accounts.store_shares(session.cluster, shares)
    return f"{len(shares):,} shares"
