"""Follows a growing log, or a folder of them, across rotation and truncation."""

import glob
import gzip
import hashlib
import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from jobs.sources.errors import SourceError
from jobs.sources.parsing.text import MAX_LINE_CHARACTERS, TextFile

CHUNK_BYTES = 2**22

# File name -> its size and time when last read to the end, a hash of its first record, and the bytes and lines read.
Positions = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Chunk:
    path: Path
    lines_before: int
    text: TextFile
    positions_after: Positions
    fault: str = ""


def log_files(log_path: Path) -> list[Path]:
    """Return a folder's files, or a file and its rotated copies, oldest first."""
    found = (
        log_path.iterdir()
        if log_path.is_dir()
        else log_path.parent.glob(glob.escape(log_path.name) + "*")
    )
    files = [path for path in found if path.is_file() and not path.name.startswith(".")]
    if not files and not log_path.is_dir():
        raise SourceError(
            f"{log_path} does not exist. Correct it with `hpcportal cluster NAME --log-path PATH`"
        )
    return sorted(files, key=lambda path: (path.stat().st_mtime_ns, path.name))


def new_chunks(log_path: Path, known: Positions) -> Iterator[Chunk]:
    """Yield whole lines that `known` has not covered. A file is known by its first record, whatever its name now."""
    by_head = {
        position["head"]: position for position in sorted(known.values(), key=lambda p: p["offset"])
    }
    files = log_files(log_path)
    positions = {path.name: known[path.name] for path in files if path.name in known}
    for path in files:
        status = path.stat()
        stamp = [status.st_size, status.st_mtime_ns]
        if known.get(path.name, {}).get("stamp") == stamp:
            continue
        try:
            for lines_before, data, position in _unread(path, stamp, by_head):
                positions = positions | {path.name: position}
                yield Chunk(path, lines_before, TextFile.of(data), positions)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            # It is left until it changes, so that one damaged copy cannot hold up the rest.
            positions = positions | {
                path.name: {"head": "", "offset": 0, "lines": 0, "stamp": stamp}
            }
            yield Chunk(
                path,
                0,
                TextFile.of(""),
                positions,
                f"the gzip data is damaged or cut short ({error})",
            )


def _unread(
    path: Path, stamp: list[int], by_head: Positions
) -> Iterator[tuple[int, bytes, dict[str, Any]]]:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
        head = _first_record_hash(stream)
        offset, lines = (
            (by_head[head]["offset"], by_head[head]["lines"]) if head in by_head else (0, 0)
        )
        stream.seek(max(offset - 1, 0))
        if offset and stream.read(1) != b"\n":
            offset, lines = stream.seek(0), 0  # it was cut back
        is_last = False
        while head and not is_last:
            data = stream.read(CHUNK_BYTES) + stream.readline(MAX_LINE_CHARACTERS)
            is_last = len(data) <= CHUNK_BYTES or not data.endswith(b"\n")
            if is_last and stream.read(1):
                raise SourceError(
                    f"{path} has a line longer than {MAX_LINE_CHARACTERS:,} characters"
                )
            data = data[: data.rfind(b"\n") + 1]  # a half-written line waits for the next poll
            before, offset, lines = lines, offset + len(data), lines + data.count(b"\n")
            yield (
                before,
                data,
                {
                    "head": head,
                    "offset": offset,
                    "lines": lines,
                    "stamp": stamp if is_last else None,
                },
            )


def _first_record_hash(stream: io.BufferedIOBase) -> str:
    lines = islice(iter(lambda: stream.readline(MAX_LINE_CHARACTERS), b""), 100)
    first = next((line for line in lines if line.strip() and not line.startswith(b"#")), b"")
    return hashlib.sha256(first).hexdigest()[:16] if first.endswith(b"\n") else ""
