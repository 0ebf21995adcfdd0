"""A rule's text, with its {placeholders}."""

import re
from collections.abc import Mapping

from django.core.exceptions import ValidationError

from reports.errors import did_you_mean
from reports.notes.variables import VARIABLES

MAX_CHARACTERS = 2000
# Besides every variable. Each has a value only where the evidence supports one.
EXTRA_PLACEHOLDERS = {
    "suggested_memory": "Memory per node to ask for next time",
    "suggested_time": "Time limit to ask for next time",
    "suggested_cores": "Cores to ask for next time",
    "other_runs_memory": "The memory per node that its other runs needed, where that rules out asking for less",
    "other_runs_time": "The time that its other runs needed, where that rules out asking for less",
    "whole_node_memory": "The memory of a node in its queue, where the request has reached it",
    "idle_node_names": "The idle nodes",
    "idle_gpu_names": "The idle GPUs",
    "idle_gpus_of_all": "Such as “its GPU” or “3 of its 4 GPUs”",
    "exit_meaning": "What its exit code or signal usually means",
    "log_path": "Its output file",
    "work_dir": "The folder that it ran in",
}
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def placeholders(text: str) -> set[str]:
    return set(_PLACEHOLDER.findall(text))


def validate_text(text: str) -> None:
    known = [*VARIABLES, *EXTRA_PLACEHOLDERS]
    if len(text) > MAX_CHARACTERS:
        raise ValidationError(f"A text can have at most {MAX_CHARACTERS:,} characters.")
    for match in re.finditer(r"\{(\w+)\}|[{}]", text):
        if match[1] not in known:
            problem = "braces can hold only a name, such as {cpu_efficiency}."
            if match[1]:
                problem = f"there is no placeholder {match[1]}.{did_you_mean(match[1], known)}"
            raise ValidationError(f"At character {match.start() + 1}: {problem}")


def render(text: str, values: Mapping[str, str | None]) -> tuple[str, str]:
    """Return the first sentence and the rest, as plain text. Values are put in once, and never read again."""
    first, *rest = re.split(r"(?<=[.!?])\s+", text.strip())
    kept = " ".join(
        sentence for sentence in rest if all(values.get(name) for name in placeholders(sentence))
    )
    headline, detail = (
        _PLACEHOLDER.sub(lambda match: values.get(match[1]) or "unknown", part)
        for part in (first, kept)
    )
    return headline, detail
