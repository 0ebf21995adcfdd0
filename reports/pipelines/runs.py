"""Pipeline runs, read from the sums of their steps."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from django.db.models import Max, Min, Q, QuerySet

from jobs.figures.pipeline_task import Tool, directory_of, step_of
from jobs.models import Cluster, PipelineStep
from jobs.models.compiled_once import Limit, compiled_once
from jobs.models.plain_queries import rows_where
from reports.advice.charges import sum_of_known
from reports.display.formatting import from_micro
from reports.display.links import url_of_pipeline
from reports.periods import Period

# Databases limit the values in one query.
_RUNS_AT_ONCE = 500


@dataclass(frozen=True)
class Tasks:
    """Some of a run's tasks: those of one step, or all of them."""

    sums: list[PipelineStep]

    @property
    def tool(self) -> Tool:
        return Tool(self.sums[0].workload.partition(":")[0])

    @property
    def jobs(self) -> int:
        return sum(each.jobs for each in self.sums)

    @property
    def failed(self) -> int:
        return sum(each.failed for each in self.sums)

    @property
    def retries(self) -> int:
        return sum(each.retries for each in self.sums)

    @property
    def tasks(self) -> int:
        return self.jobs - self.retries

    @property
    def lost(self) -> int:
        return sum(each.lost for each in self.sums)

    @property
    def maybe_lost(self) -> int:
        """Return the number of failed jobs of which nothing tells whether they were tried again."""
        return sum(each.maybe_lost for each in self.sums)

    @property
    def running(self) -> int:
        return sum(each.running for each in self.sums)

    @property
    def service_units(self) -> float | None:
        return sum_of_known(from_micro(each.charge_micro_su) for each in self.sums)

    @property
    def submit(self) -> int:
        return min(each.first_submit for each in self.sums)

    @property
    def start(self) -> int:
        return min(each.first_start for each in self.sums)

    @property
    def until(self) -> int:
        return max(each.last_until for each in self.sums)

    @property
    def seconds(self) -> int:
        return self.until - self.submit

    @property
    def waited_seconds(self) -> int:
        return sum(each.waited_seconds for each in self.sums)

    @property
    def ran_seconds(self) -> int:
        return sum(each.ran_seconds for each in self.sums)


@dataclass(frozen=True)
class StepOfRun(Tasks):
    workload: str

    @property
    def name(self) -> str | None:
        return step_of(self.workload) or None


@dataclass(frozen=True)
class PipelineRun(Tasks):
    cluster: Cluster
    user: str
    pipeline: str

    @property
    def directory(self) -> str:
        return directory_of(self.tool, max(each.task_folder for each in self.sums))

    @property
    def label(self) -> str:
        folder = PurePosixPath(self.directory)
        # Nearly every Nextflow pipeline calls its folder "work", and the one above says more.
        if folder.name == "work":
            folder = folder.parent
        if not folder.name:
            return f"{self.tool.title()} pipeline"
        return f"{self.tool.title()} in {folder.name}"

    @property
    def url(self) -> str:
        return url_of_pipeline(self.cluster, self.user, self.pipeline)

    @property
    def steps(self) -> list[StepOfRun]:
        """Return the steps in the order in which they began."""
        sums_by_workload = defaultdict(list)
        for each in self.sums:
            sums_by_workload[each.workload].append(each)
        steps = [StepOfRun(sums, workload) for workload, sums in sums_by_workload.items()]
        return sorted(steps, key=lambda step: (step.submit, step.start, step.workload))


@compiled_once
def _latest_runs(steps: Q, limit: Limit) -> QuerySet[PipelineStep, tuple[int, str, str]]:
    runs = PipelineStep.objects.filter(steps).values("cluster", "user", "pipeline_run")
    timed = runs.annotate(submit=Min("first_submit"), until=Max("last_until"))
    latest_first = timed.order_by("-submit", "-until", "pipeline_run")
    return latest_first.values_list("cluster", "user", "pipeline_run")[: limit.rows]


def pipeline_runs_in(
    steps: Q,
    clusters: Iterable[Cluster],
    period: Period,
    limit: int | None = None,
) -> list[PipelineRun]:
    """Return the whole of each run that was going at some time in the period, the latest first."""
    clusters_by_pk = {cluster.pk: cluster for cluster in clusters}
    in_period = Q(pk__in=[])
    for cluster in clusters_by_pk.values():
        since, before = period.bounds(cluster.zone)
        in_period |= Q(cluster=cluster, last_until__gte=since, first_submit__lt=before)
    keys = _latest_runs(steps & in_period, Limit(limit))

    sums_by_key = defaultdict(list)
    ids = sorted({pipeline_run for _, _, pipeline_run in keys})
    for first in range(0, len(ids), _RUNS_AT_ONCE):
        in_runs = Q(pipeline_run__in=ids[first : first + _RUNS_AT_ONCE])
        for each in rows_where(PipelineStep, steps & in_runs):
            sums_by_key[each.cluster_id, each.user, each.pipeline_run].append(each)
    return [
        PipelineRun(sums_by_key[pk, user, pipeline_run], clusters_by_pk[pk], user, pipeline_run)
        for pk, user, pipeline_run in keys
    ]
