"""Bytes to lines: gzip, byte-order marks, UTF-16, stray Latin-1 and every kind of line end."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from typing import IO

from jobs.sources.errors import SourceError

MAX_LINE_CHARACTERS = 2**21
HEAD_CHARACTERS = 2**18
BLOCK_CHARACTERS = 2**16


def _as_latin_1(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", errors="replace"), error.end


codecs.register_error("latin-1-fallback", _as_latin_1)


class TextFile:
    """A seekable file that can be read from the top any number of times, even while it is being read."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.size_bytes = stream.seek(0, io.SEEK_END)

    @classmethod
    def of(cls, content: str | bytes) -> "TextFile":
        return cls(io.BytesIO(content.encode() if isinstance(content, str) else content))

    @property
    def position_bytes(self) -> int:
        return self._stream.tell()

    def ends_with(self, ending: bytes) -> bool:
        self._stream.seek(max(self.size_bytes - len(ending), 0))
        return self._stream.read() == ending

    @cached_property
    def head(self) -> list[str]:
        """The first lines, from which the kind of file is told."""
        with self._open() as text:
            return text.read(HEAD_CHARACTERS).split("\n")

    def whole(self, max_characters: int) -> str | None:
        """Return all the text, or None if there is more than `max_characters`."""
        with self._open() as text:
            content = text.read(max_characters + 1)
        return content if len(content) <= max_characters else None

    def lines(self) -> Iterator[str]:
        """Yield each line without its newline. The last is "" unless the file stops in the middle of a line."""
        return chain.from_iterable(self._blocks_of_lines())

    def _blocks_of_lines(self) -> Iterator[list[str]]:
        number, rest = 1, ""
        with self._open() as text:
            while block := text.read(BLOCK_CHARACTERS):
                lines = (rest + block.replace("\0", "\ufffd")).split("\n")
                if len(lines[0]) > MAX_LINE_CHARACTERS:
                    raise SourceError(
                        f"line {number} is longer than the limit of {MAX_LINE_CHARACTERS:,} characters"
                    )
                rest = lines.pop()
                number += len(lines)
                yield lines
        yield [rest]

    @contextmanager
    def _open(self) -> Iterator[io.TextIOWrapper]:
        try:
            binary: io.BufferedReader | gzip.GzipFile = io.BufferedReader(
                _Cursor(self._stream), 2**16
            )
            if binary.peek(2).startswith(b"\x1f\x8b"):
                binary = gzip.GzipFile(fileobj=binary)
            yield io.TextIOWrapper(binary, _encoding(binary.peek(4)[:4]), errors="latin-1-fallback")
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise SourceError(f"the gzip data is damaged or cut short ({error})") from None


def _encoding(start: bytes) -> str:
    if start.startswith(b"PK\x03\x04"):
        raise SourceError("this is a zip file or a workbook. Unpack it, or save it as CSV")
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if start[1::2] == b"\0\0":
        return "utf-16-le"
    return "utf-16-be" if start[::2] == b"\0\0" else "utf-8-sig"


class _Cursor(io.RawIOBase):
    """One reader's own place in a shared stream."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._offset = stream, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "memoryview | bytearray") -> int:  # type: ignore[override]
        self._stream.seek(self._offset)
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        self._offset += len(data)
        return len(data)
