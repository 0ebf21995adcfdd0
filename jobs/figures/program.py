"""Names the software that a run ran, from the names of its steps, its script and itself."""

import fnmatch
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import orjson

from jobs.figures.pipeline_task import Task
from jobs.sources.records import Run
from jobs.sources.slurm.runs import STORED_STEP_FIELDS

WORD = re.compile(r"[a-z0-9]+")
_DIGITS = "0123456789"
_STEP_ID = STORED_STEP_FIELDS.index("id")
_STEP_NAME = STORED_STEP_FIELDS.index("name")
_STEP_SECONDS = STORED_STEP_FIELDS.index("elapsed_seconds")
# A stored step begins with its id, and those that srun launched are numbered.
_NUMBERED_STEP = re.compile(r'\["\d')
_REMEMBERED_NAMES = 4096


class ProgramPatterns(NamedTuple):
    """A row of `Program`, which explains the fields."""

    name: str
    whole_names: str
    words: str
    is_general: bool


def split_patterns(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


class _Matcher:
    """Where two programs share a pattern, the earlier one has it."""

    def __init__(self, programs: Sequence[ProgramPatterns]) -> None:
        self._by_whole_name: dict[str, str] = {}
        self._by_wildcard: dict[re.Pattern[str], str] = {}
        self._by_word: dict[str, str] = {}
        for program in programs:
            for word in split_patterns(program.words):
                self._by_word.setdefault(word, program.name)
            for pattern in split_patterns(program.whole_names):
                if any(mark in pattern for mark in "*?["):
                    self._by_wildcard.setdefault(
                        re.compile(fnmatch.translate(pattern)), program.name
                    )
                else:
                    self._by_whole_name.setdefault(pattern, program.name)
        # Most names fit no wildcard, and one search tells that much sooner than one for each.
        self._any_wildcard = re.compile("|".join(each.pattern for each in self._by_wildcard))

    def program_named(self, name: str) -> str:
        name = name.lower()
        if name in self._by_whole_name:
            return self._by_whole_name[name]
        if self._any_wildcard.match(name):
            for wildcard, program in self._by_wildcard.items():
                if wildcard.match(name):
                    return program
        # A pipeline's step has the names of the workflows around it before its own.
        for word in reversed(WORD.findall(name)):
            without_version = word.rstrip(_DIGITS)
            found = self._by_word.get(word) or self._by_word.get(without_version)
            if found:
                return found
        return ""


class ProgramList:
    def __init__(self, programs: Sequence[ProgramPatterns]) -> None:
        particular = _Matcher([program for program in programs if not program.is_general])
        general = _Matcher([program for program in programs if program.is_general])
        self._particular = lru_cache(_REMEMBERED_NAMES)(particular.program_named)
        self._general = lru_cache(_REMEMBERED_NAMES)(general.program_named)

    def program_of(self, run: Run, task: Task | None) -> str:
        """Return "" where no pattern fits."""
        names = _names_to_go_by(run, task)
        for program_named in (self._particular, self._general):
            for name in names:
                if program := program_named(name):
                    return program
        return ""


def _names_to_go_by(run: Run, task: Task | None) -> list[str]:
    """The surest comes first."""
    if task:
        # A task's other names are those of its tool's wrapper, and of the sample that it works on.
        return [task.step]
    return [*_launched_step_names(run.steps_json), run.script.rpartition("/")[2], run.name]


def _launched_step_names(steps_json: str) -> list[str]:
    """The longest comes first. Making a `Step` of each would slow every load."""
    if not _NUMBERED_STEP.search(steps_json):
        return []
    launched = [step for step in orjson.loads(steps_json) if step[_STEP_ID].isdigit()]
    launched.sort(key=lambda step: step[_STEP_SECONDS] or 0, reverse=True)
    return [step[_STEP_NAME] for step in launched]
