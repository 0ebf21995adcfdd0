"""The ranges of an array's tasks, as every scheduler spells them: 1-9:2,20%4."""

import re

_SPAN = re.compile(r"(\d{1,9})(?:-(\d{1,9})(?::([1-9]\d{0,8}))?)?", re.ASCII)


def task_ranges(text: str) -> list[range | None]:
    """Return each part of the list, or None for one that is no range, as where squeue has cut it short."""
    spans = (_SPAN.fullmatch(span.strip()) for span in text.partition("%")[0].split(","))
    return [
        span and range(int(span[1]), int(span[2] or span[1]) + 1, int(span[3] or 1))
        for span in spans
    ]
