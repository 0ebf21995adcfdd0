"""A rule's text with its {placeholders}, and the note that it becomes on one run."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from django.core.exceptions import ValidationError

from jobs.models import Job
from reports.errors import did_you_mean
from reports.models import NoteRule
from reports.notes.variables import VARIABLES

MAX_CHARACTERS = 2000
# A text can use these besides the variables. Each has a value only where the evidence gives one.
EXTRA_PLACEHOLDERS = {
    "suggested_memory": "Memory per node to ask for next time",
    "memory_change": "The same beside what it had, such as “12 GiB per node instead of 8 GiB”",
    "suggested_time": "A longer limit after a timeout, or a shorter one that would start sooner",
    "sooner_start": "What the shorter limit gains, such as “in about 10 min, not in about 5 h”",
    "longest_run_time": "The longest run of its workload, where a shorter limit is named",
    "request_before_cut": "What it asked for before a cut, where that cut killed it",
    "suggested_cores": "Cores to ask for next time",
    "suggested_queue": "The queue to use next time, where this one cannot hold the job",
    "other_runs_memory": "The memory per node that its other runs needed, if that rules out a cut",
    "other_runs_time": "The time that its other runs needed, if that rules out a cut",
    "whole_node_memory": "The memory of a node in its queue, where the request has reached it",
    "idle_node_names": "The idle nodes",
    "idle_gpu_names": "The idle GPUs",
    "idle_gpus_of_all": "Such as “its GPU” or “3 of its 4 GPUs”",
    "idle_gpu_memory": "The GPU memory that its idle GPUs held, where that is more than a trace",
    "instead_of_idle_gpus": "“ask for fewer” or “use a queue without GPUs”, where they held none",
    "stalled_at": "When its GPUs stopped working",
    "more_cores": "Cores to ask for next time, to feed its GPUs",
    "smaller_gpu": "The options that ask for a smaller GPU which it would fit",
    "larger_gpu": "A model with more memory, and its queue",
    "exit_meaning": "What its exit code or signal usually means",
    "log_path": "Its output file; or, where that is not recorded, where it usually is",
    "exact_log_path": "Its output file, only where that is recorded",
    "work_dir": "The folder that it ran in",
}
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_PLACEHOLDER_OR_BRACE = re.compile(r"\{(\w+)\}|[{}]")
_BETWEEN_SENTENCES = re.compile(r"(?<=[.!?])\s+")

Values = Mapping[str, str | None]


@dataclass(frozen=True)
class Note:
    rule: str
    title: str
    severity: str
    # The first sentence, and the rest.
    headline: str
    detail: str
    help_url: str
    is_mailed: bool

    @property
    def text(self) -> str:
        return f"{self.headline} {self.detail}".strip()


def validate_text(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise ValidationError(f"A text can have at most {MAX_CHARACTERS:,} characters.")
    known = [*VARIABLES, *EXTRA_PLACEHOLDERS]
    for match in _PLACEHOLDER_OR_BRACE.finditer(text):
        name = match[1]
        place = f"At character {match.start() + 1}"
        if name is None:
            raise ValidationError(f"{place}: braces can hold only a name, such as {{cores}}.")
        if name not in known:
            hint = did_you_mean(name, known)
            raise ValidationError(f"{place}: there is no placeholder {name}.{hint}")


def write_notes(job: Job, rules: Sequence[NoteRule], extras: Values) -> list[Note]:
    names = {name for rule in rules for name in _PLACEHOLDER.findall(rule.text)}
    values = {**_variables_of(job, sorted(names & VARIABLES.keys())), **extras}
    return [_write_note(rule, values) for rule in rules]


def _variables_of(job: Job, names: list[str]) -> Values:
    if not names:
        return {}
    columns = [VARIABLES[name].sql for name in names]
    row = Job.objects.filter(pk=job.pk).values_list(*columns).get()
    return {
        name: VARIABLES[name].format(value)
        for name, value in zip(names, row, strict=True)
        if value is not None
    }


def sentences_of(text: str) -> list[str]:
    return _BETWEEN_SENTENCES.split(text.strip())


def _write_note(rule: NoteRule, values: Values) -> Note:
    first, *later = sentences_of(rule.text)
    supported = [sentence for sentence in later if _has_every_value(sentence, values)]
    return Note(
        rule=rule.slug,
        title=rule.label,
        severity=rule.severity,
        headline=_fill(first, values),
        detail=_fill(" ".join(supported), values),
        help_url=rule.help_url,
        is_mailed=rule.is_mailed,
    )


def _has_every_value(sentence: str, values: Values) -> bool:
    return all(values.get(name) for name in _PLACEHOLDER.findall(sentence))


def _fill(text: str, values: Values) -> str:
    """Values are put in once and never read again, so braces in a job's name stay as they are."""
    return _PLACEHOLDER.sub(lambda match: values.get(match[1]) or "unknown", text)
