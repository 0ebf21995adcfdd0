"""Did this run use what it asked for, and what should be asked for next time?"""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from django.db.models import QuerySet

from jobs.figures import efficiency
from jobs.figures.efficiency import FigureSource, ratio
from jobs.figures.pricing import PriceList
from jobs.models import Job, PrometheusStatus, Queue, User
from jobs.sources.records import State
from jobs.sources.slurm.runs import Step, stored_steps
from reports.advice import sizing, workloads
from reports.advice.syntax import Snippet, snippet
from reports.display import formatting
from reports.job import traits
from reports.job.meters import Meter, meters
from reports.job.rows import JobRow, row_of
from reports.models import NoteRule
from reports.notes.exits import exit_meaning
from reports.notes.matching import Note, RuleBook, write_notes

RECENT_RUNS = 100
MAX_NAMES_IN_A_NOTE = 4


@dataclass
class NoteRow:
    rule: str
    severity: str
    text: str


@dataclass
class NodeRow:
    node: str
    cpu_efficiency: float | None
    memory_used_bytes: int | None
    memory_allocated_bytes: int | None
    idle: bool


@dataclass
class GpuRow:
    node: str
    gpu: str
    efficiency: float | None
    memory_used_bytes: int | None
    memory_total_bytes: int | None
    idle: bool


@dataclass
class ReportRow(JobRow):
    """A job report, as the API and the command give it. These keys are public."""

    verdict: str
    next_time: list[str]
    notes: list[NoteRow]
    per_node: list[NodeRow]
    per_gpu: list[GpuRow]


def _whole(amount: float | None) -> int | None:
    return None if amount is None else round(amount)


def _some(names: list[str]) -> str | None:
    more = len(names) - MAX_NAMES_IN_A_NOTE
    return ", ".join(names[:MAX_NAMES_IN_A_NOTE]) + f" and {more} more" * (more > 0) or None


class JobReport:
    def __init__(self, viewer: User, job: Job, rules: RuleBook | None = None) -> None:
        self.job, self._viewer, self._rules = job, viewer, rules
        self._summaries = [
            summary
            for _, summary in efficiency.summaries(
                job.prometheus_json, job.jobstats_json, job.state
            )
        ]

    @cached_property
    def meters(self) -> list[Meter]:
        return meters(self.job)

    @property
    def fallback(self) -> str:
        """Say so where Prometheus should have given the figures, and they come from elsewhere."""
        job = self.job
        has_fallen_back = job.prometheus_status not in (
            "",
            PrometheusStatus.DONE,
        ) and job.cpu_source not in (
            "",
            FigureSource.PROMETHEUS,
        )
        return (
            f"{PrometheusStatus(job.prometheus_status).label} These figures are from the next best source."
            if has_fallen_back
            else ""
        )

    @property
    def _workload(self) -> QuerySet[Job]:
        """The same workload's other runs, from a month before this one until now."""
        job = self.job
        same = Job.objects.visible_to(self._viewer).filter(
            cluster=job.cluster_id, user=job.user, workload=job.workload
        )
        return same.filter(until__gte=job.until - sizing.RECENT_SECONDS).exclude(pk=job.pk)

    @cached_property
    def recent_runs(self) -> list[Job]:
        return list(self._workload.order_by("-until").only(*workloads.EVIDENCE)[:RECENT_RUNS])

    @cached_property
    def suggestion(self) -> sizing.Suggestion:
        return sizing.suggest(self.job, [*self.recent_runs, self._most_demanding], self._queue)

    @cached_property
    def _most_demanding(self) -> Job:
        return sizing.most_demanding(self._workload.aggregate(**sizing.PEAKS))

    @cached_property
    def _queue(self) -> Queue | None:
        return PriceList(self.job.cluster).queue(self.job.queue)

    def _amounts(self) -> dict[str, str | None]:
        """What a note can advise; and where it can advise nothing, why not."""
        job, change, others = self.job, self.suggestion, self._most_demanding
        limit, ceiling = sizing.node_limit_bytes(job), sizing.node_ceiling_bytes(self._queue)
        memory = change.node_memory_bytes if change.node_memory_bytes != limit else None
        held_by_memory = not memory and sizing.needs_most_of(limit, others.node_peak_bytes)
        held_by_time = not change.seconds and sizing.needs_most_of(
            job.time_limit_seconds, others.elapsed_seconds
        )
        return {
            "suggested_memory": formatting.size(memory) if memory else None,
            "suggested_time": formatting.duration(change.seconds) if change.seconds else None,
            "suggested_cores": formatting.number(change.cores) if change.cores else None,
            "other_runs_memory": formatting.size(others.node_peak_bytes)
            if held_by_memory
            else None,
            "other_runs_time": formatting.duration(others.elapsed_seconds)
            if held_by_time
            else None,
            "whole_node_memory": formatting.size(ceiling)
            if ceiling and (memory or limit or 0) >= ceiling
            else None,
        }

    @cached_property
    def snippet(self) -> Snippet | None:
        return snippet(self.job, self.suggestion)

    @property
    def workload_url(self) -> str:
        return workloads.url_of(self.job.cluster, self.job.user, self.job.workload)

    @cached_property
    def notes(self) -> list[Note]:
        return self.notes_from((self._rules or RuleBook()).shown_on([self.job.pk])[self.job.pk])

    def notes_from(self, rules: list[NoteRule]) -> list[Note]:
        idle_gpus = [f"{gpu.node} GPU {gpu.gpu}" for gpu in self.per_gpu if gpu.idle]
        gpus = max(self.job.gpus or 0, len(self.per_gpu))
        all_idle = "its GPU" if gpus == 1 else f"all {gpus} of its GPUs"
        extras = self._amounts() | {
            "idle_node_names": _some([node.node for node in self.per_node if node.idle]),
            "idle_gpu_names": _some(idle_gpus),
            "idle_gpus_of_all": all_idle
            if len(idle_gpus) == gpus
            else f"{len(idle_gpus)} of its {gpus} GPUs",
            "exit_meaning": exit_meaning(self.job),
            "log_path": self.log_path,
            "work_dir": self.job.work_dir,
        }
        return write_notes(self.job, rules, extras)

    @property
    def verdict(self) -> str:
        job = self.job
        if self.notes:
            return self.notes[0].headline
        if not job.has_ended:
            return f"It is {job.state.lower()}" + (
                ", and nothing looks wrong so far." if job.cpu_source else "."
            )
        if job.state != State.COMPLETED:
            return f"It ended as {formatting.state_word(job.state).lower()}."
        if job.cpu_efficiency is None and job.memory_efficiency is None:
            return "It completed, but what it used was not measured."
        if (job.elapsed_seconds or 0) <= traits.MIN_JUDGED_SECONDS:
            return "It completed, too quickly for its use to be judged."
        if any(meter.flag == "over" for meter in self.meters):
            return "It completed, but used more than it asked for."
        if job.gpus and job.gpu_efficiency is None:
            return "It completed, but how busy it kept its GPUs was not measured."
        if any(meter.flag for meter in self.meters) or not sizing.can_shrink_from(job):
            return "It completed, and nothing calls for a change."
        return "It completed, and made good use of what it asked for."

    @cached_property
    def log_path(self) -> str:
        """Slurm records the output file only from 24.05, and as the pattern that was typed."""
        job = self.job
        if not job.log_path:
            return f"its output file, which by default is in {job.work_dir}" if job.work_dir else ""
        array, _, task = job.job_id.partition("_")
        values = {
            "j": job.raw_id or job.job_id,
            "A": array,
            "a": task,
            "x": job.name,
            "u": job.user,
            "%": "%",
        }

        def fill(match: re.Match[str]) -> str:
            value = values.get(match[2]) or match[0]
            return value.zfill(int(match[1] or 0)) if value.isdigit() else value

        return str(PurePosixPath(job.work_dir) / re.sub(r"%(\d?)(.)", fill, job.log_path))

    @cached_property
    def per_node(self) -> list[NodeRow]:
        summary = next((summary for summary in self._summaries if summary.nodes), None)
        if summary is None:
            return []
        seconds = summary.partial_seconds or self.job.elapsed_seconds or 0
        return [
            NodeRow(
                node.node,
                ratio(node.cpu_seconds, seconds * (node.cores or 0)),
                _whole(node.memory_used_bytes) if node.memory_limit_bytes else None,
                _whole(node.memory_limit_bytes) or None,
                efficiency.node_is_idle(node, seconds),
            )
            for node in summary.nodes
        ]

    @cached_property
    def per_gpu(self) -> list[GpuRow]:
        return [
            GpuRow(
                gpu.node,
                gpu.gpu,
                ratio(gpu.utilization_percent, 100),
                _whole(gpu.memory_used_bytes),
                _whole(gpu.memory_total_bytes),
                efficiency.gpu_is_idle(gpu),
            )
            for gpu in next((summary.gpus for summary in self._summaries if summary.gpus), [])
        ]

    @cached_property
    def steps(self) -> list[Step]:
        return stored_steps(self.job.steps_json)

    def row(self) -> ReportRow:
        return ReportRow(
            **vars(row_of(self.job, self.job.cluster)),
            verdict=self.verdict,
            next_time=self.snippet.lines if self.snippet else [],
            notes=[NoteRow(note.rule, note.severity, note.text) for note in self.notes],
            per_node=self.per_node,
            per_gpu=self.per_gpu,
        )
