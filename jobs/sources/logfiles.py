"""Follows a growing log, or a folder of them, across rotation and truncation."""

import glob
import gzip
import hashlib
import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from jobs.sources.errors import SourceError
from jobs.sources.parsing.text import MAX_LINE_CHARACTERS, TextFile, damaged_gzip_cause

CHUNK_BYTES = 2**22
# A character takes at most four bytes, so a line of this many is sure to be refused as too long.
_OVERLONG_LINE_BYTES = 4 * (MAX_LINE_CHARACTERS + 1)
_MAX_LINES_ABOVE_RECORD = 100
# A line that has had no newline for this long is not half-written.
_QUIET_SECONDS = 600


class Position(TypedDict):
    """How far a file has been read. This is stored in the poll's cursor."""

    # A hash of its first record, by which it is known whatever it is renamed to.
    head: str
    offset: int
    lines: int
    # Its size, its time of change and whether it was finished, once it has been read to the end.
    stamp: list[int] | None


@dataclass(frozen=True)
class Chunk:
    """Some lines of a file, or the fault that kept it from being read."""

    path: Path
    lines_before: int
    text: TextFile
    position_after: Position
    fault: str = ""


def log_files(log_path: Path) -> list[Path]:
    """Return a folder's files, or a file and its rotated copies, oldest first."""
    if log_path.is_dir():
        found = log_path.iterdir()
    else:
        found = log_path.parent.glob(glob.escape(log_path.name) + "*")
    files = [path for path in found if path.is_file() and not path.name.startswith(".")]
    if not files and not log_path.is_dir():
        raise SourceError(
            f"{log_path} does not exist. Correct it with `hpcportal cluster NAME --log-path PATH`"
        )
    return sorted(files, key=lambda path: (path.stat().st_mtime_ns, path.name))


def new_chunks(
    path: Path, known: dict[str, Position], is_newest: bool, now: int
) -> Iterator[Chunk]:
    """Yield what has not been read of a file. `known` has the positions by file name."""
    status = path.stat()
    is_finished = not is_newest or path.suffix == ".gz" or now - status.st_mtime > _QUIET_SECONDS
    stamp = [status.st_size, status.st_mtime_ns, int(is_finished)]
    if path.name in known and known[path.name]["stamp"] == stamp:
        return
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
            yield from _unread_chunks(path, stream, stamp, known, is_finished)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        # The stamp has it left alone until it changes.
        position = Position(head="", offset=0, lines=0, stamp=stamp)
        yield Chunk(path, 0, TextFile.of(""), position, fault=damaged_gzip_cause(error))


def _unread_chunks(
    path: Path,
    stream: io.BufferedIOBase,
    stamp: list[int],
    known: dict[str, Position],
    is_finished: bool,
) -> Iterator[Chunk]:
    head = _first_record_hash(stream, is_finished)
    if not head:
        return
    position = _seek_unread(stream, head, known)
    while position["stamp"] is None:
        data = stream.read(CHUNK_BYTES) + _rest_of_line(stream)
        is_last = len(data) <= CHUNK_BYTES or not data.endswith(b"\n")
        whole_lines = data[: data.rfind(b"\n") + 1]
        # A last line with no newline is read again if the file grows.
        offset = stream.tell() if data == whole_lines else position["offset"] + len(whole_lines)
        lines_before = position["lines"]
        position = Position(
            head=head,
            offset=offset,
            lines=lines_before + whole_lines.count(b"\n"),
            stamp=stamp if is_last else None,
        )
        readable = data if is_finished else whole_lines
        # A log that was emptied under its writer starts with a hole of zeros.
        yield Chunk(path, lines_before, TextFile.of(readable.lstrip(b"\0")), position)


def _seek_unread(stream: io.BufferedIOBase, head: str, known: dict[str, Position]) -> Position:
    earlier_readings = [position for position in known.values() if position["head"] == head]
    furthest = max(earlier_readings, key=lambda position: position["offset"], default=None)
    if furthest and furthest["offset"]:
        stream.seek(furthest["offset"] - 1)
        # If no line ends here, the file was cut back and must be read again.
        if stream.read(1) == b"\n":
            return Position(head=head, offset=stream.tell(), lines=furthest["lines"], stamp=None)
    stream.seek(0)
    return Position(head=head, offset=0, lines=0, stamp=None)


def _rest_of_line(stream: io.BufferedIOBase) -> bytes:
    """Read to the end of the line. Of one that is too long, keep only enough to show that."""
    kept = stream.readline(_OVERLONG_LINE_BYTES)
    if len(kept) < _OVERLONG_LINE_BYTES or kept.endswith(b"\n"):
        return kept
    while skipped := stream.readline(CHUNK_BYTES):
        if skipped.endswith(b"\n"):
            return kept + b"\n"
    return kept


def _first_record_hash(stream: io.BufferedIOBase, is_finished: bool) -> str:
    """Return "" if the file has no whole record yet."""
    for _ in range(_MAX_LINES_ABOVE_RECORD):
        line = _rest_of_line(stream)
        if not line.endswith(b"\n"):
            if not is_finished:
                break
            line += b"\n"
        if line.strip() and not line.startswith(b"#"):
            return hashlib.sha256(line).hexdigest()[:16]
    return ""
