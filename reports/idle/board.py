"""The board of idle running jobs."""

from dataclasses import dataclass, replace

from jobs.models import Cluster, Job, JobQuerySet, User
from reports.display.formatting import counted
from reports.health.sources import LOG, PROMETHEUS, SLURM, sources_of
from reports.idle.running import IdleRun, idle_runs, unmeasured_runs
from reports.models.mail import Mail, MailKind, MailTopic

MAX_RUNS_SHOWN = 200


@dataclass(frozen=True)
class IdleBoard:
    runs: list[IdleRun]
    clusters: list[Cluster]
    # Why some idle job may be missing, though its cluster has Prometheus.
    doubts: list[str]

    @classmethod
    def of(cls, viewer: User, clusters: list[Cluster]) -> "IdleBoard":
        jobs = Job.objects.visible_to(viewer).filter(cluster__in=clusters)
        measured = [cluster for cluster in clusters if cluster.prometheus_url]
        doubts = [doubt for cluster in measured if (doubt := _doubt(cluster, jobs))]
        return cls(_with_mail(idle_runs(jobs), viewer), clusters, doubts)

    @property
    def shown_runs(self) -> list[IdleRun]:
        return self.runs[:MAX_RUNS_SHOWN]

    @property
    def idle_gpus(self) -> int:
        return sum(run.idle_gpus for run in self.runs)

    @property
    def idle_cores(self) -> int:
        return sum(run.job.cores or 0 for run in self.runs if run.has_idle_cores)

    @property
    def unmeasured_clusters(self) -> list[Cluster]:
        with_idle_runs = {run.job.cluster for run in self.runs}
        quiet = [cluster for cluster in self.clusters if cluster not in with_idle_runs]
        return [cluster for cluster in quiet if not cluster.prometheus_url]

    @property
    def is_measured(self) -> bool:
        return any(cluster.prometheus_url for cluster in self.clusters)


def _with_mail(runs: list[IdleRun], viewer: User) -> list[IdleRun]:
    if not runs:
        return runs
    sent = Mail.objects.visible_to(viewer).filter(state=Mail.State.SENT)
    keys = [run.topic for run in runs[:MAX_RUNS_SHOWN]]
    topics = MailTopic.objects.filter(kind=MailKind.IDLE, key__in=keys, mail__in=sent)
    mail_by_topic = {topic.key: topic.mail for topic in topics.select_related("mail")}
    return [replace(run, mail=mail_by_topic.get(run.topic)) for run in runs]


def _doubt(cluster: Cluster, jobs: JobQuerySet) -> str:
    for source in sources_of(cluster):
        if source.name in (SLURM, LOG, PROMETHEUS) and not source.is_working:
            return f"Not known on {cluster}, until polling {source.name} is seen to work."
    unmeasured = unmeasured_runs(jobs.filter(cluster=cluster)).count()
    if unmeasured:
        count = counted(unmeasured, "job")
        return f"Not known for {count} on {cluster}, whose last hour was not measured."
    return ""
