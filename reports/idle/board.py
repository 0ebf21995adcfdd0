"""The board of idle running jobs."""

from dataclasses import dataclass

from jobs.models import Cluster, Job, User
from reports.idle.running import IdleRun, idle_runs

MAX_RUNS_SHOWN = 200


@dataclass(frozen=True)
class IdleBoard:
    runs: list[IdleRun]
    clusters: list[Cluster]

    @classmethod
    def of(cls, viewer: User, clusters: list[Cluster]) -> "IdleBoard":
        jobs = Job.objects.visible_to(viewer).filter(cluster__in=clusters)
        return cls(idle_runs(jobs), clusters)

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
