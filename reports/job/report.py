"""Did this run use what it asked for, and what should be asked for next time?"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from jobs.figures.death import Death
from jobs.figures.gpu_findings import GpuFinding
from jobs.figures.kind import Kind
from jobs.models import Job, User
from jobs.sources.records import State
from jobs.sources.slurm.runs import Step, stored_steps
from reports.advice.leaving_out import owns
from reports.advice.syntax import Snippet
from reports.advice.variants import request_in_words
from reports.advice.workloads import Workload, workload_of_run
from reports.energy.of_run import data_sentence, energy_sentences
from reports.job import phrases
from reports.job.log_file import log_path
from reports.job.meters import Meter, fallback_remark, meters
from reports.job.parts import GpuUseRow, NodeUseRow, gpu_rows, node_rows
from reports.job.placeholders import placeholder_values
from reports.job.rows import FirstColumns, LaterColumns, currency_of, row_of
from reports.job.verdict import verdict
from reports.job.whole_job import WholeJob, whole_job_of
from reports.models import NoteRule, Severity
from reports.nodes.suspects import Suspicion, suspicion_about
from reports.notes.judgement import Flag
from reports.notes.matching import RuleBook
from reports.notes.texts import Note, sentences_of, write_notes

# A run that reached its time limit with one of these did not lack time.
_NO_LACK = (GpuFinding.STOPPED, GpuFinding.HUNG, GpuFinding.SERVING)


@dataclass
class NoteRow:
    rule: str
    severity: str
    text: str


@dataclass
class _ReportColumns(FirstColumns):
    verdict: str
    next_time: list[str]
    notes: list[NoteRow]
    per_node: list[NodeUseRow]
    per_gpu: list[GpuUseRow]
    log_path: str | None
    advice_remark: str | None


@dataclass
class ReportRow(LaterColumns, _ReportColumns):
    """A job report, as the API and the command give it. These keys are public."""


class JobReport:
    def __init__(self, viewer: User, job: Job, rules: RuleBook | None = None) -> None:
        self.job = job
        self._viewer = viewer
        self._rules = rules

    @property
    def title(self) -> str:
        return phrases.title_of(self.job)

    @property
    def allocation(self) -> str:
        return phrases.allocation_of(self.job)

    @property
    def currency(self) -> str:
        return currency_of(self.job, self.job.cluster)

    @property
    def unused_service_units(self) -> float | None:
        return phrases.unused_service_units(self.job)

    @cached_property
    def whole_job(self) -> WholeJob | None:
        return whole_job_of(self._viewer, self.job)

    @property
    def energy_and_data(self) -> str:
        return f"{energy_sentences(self.job)} {data_sentence(self.job)}".strip()

    @cached_property
    def meters(self) -> list[Meter]:
        return meters(self.job)

    @property
    def fallback_remark(self) -> str:
        return fallback_remark(self.job)

    @cached_property
    def workload(self) -> Workload:
        return workload_of_run(self._viewer, self.job)

    @property
    def snippet(self) -> Snippet | None:
        return self.workload.snippet

    @property
    def advice_remark(self) -> str:
        """Say what the advised lines rest on, or why a low meter has led to none."""
        workload = self.workload
        sentences = []
        if self.job.is_left_out:
            sentences.append("This run is left out of the advice.")
        if workload.request and not workload.is_sized_from(self.job):
            request = request_in_words(workload.request)
            sentences.append(f"Its other runs now ask for {request}, and advice starts there.")
        if self.snippet:
            sentences.append(workload.sureness)
        elif self._ran_out and workload.needs_no_more:
            sentences.append("Other runs of it have completed with more. Use that for this input.")
        elif self._calls_for_advice:
            sentences.append(workload.why_none)
        elif not self.job.is_left_out:
            return ""
        return " ".join(sentences)

    @property
    def _calls_for_advice(self) -> bool:
        has_low_meter = any(meter.flag == Flag.LOW for meter in self.meters)
        return self._ran_out or (has_low_meter and self.job.has_ended)

    @property
    def _ran_out(self) -> bool:
        if self.job.cause_of_death == Death.TIME:
            is_expected = self.workload.is_meant_to_be_stopped or self.job.gpu_finding in _NO_LACK
            return self.job.kind == Kind.BATCH and not is_expected
        return self.job.cause_of_death == Death.MEMORY

    @property
    def may_leave_out(self) -> bool:
        return self.job.start is not None and owns(self._viewer, self.job)

    @cached_property
    def notes(self) -> list[Note]:
        """Most serious first. The first one's headline is the verdict."""
        rules = self._rules or RuleBook()
        notes = self.notes_from(rules.shown_on([self.job.pk])[self.job.pk])
        if self.suspicion:
            notes.insert(1, _note_on(self.suspicion))
        return notes

    @cached_property
    def suspicion(self) -> Suspicion | None:
        return suspicion_about(self.job)

    def notes_from(self, rules: Sequence[NoteRule]) -> list[Note]:
        if not rules:
            return []
        return write_notes(self.job, rules, placeholder_values(self.job, self.workload))

    @property
    def verdict(self) -> str:
        return verdict(self.job, self.notes, self.meters, self.workload)

    @property
    def verdict_note(self) -> Note | None:
        return next(iter(self.notes), None)

    @property
    def verdict_tone(self) -> str:
        """Return a note's severity, or "sound" where there is nothing to act on."""
        if self.verdict_note:
            return self.verdict_note.severity
        has_flag = any(meter.flag for meter in self.meters)
        if has_flag or self.snippet or self.job.state != State.COMPLETED:
            return Severity.INFO
        return "sound"

    @property
    def other_notes(self) -> list[Note]:
        return self.notes[1:]

    @property
    def pipeline_url(self) -> str:
        return phrases.pipeline_url_of(self.job)

    @property
    def log_path(self) -> str:
        return log_path(self.job)

    @cached_property
    def per_node(self) -> list[NodeUseRow]:
        return node_rows(self.job)

    @cached_property
    def per_gpu(self) -> list[GpuUseRow]:
        return gpu_rows(self.job)

    @cached_property
    def steps(self) -> list[Step]:
        return stored_steps(self.job.steps_json)

    def _note_rows(self) -> list[NoteRow]:
        """The line on energy is a plain fact, so it comes last and is never the verdict."""
        rows = [NoteRow(note.rule, note.severity, note.text) for note in self.notes]
        if energy := energy_sentences(self.job):
            rows.append(NoteRow("energy", Severity.INFO, energy))
        return rows

    def row(self) -> ReportRow:
        return ReportRow(
            **vars(row_of(self.job, self.job.cluster)),
            verdict=self.verdict,
            next_time=self.snippet.lines if self.snippet else [],
            notes=self._note_rows(),
            per_node=self.per_node,
            per_gpu=self.per_gpu,
            log_path=self.log_path or None,
            advice_remark=self.advice_remark or None,
        )


def _note_on(suspicion: Suspicion) -> Note:
    """No rule can say this, because it rests on other people's runs."""
    headline, *rest = sentences_of(suspicion.sentence)
    return Note(
        rule="suspect_node",
        title="Suspect node",
        severity=Severity.WARNING,
        headline=headline,
        detail=" ".join(rest),
        help_url="",
        is_mailed=False,
    )
