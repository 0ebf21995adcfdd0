"""Bytes to lines, from a file (gzipped or not) or from a command."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from typing import IO

from jobs.sources.errors import SourceError

MAX_LINE_CHARACTERS = 2**21
HEAD_LINES = 200
BLOCK_CHARACTERS = 2**16

# Stands in for a line that passes the limit. No real line equals it, as NUL is replaced on reading.
OVERLONG_LINE = "\0"
OVERLONG_CAUSE = f"it is longer than the limit of {MAX_LINE_CHARACTERS:,} characters"
# Stands in for each byte that is not text.
LOST_LETTER = "\ufffd"
LOST_LETTER_CAUSE = "has a letter that is not UTF-8. Save the file as UTF-8, and load it again"

_GZIP_START = b"\x1f\x8b"
_PACKED_FORMS = {
    b"PK\x03\x04": "a zip file or a workbook. Unpack it, or save it as CSV",
    b"\xfd7zXZ": "packed with xz. Unpack it first",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it first",
    b"BZh9": "packed with bzip2. Unpack it first",
}


class TextFile:
    """A seekable file that can be read from the top again, even while it is being read."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.size_bytes = stream.seek(0, io.SEEK_END)
        # What follows the last newline. It is known once all the lines have been read.
        self.last_line = ""

    @classmethod
    def of(cls, content: str | bytes) -> "TextFile":
        if isinstance(content, str):
            content = content.encode()
        return cls(io.BytesIO(content))

    @property
    def position_bytes(self) -> int:
        return self._stream.tell()

    @cached_property
    def head(self) -> list[str]:
        """The first lines, from which the kind of file is told. A long one is cut."""
        lines = []
        with self._open_text() as text:
            for _ in range(HEAD_LINES):
                line = rest = text.readline(BLOCK_CHARACTERS)
                lines.append(line.removesuffix("\n"))
                while rest and not rest.endswith("\n"):
                    rest = text.readline(BLOCK_CHARACTERS)
                if not rest:
                    break
        return lines

    @property
    def is_blank(self) -> bool:
        return not any(line.strip() for line in self.lines())

    def whole(self, max_characters: int) -> str | None:
        """Return all the text, or None if there is more than `max_characters`."""
        with self._open_text() as text:
            content = text.read(max_characters + 1)
        if len(content) > max_characters:
            return None
        return content

    def lines(self) -> Iterator[str]:
        """Yield each line without its newline. The last is "" unless the file stops in a line."""
        return self.split("\n")

    def split(self, separator: str) -> Iterator[str]:
        """Like str.split, in bounded memory: a piece past the limit comes as OVERLONG_LINE."""
        return chain.from_iterable(self._blocks_of_pieces(separator))

    def _blocks_of_pieces(self, separator: str) -> Iterator[list[str]]:
        unfinished = ""
        with self._open_text() as text:
            while block := text.read(BLOCK_CHARACTERS):
                pieces = (unfinished + block.replace("\0", LOST_LETTER)).split(separator)
                unfinished = pieces.pop()
                if pieces and _is_overlong(pieces[0]):
                    pieces[0] = OVERLONG_LINE
                if _is_overlong(unfinished):
                    # Only its end is kept, where a separator may have begun.
                    unfinished = OVERLONG_LINE + unfinished[-len(separator) :]
                yield pieces
        if _is_overlong(unfinished):
            unfinished = OVERLONG_LINE
        self.last_line = unfinished
        yield [unfinished]

    @cached_property
    def _encoding(self) -> str:
        with self._open_bytes() as binary:
            first_bytes = binary.read(8)
        for start, form in _PACKED_FORMS.items():
            if first_bytes.startswith(start):
                raise SourceError(f"this is {form}")
        # This tells UTF-8 from UTF-16 by the first four bytes, so no later byte can change it.
        return json.detect_encoding(first_bytes)

    @contextmanager
    def _open_text(self) -> Iterator[io.TextIOWrapper]:
        with self._open_bytes() as binary:
            yield io.TextIOWrapper(binary, self._encoding, errors="replace")

    @contextmanager
    def _open_bytes(self) -> Iterator["io.BufferedReader[_Cursor] | gzip.GzipFile"]:
        binary = io.BufferedReader(_Cursor(self._stream), BLOCK_CHARACTERS)
        if not binary.peek().startswith(_GZIP_START):
            yield binary
            return
        try:
            yield gzip.GzipFile(fileobj=binary)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise SourceError(damaged_gzip_cause(error)) from None


class CommandOutput(TextFile):
    """What a command printed. Nothing in a value can change its encoding or its columns.

    `delimiter` is Slurm's usual "|", or a mark that was made up for this call and ends every field.
    """

    _encoding = "utf-8"

    def __init__(self, stream: IO[bytes], delimiter: str = "|") -> None:
        super().__init__(stream)
        self.delimiter = delimiter


def damaged_gzip_cause(error: Exception) -> str:
    return f"the gzip data is damaged or cut short ({error})"


def _is_overlong(piece: str) -> bool:
    return len(piece) > MAX_LINE_CHARACTERS or piece.startswith(OVERLONG_LINE)


class _Cursor(io.RawIOBase):
    """One reader's own place in a shared stream."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._offset = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "memoryview | bytearray") -> int:  # type: ignore[override]
        self._stream.seek(self._offset)
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        self._offset += len(data)
        return len(data)
