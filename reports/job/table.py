"""The rows of a table of jobs, with their meters and notes."""

from dataclasses import dataclass
from functools import cached_property

from django.db.models import Q, QuerySet

from jobs.figures.pipeline_task import tool_of
from jobs.models import Cluster, Job, PendingJob
from jobs.models.compiled_once import compiled_once
from jobs.models.job_filters import on_clusters
from jobs.models.plain_queries import rows_where
from reports.display.formatting import state_word
from reports.job.filters import Selection
from reports.job.folds import Fold
from reports.job.listing import ListEntry
from reports.job.meters import BriefMeters, Meter, brief_meters
from reports.job.phrases import pipeline_url_of, title_of
from reports.models import NoteRule
from reports.notes.judgement import flag_of, is_below
from reports.notes.matching import RuleBook


@dataclass(frozen=True)
class RowNotes:
    """A row has room for the most serious note, and for the number of the others."""

    severity: str
    in_brief: str
    in_full: str


@dataclass(frozen=True)
class RunRow:
    job: Job
    rules: list[NoteRule]
    # A template asks this of every row, and is slow to give up on a name that is missing.
    fold = None

    @property
    def title(self) -> str:
        return title_of(self.job)

    @property
    def meters(self) -> BriefMeters:
        return brief_meters(self.job)

    @property
    def name_to_compare(self) -> str:
        return f"{self.job.cluster.name}/{self.job.job_id}/{self.job.run}"

    @cached_property
    def notes(self) -> RowNotes | None:
        """None if it has none, or only one that repeats the state."""
        labels = [rule.label for rule in self.rules]
        if labels in ([], [state_word(self.job.state)]):
            return None
        in_brief, *others = labels
        if others:
            in_brief += f" +{len(others)}"
        return RowNotes(self.rules[0].severity, in_brief, in_full=". ".join(labels))


@dataclass(frozen=True)
class FoldRow:
    # One of its tasks, for what they all share.
    job: Job
    fold: Fold
    has_waiting_tasks: bool

    @property
    def title(self) -> str:
        tool = tool_of(self.job.workload)
        if tool and self.job.pipeline_run:
            return f"{tool.capitalize()} pipeline"
        return title_of(self.job)

    @property
    def pipeline_url(self) -> str:
        return pipeline_url_of(self.job)

    @property
    def has_ended(self) -> bool:
        return not self.fold.running and not self.has_waiting_tasks

    @property
    def meters(self) -> BriefMeters:
        return mean_meters(self.fold, self.job.cluster)


def mean_meters(fold: Fold, cluster: Cluster) -> BriefMeters:
    """Each is the mean over the tasks, weighted by what they held and for how long."""
    return BriefMeters(
        cpu=_mean("CPU", fold.cpu_efficiency, cluster.low_cpu_threshold, fold.low_cpu_runs),
        memory=_mean(
            "Memory", fold.memory_efficiency, cluster.low_memory_threshold, fold.low_memory_runs
        ),
        gpu=_mean("GPU", fold.gpu_efficiency, cluster.low_gpu_threshold, fold.low_gpu_runs),
        time=_mean("Time", fold.time_efficiency, cluster.low_time_threshold, fold.low_time_runs),
    )


def _mean(label: str, share: float | None, threshold: float, low_runs: int) -> Meter:
    """A low mean is no fault unless some run's own meter is marked low."""
    is_low = low_runs > 0 and is_below(share, threshold)
    return Meter(label, share, flag_of(share, is_low))


def table_rows(jobs: list[Job], rules: RuleBook) -> list[RunRow]:
    shown = rules.shown_on([job.pk for job in jobs])
    return [RunRow(job, shown[job.pk]) for job in jobs]


@compiled_once
def _waiting_among(array_ids: set[str]) -> QuerySet[PendingJob, tuple[int, str, str]]:
    waiting = PendingJob.objects.filter(base_id__in=array_ids)
    return waiting.values_list("cluster", "user", "base_id").distinct()


def rows_of_entries(entries: list[ListEntry], selection: Selection) -> list[RunRow | FoldRow]:
    is_listed = Q(pk__in=[entry.place.tie for entry in entries])
    listed = rows_where(Job, selection.viewer.access.visible & is_listed)
    jobs = {job.pk: job for job in on_clusters(listed, selection.clusters)}
    shown = selection.rules.shown_on(jobs)
    waiting_arrays = set(_waiting_among({job.array_id for job in listed if job.array_id}))

    rows: list[RunRow | FoldRow] = []
    for entry in entries:
        # A run may have gone since its list was prepared.
        if entry.place.tie not in jobs:
            continue
        job = jobs[entry.place.tie]
        if entry.fold:
            is_waiting = (job.cluster_id, job.user, job.array_id) in waiting_arrays
            rows.append(FoldRow(job, entry.fold, has_waiting_tasks=is_waiting))
        else:
            rows.append(RunRow(job, shown[job.pk]))
    return rows
