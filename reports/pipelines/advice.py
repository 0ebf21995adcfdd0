"""The advice on a pipeline run's steps, gathered into one config."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from jobs.models import Cluster, User
from reports.advice.assessment import Assessment, assess_groups
from reports.advice.charges import Charges, total_of
from reports.advice.evidence import WorkloadKey
from reports.advice.long_histories import whole_histories
from reports.advice.syntax import Snippet, pipeline_config
from reports.pipelines.runs import PipelineRun


@dataclass(frozen=True)
class RunAdvice:
    run: PipelineRun
    by_workload: dict[str, Assessment]

    @property
    def config(self) -> Snippet | None:
        changes = [each.change for each in self.by_workload.values() if each.change]
        if not changes:
            return None
        return pipeline_config(self.run.tool, changes)

    def charges_of(self, workload: str) -> Charges:
        assessment = self.by_workload[workload]
        groups = assessment.history.groups
        return assessment.charges(
            [each for each in groups if each.pipeline_run == self.run.pipeline]
        )

    @property
    def total(self) -> Charges:
        return total_of(self.charges_of(workload) for workload in self.by_workload)


def advise(viewer: User, runs: Iterable[PipelineRun]) -> list[RunAdvice]:
    """A step's advice rests on its tasks in every run, so each person's are assessed once."""
    runs = list(runs)
    workloads_by_owner: dict[tuple[Cluster, str], set[str]] = defaultdict(set)
    for run in runs:
        workloads_by_owner[run.cluster, run.user].update(step.workload for step in run.steps)

    assessments = {}
    for (cluster, user), workloads in workloads_by_owner.items():
        groups = whole_histories(viewer, cluster, user, workloads)
        for assessment in assess_groups(groups, cluster):
            assessments[assessment.key] = assessment

    advice = []
    for run in runs:
        keys = [WorkloadKey(run.cluster.pk, run.user, step.workload) for step in run.steps]
        by_workload = {key.workload: assessments[key] for key in keys if key in assessments}
        advice.append(RunAdvice(run, by_workload))
    return advice
