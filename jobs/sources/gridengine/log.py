"""Reads Grid Engine's accounting file, which has a line for each run that has ended."""

from collections.abc import Iterator
from zoneinfo import ZoneInfo

from jobs.sources.gridengine.entry import Entry, is_entry, may_be_cut
from jobs.sources.gridengine.runs import record_of
from jobs.sources.parsing.text import OVERLONG_CAUSE, OVERLONG_LINE, TextFile
from jobs.sources.records import ReadOptions, Refusal, Run, Scheduler, TaskLine


class GridEngineLog:
    scheduler = Scheduler.GRID_ENGINE

    def __init__(self, file: TextFile, options: ReadOptions) -> None:
        self._file = file
        self._options = options

    @classmethod
    def recognise(cls, file: TextFile, options: ReadOptions) -> "GridEngineLog | None":
        for line in file.head[:100]:
            if line.startswith("# Version: ") or is_entry(line.strip()):
                return cls(file, options)
        return None

    def clusters(self) -> list[str]:
        return []

    def read(self, zone: ZoneInfo, only_cluster: str = "") -> Iterator[Run | TaskLine | Refusal]:
        previous_end = None
        for number, line in enumerate(self._file.lines(), 1):
            if line == OVERLONG_LINE:
                yield Refusal(number, OVERLONG_CAUSE)
                continue
            text = line.strip().lstrip("\ufeff")
            if len(text) < 2 or text.startswith("#"):
                continue
            if previous_end is None and self._is_title(text):
                continue
            try:
                if line == self._file.last_line and may_be_cut(text):
                    raise ValueError(
                        "the last line stops short, so it may be cut or still being written"
                    )
                record = record_of(Entry(text), self._options, previous_end)
            except ValueError as error:
                yield Refusal(number, str(error))
            except (KeyError, TypeError, AttributeError, RecursionError, OverflowError) as error:
                yield Refusal(number, f"it is not laid out as a Grid Engine record ({error!r})")
            else:
                previous_end = record.until if isinstance(record, Run) else record.end
                yield record

    def _is_title(self, text: str) -> bool:
        return self._options.may_have_title and text.count(":") < 5 and "{" not in text
