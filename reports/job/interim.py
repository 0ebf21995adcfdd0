"""The advice on one run, from the engine that sizes a request by recent peaks."""

from dataclasses import dataclass

from jobs.figures.pricing import PriceList
from jobs.models import Job, User
from reports.advice import sizing, workloads
from reports.advice.syntax import Snippet, snippet


@dataclass
class Advice:
    queue: str | None
    nodes: int | None
    cores: int | None
    gpus: int | None
    memory_bytes: int | None
    seconds: int | None


@dataclass
class Workload:
    url: str
    runs: int
    advice: Advice | None
    snippet: Snippet | None
    most_node_memory_bytes: int | None
    longest_seconds: int | None


def workload_of_run(viewer: User, job: Job) -> Workload:
    same = Job.objects.visible_to(viewer).filter(
        cluster=job.cluster_id, user=job.user, workload=job.workload
    )
    others = same.filter(until__gte=job.until - sizing.RECENT_SECONDS).exclude(pk=job.pk)
    recent = list(others.order_by("-until")[:100])
    most = sizing.most_demanding(others.aggregate(**sizing.PEAKS))
    new = sizing.suggest(job, [*recent, most], PriceList(job.cluster).queue(job.queue))
    return Workload(
        url=workloads.url_of(job.cluster, job.user, job.workload),
        runs=len(recent) + 1,
        advice=Advice(None, new.nodes, new.cores, new.gpus, new.node_memory_bytes, new.seconds),
        snippet=snippet(job, new),
        most_node_memory_bytes=most.node_peak_bytes,
        longest_seconds=most.elapsed_seconds,
    )
