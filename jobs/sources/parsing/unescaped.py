"""Delimited text in which nothing is escaped, so that a name can hold delimiters and line breaks.

A line starts a record, continues the one before, is a new header, or is refused on its own.
"""

import copy
from collections.abc import Generator
from itertools import islice

from jobs.sources.parsing.layout import (
    Layout,
    NumberedLines,
    Row,
    Schema,
    is_filler,
    is_slurm_error,
    is_slurm_message,
    later_header,
    slurm_error_refusal,
)
from jobs.sources.parsing.shape import RecordShape
from jobs.sources.parsing.text import MAX_LINE_CHARACTERS, OVERLONG_CAUSE, OVERLONG_LINE
from jobs.sources.records import Refusal

MAX_LINES_OF_RECORD = 10_000
LINES_TO_LOOK_AHEAD = 1000
# More headers than this do not fit in a job's name.
HEADERS_TO_LOOK_AHEAD = 40

_FALSE_HEADER_CAUSE = (
    "it looks like a header, but the old columns go on below it. "
    "If another export starts here, load that as a file of its own"
)
_TOO_MANY_LINES_CAUSE = f"it is longer than the limit of {MAX_LINES_OF_RECORD:,} lines"


class UnescapedRows:
    """Reads the rows of one layout."""

    def __init__(self, schema: Schema, layout: Layout, may_be_joined: bool) -> None:
        self._schema = schema
        self._layout = layout
        self._may_be_joined = may_be_joined
        self._shape = RecordShape(schema, layout)
        # The latest record is held back, with the lines that continue it, until another starts.
        self._held: Row | None = None
        self._continuation = _Continuation()

    def read(self, lines: NumberedLines) -> Generator[Row | Refusal, None, Layout | None]:
        """Yield rows until the end, or until a new header, whose layout is returned."""
        delimiter = self._layout.delimiter
        for number, line in lines:
            cells = line.split(delimiter)
            if self._starts_record(cells):
                if self._held:
                    yield self._release(self._held)
                self._held = Row(number, cells)
                continue
            if len(cells) == 1 and self._continuation.overflow_cause():
                continue
            if is_slurm_error(line):
                yield slurm_error_refusal(number, line)
                continue
            header = self._header_in(line)
            if header is None and self._is_taken_in(line, cells):
                continue
            is_false_header = header and self._old_columns_go_on(header, copy.copy(lines))
            if self._held:
                yield self._release(self._held)
            if header is None:
                self._held = Row(number, cells)
            elif is_false_header:
                yield Refusal(number, _FALSE_HEADER_CAUSE)
            else:
                return header
        if self._held:
            yield self._release(self._held)
        return None

    def _starts_record(self, cells: list[str]) -> bool:
        shape = self._shape
        if shape.id_index is None:
            return False
        if len(cells) < shape.width and self._follows_short_record(cells):
            return True
        if shape.has_text_before_id and self._held and self._held_width() <= shape.id_index:
            # A name before the id had a line break, so this line is the rest of its record.
            return not shape.is_open(self._held_width())
        if len(cells) == shape.width and cells[shape.id_index][:1].isdigit():
            return True
        if self._is_held_open():
            return shape.begins_like_record(cells)
        return shape.has_id(cells)

    def _follows_short_record(self, cells: list[str]) -> bool:
        """Two rows that each lack a column are not the halves of one that has a line break."""
        is_like_record = self._schema.is_like_record
        return self._held is not None and is_like_record(self._held.cells) and is_like_record(cells)

    def _header_in(self, line: str) -> Layout | None:
        if not self._may_be_joined:
            return None
        if self._is_held_open() and self._layout.delimiter not in line:
            return None
        return later_header(line, self._schema)

    def _is_taken_in(self, line: str, cells: list[str]) -> bool:
        """Join the line to the held record, or drop it as filler. False if it is neither."""
        if line == OVERLONG_LINE:
            return False
        if is_slurm_message(line):
            return True
        if not self._is_held_open() and is_filler(line):
            return True
        if self._held is None or not self._continues(self._held, line, cells):
            return False
        self._continuation.add(line, cells)
        return True

    def _continues(self, held: Row, line: str, cells: list[str]) -> bool:
        shape = self._shape
        if shape.id_index is None and len(cells) >= shape.width:
            return False
        if self._is_held_open() or self._continuation.overflow_cause():
            return True
        if not shape.ends_like_record(cells):
            return self._held_ends_in_text()
        # This is the held record's own end only if that lacks one. Else it is a fragment.
        so_far = self._continuation.joined_to(held.cells, self._layout.delimiter)
        with_line = self._layout.delimiter.join(so_far) + "\n" + line
        completed = with_line.split(self._layout.delimiter)
        return shape.fitted(so_far) is None and shape.fitted(completed) is not None

    def _held_width(self) -> int:
        if self._held is None:
            return 0
        return len(self._held.cells) + self._continuation.delimiters

    def _is_held_open(self) -> bool:
        return self._shape.is_open(self._held_width())

    def _held_ends_in_text(self) -> bool:
        return self._shape.ends_in_text and self._held_width() >= self._shape.width

    def _release(self, held: Row) -> Row | Refusal:
        self._held = None
        if self._continuation.lines:
            continuation = self._continuation
            self._continuation = _Continuation()
            if cause := continuation.overflow_cause():
                return Refusal(held.line, cause)
            held.cells = continuation.joined_to(held.cells, self._layout.delimiter)
        if len(held.cells) == self._shape.width and not self._layout.is_padded:
            return held
        return self._shape.mended(held)

    def _old_columns_go_on(self, header: Layout, below: NumberedLines) -> bool:
        """Tell a header inside a job's name from one that starts a joined file."""
        if header == self._layout:
            return False
        new_shape = RecordShape(self._schema, header)
        may_be_in_value = self._is_held_open() or self._held_ends_in_text()
        headers_seen = 0
        for _, line in islice(below, LINES_TO_LOOK_AHEAD):
            if another_header := later_header(line, self._schema):
                headers_seen += 1
                if another_header == self._layout or headers_seen > HEADERS_TO_LOOK_AHEAD:
                    return False
                new_shape = RecordShape(self._schema, another_header)
            if not self._shape.is_whole_record(line):
                continue
            # Where a row suits both, a header that a user could have written is not believed.
            if may_be_in_value or not new_shape.is_whole_record(line):
                return True
        return False


class _Continuation:
    """The lines of a record after its first. Past a limit they are only counted."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.delimiters = 0
        self._characters = 0

    def add(self, line: str, cells: list[str]) -> None:
        if not self.overflow_cause():
            self.lines.append(line)
            self.delimiters += len(cells) - 1
            self._characters += len(line) + 1

    def overflow_cause(self) -> str:
        if self._characters > MAX_LINE_CHARACTERS:
            return OVERLONG_CAUSE
        if len(self.lines) >= MAX_LINES_OF_RECORD:
            return _TOO_MANY_LINES_CAUSE
        return ""

    def joined_to(self, first_cells: list[str], delimiter: str) -> list[str]:
        return "\n".join([delimiter.join(first_cells), *self.lines]).split(delimiter)
