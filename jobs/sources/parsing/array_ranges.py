"""The ranges of an array's tasks, as every scheduler spells them: 1-9:2,20%4."""

import re

_SPAN = re.compile(r"(?P<first>\d{1,9})(-(?P<last>\d{1,9})(:(?P<step>[1-9]\d{0,8}))?)?", re.ASCII)


def task_ranges(text: str) -> list[range | None]:
    """Return each part of the list, or None for one that is no range, such as one cut short."""
    without_throttle = text.partition("%")[0]
    return [_task_range(part) for part in without_throttle.split(",")]


def _task_range(text: str) -> range | None:
    span = _SPAN.fullmatch(text.strip())
    if span is None:
        return None
    last = int(span["last"] or span["first"])
    return range(int(span["first"]), last + 1, int(span["step"] or 1))
