"""Reads a PBS accounting log, in which a job's entries can be days apart."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from jobs.sources.parsing.text import MAX_LINE_CHARACTERS, OVERLONG_CAUSE, OVERLONG_LINE, TextFile
from jobs.sources.pbs import entry as kinds
from jobs.sources.pbs.entry import ENTRY, Entry
from jobs.sources.pbs.runs import RunMaker, dialect_of
from jobs.sources.records import ReadOptions, Refusal, Run, Scheduler

MAX_OPEN_JOBS = 50_000
MAX_REMEMBERED_CHARACTERS = 4096

# How a whole E entry ends. One with no newline that ends otherwise may have lost part of a figure.
_WHOLE_ENDING = re.compile(r"(=\d+:\d\d:\d\d|=\d+[kmg]b| run_count=\d+)$")
_STARTS_WITH_KEY = re.compile(r"[A-Za-z][\w.]*=")
_KEY = re.compile(r"[ ;](\w+)=")


@dataclass(slots=True)
class _Record:
    """The text of one entry, which an editor or a mail program may have wrapped."""

    line: int
    parts: list[str]
    characters: int
    has_newline: bool = True

    def add(self, text: str) -> None:
        self.characters += len(text) + 1
        if self.characters <= MAX_LINE_CHARACTERS:
            self.parts.append(text)

    def entry(self) -> Entry:
        text = " ".join(self.parts)
        if self.characters > MAX_LINE_CHARACTERS or text.startswith(OVERLONG_LINE):
            raise ValueError(OVERLONG_CAUSE)
        entry = Entry(text)
        if not self.has_newline and not _is_surely_whole(entry):
            raise ValueError("the last line stops short, so it may be cut or still being written")
        return entry


def _is_surely_whole(entry: Entry) -> bool:
    has_outcome = entry.get("Exit_status") and entry.get("resources_used.walltime")
    return bool(has_outcome) and _WHOLE_ENDING.search(entry.message) is not None


class PbsLog:
    scheduler = Scheduler.PBS

    def __init__(self, file: TextFile, options: ReadOptions) -> None:
        self._file = file
        self._options = options
        # The latest entry of each job that has not ended, to be handed on to the next file.
        self.open_jobs: dict[str, str] = {}
        # A deletion ends a job only if no E entry follows, so it is held until the file ends.
        self._removals: dict[str, _Record] = {}

    @classmethod
    def recognise(cls, file: TextFile, options: ReadOptions) -> "PbsLog | None":
        if any(ENTRY.match(line.strip()) for line in file.head[:100]):
            return cls(file, options)
        return None

    def clusters(self) -> list[str]:
        return []

    def dialect(self) -> str:
        """Return the dialect that is set, else the one that the first entries show, else ""."""
        return self._options.pbs_dialect or dialect_of(_KEY.findall("\n".join(self._file.head)))

    def read(self, zone: ZoneInfo, only_cluster: str = "") -> Iterator[Run | Refusal]:
        maker = RunMaker(zone, self.dialect(), self._options.charge_to)
        for record in self._records():
            try:
                if run := self._follow(record, maker):
                    yield run
            except ValueError as error:
                yield Refusal(record.line, str(error))
        for record in self._removals.values():
            try:
                if run := self._remove(record.entry(), maker):
                    yield run
            except ValueError as error:
                yield Refusal(record.line, str(error))
        self._removals.clear()

    def _follow(self, record: _Record, maker: RunMaker) -> Run | None:
        """Take in one entry, and return the run that it starts or ends."""
        entry = record.entry()
        if entry.is_of_whole_array:
            return None
        match entry.kind:
            case kinds.QUEUED:
                self._remember(entry)
            case kinds.STARTED:
                self._remember(entry)
                return maker.started(entry)
            case kinds.DELETED | kinds.ABORTED if entry.full_id in self.open_jobs:
                self._removals[entry.full_id] = record
            case kinds.PHASE_ENDED:
                return maker.phase(entry, earlier=self._remember(entry))
            case kinds.PHASE_STARTED:
                return maker.started_phase(entry)
            case kinds.LAST_PHASE_ENDED:
                return maker.last_phase(entry, earlier=self._remember(entry))
            case kinds.REQUEUED | kinds.ENDED:
                return self._end(entry, maker)
        return None

    def _end(self, entry: Entry, maker: RunMaker) -> Run | None:
        latest = self._forget(entry.full_id)
        if latest and latest.kind == kinds.LAST_PHASE_ENDED:
            return None
        if entry.kind == kinds.ENDED:
            return maker.ended(entry)
        # Torque can write an R with no message. The job's next start closes that run.
        return maker.requeued(entry) if entry.message else None

    def _remove(self, removal: Entry, maker: RunMaker) -> Run | None:
        if removal.full_id not in self.open_jobs:
            return None
        latest = Entry(self.open_jobs[removal.full_id])
        was_waiting = latest.kind == kinds.QUEUED
        # A running job that is deleted will get its E entry. One that is aborted may not.
        was_aborted_while_running = latest.kind == kinds.STARTED and removal.kind == kinds.ABORTED
        if not was_waiting and not was_aborted_while_running:
            return None
        del self.open_jobs[removal.full_id]
        return maker.removed(latest, removal)

    def _remember(self, entry: Entry) -> Entry | None:
        """Make this the job's latest entry, and return the one before."""
        earlier = self._forget(entry.full_id)
        if len(self.open_jobs) >= MAX_OPEN_JOBS:
            oldest_ids = list(self.open_jobs)[: MAX_OPEN_JOBS // 10]
            for full_id in oldest_ids:
                del self.open_jobs[full_id]
        text = entry.text
        if len(text) > MAX_REMEMBERED_CHARACTERS:
            text, _, _cut_value = text[:MAX_REMEMBERED_CHARACTERS].rpartition(" ")
        if ENTRY.match(text):
            self.open_jobs[entry.full_id] = text
        return earlier

    def _forget(self, full_id: str) -> Entry | None:
        self._removals.pop(full_id, None)
        text = self.open_jobs.pop(full_id, "")
        return Entry(text) if text else None

    def _records(self) -> Iterator[_Record]:
        record = None
        stops_in_record = False
        for number, line in enumerate(self._file.lines(), 1):
            text = line.strip().lstrip("\ufeff")
            stops_in_record = text != "" and not text.startswith("#")
            if not stops_in_record:
                continue
            if record and _STARTS_WITH_KEY.match(text):
                record.add(text)
                continue
            if record:
                yield record
            elif self._is_title(text):
                continue
            record = _Record(number, [text], len(text))
        if record:
            record.has_newline = not stops_in_record
            yield record

    def _is_title(self, text: str) -> bool:
        is_like_entry = "=" in text or ";" in text or text == OVERLONG_LINE
        return self._options.may_have_title and not is_like_entry
