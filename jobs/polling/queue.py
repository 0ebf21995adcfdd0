"""The queue and fairshare, each replaced whole so that a reader never sees half of it."""

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from itertools import product

import orjson
from django.db import transaction

from jobs.models import Cluster, PendingJob, Queue, Share
from jobs.polling.session import Session
from jobs.sources.errors import SourceError
from jobs.sources.parsing.text import TextFile
from jobs.sources.slurm import partitions, queue
from jobs.storing import sql

_COLUMNS = [field.attname for field in PendingJob._meta.fields if not field.primary_key]
_NOT_ELIGIBLE = (
    "JobHeld",
    "JobHold",
    "Dependency",
    "BeginTime",
    "JobArrayTaskLimit",
    "job_requeued_in_held",
)


@dataclass
class QueueOutput:
    """What the commands printed. The three of sprio are None on a cluster without the multifactor plugin."""

    squeue: TextFile
    sinfo: TextFile
    points: TextFile | None = None
    factors: TextFile | None = None
    weights: TextFile | None = None


def _lacks_multifactor(error: SourceError) -> bool:
    return "priority/multifactor" in str(error) or "priority/basic" in str(error)


def poll_queue(session: Session) -> str:
    slurm = session.slurm
    output = QueueOutput(
        slurm.squeue(), slurm.run("sinfo", "--all", "--Node", f"--Format={partitions.SINFO_FORMAT}")
    )
    try:
        if session.cluster.slurm_config.get("PriorityType") != "priority/basic":
            output.points = slurm.sprio(queue.SPRIO_WEIGHTED)
            output.factors = slurm.sprio(queue.SPRIO_NORMALIZED, "--norm")
            output.weights = slurm.run("sprio", "--weights", f"--format={queue.SPRIO_WEIGHTED}")
    except SourceError as error:
        if not _lacks_multifactor(error):
            raise
    return "" if slurm.dry_run else f"{store_queue(session.cluster, output, session.now):,} waiting"


def store_queue(cluster: Cluster, output: QueueOutput, now: int) -> int:
    jobs, loads = (
        queue.read_squeue(output.squeue, cluster.zone),
        partitions.read_sinfo(output.sinfo),
    )
    points, factors, weights = (
        queue.read_sprio(text) if text else []
        for text in (output.points, output.factors, output.weights)
    )
    rows = _rows(cluster, jobs, points, factors, has_sprio=bool(output.points))
    with transaction.atomic():
        Cluster.objects.filter(pk=cluster.pk).update(
            queue_read_at=now,
            priority_weights={**weights[0].terms, "nice": -1, "tres": weights[0].tres}
            if weights
            else None,
        )
        cluster.pending_jobs.all().delete()
        sql.insert(PendingJob, _COLUMNS, rows)
        Queue.objects.bulk_create(
            [Queue(cluster=cluster, name=name, **asdict(load)) for name, load in loads.items()],
            update_conflicts=True,
            unique_fields=["cluster", "name"],
            update_fields=list(asdict(partitions.Load())),
        )
    return len(jobs)


def _rows(
    cluster: Cluster,
    jobs: list[queue.WaitingJob],
    points: list[queue.PriorityLine],
    factors: list[queue.PriorityLine],
    has_sprio: bool,
) -> list[sql.Row]:
    points_of = defaultdict(list)
    for line in points:
        points_of[line.job_id].append(line)
    factors_of = {(line.job_id, line.queue, line.qos): line for line in factors}

    entries: list[tuple[int | None, queue.WaitingJob, str, str, queue.PriorityLine | None]] = []
    for job in jobs:
        if lines := points_of.get(job.raw_id) or points_of.get(job.job_id):
            entries += (
                (int(line.priority or 0), job, line.queue, line.qos or job.qos_names[0], line)
                for line in lines
            )
        else:
            entries += (
                (job.priority, job, name, qos, None)
                for name, qos in product(job.queues, job.qos_names)
            )
    # Slurm takes jobs of equal priority in the order in which they came.
    entries.sort(
        key=lambda entry: (
            -(entry[0] or 0),
            entry[1].submit or 0,
            len(entry[1].raw_id),
            entry[1].raw_id,
        )
    )

    rows: list[sql.Row] = []
    ahead: Counter[str] = Counter()
    seen: set[str | tuple[str, str]] = set()
    for priority, job, name, qos, terms in entries:
        is_eligible = terms is not None if has_sprio else not job.reason.startswith(_NOT_ELIGIBLE)
        is_best_in_queue, is_best = (job.job_id, name) not in seen, job.job_id not in seen
        seen.update((job.job_id, (job.job_id, name)))
        position = ahead[name] + 1 if is_eligible else None
        ahead[name] += is_eligible and is_best_in_queue
        scored: list[int | str | None] = [*[None] * (len(queue.TERMS) + 1), ""]
        if terms:
            shares = factors_of.get((terms.job_id, terms.queue, terms.qos))
            detail = orjson.dumps(
                [terms.tres, shares and shares.terms, shares and shares.tres]
            ).decode()
            scored = [
                *[int(terms.terms.get(term, 0)) for term in queue.TERMS],
                int(sum(terms.tres.values())),
                detail,
            ]
        base_id = job.job_id.partition("_")[0].partition("+")[0]
        who = (
            cluster.pk,
            job.job_id,
            base_id,
            job.raw_id,
            job.name,
            job.user,
            job.account,
            name,
            qos,
        )
        why = (
            job.reason,
            job.dependency,
            job.submit,
            job.eligible,
            job.start_estimate,
            job.time_limit_seconds,
        )
        size = (job.cores, job.nodes, job.gpus, job.memory_bytes)
        rows.append((*who, *why, *size, priority, *scored, position, is_best_in_queue, is_best))
    return rows


def poll_fairshare(session: Session) -> str:
    try:
        output = session.slurm.run(
            "sshare", "--all", "--partition", "--parsable2", f"--format={queue.SSHARE_FORMAT}"
        )
    except SourceError as error:
        if _lacks_multifactor(error):
            return "this cluster has no fairshare"
        raise
    return "" if session.slurm.dry_run else f"{store_shares(session.cluster, output):,} shares"


def store_shares(cluster: Cluster, output: TextFile) -> int:
    shares = [Share(cluster=cluster, **asdict(line)) for line in queue.read_sshare(output)]
    with transaction.atomic():
        cluster.shares.all().delete()
        return len(Share.objects.bulk_create(shares))
