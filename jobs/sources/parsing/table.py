"""Tables of named columns: as a command printed them, or as someone saved them."""

import csv
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import chain, islice, tee

from jobs.sources.errors import SourceError
from jobs.sources.parsing.layout import (
    Header,
    Layout,
    NumberedLines,
    Row,
    Schema,
    find_header,
    is_filler,
    is_slurm_error,
    is_slurm_message,
    later_header,
    ruled_header,
    slurm_error_refusal,
    wrong_width_cause,
)
from jobs.sources.parsing.marked import is_marked, marked_rows
from jobs.sources.parsing.text import OVERLONG_CAUSE, OVERLONG_LINE, CommandOutput, TextFile
from jobs.sources.parsing.unescaped import UnescapedRows
from jobs.sources.records import Refusal

__all__ = ["NamedRow", "Schema", "Table", "complete_rows", "named_rows"]

# Yields one table's rows, and returns the layout of the next, where files were joined.
_RowsUntilHeader = Generator[Row | Refusal, None, Layout | None]


@dataclass(slots=True)
class NamedRow:
    line: int
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    file: TextFile
    schema: Schema
    header: Header

    @classmethod
    def find(cls, file: TextFile, schema: Schema, delimiter: str = "") -> "Table | None":
        if isinstance(file, CommandOutput):
            delimiter = file.delimiter
        header = find_header(file.head, schema, delimiter)
        if header is None:
            return None
        return cls(file, schema, header)

    @property
    def layout(self) -> Layout:
        return self.header.layout

    def lines(self) -> NumberedLines:
        """Yield the lines below the header."""
        return islice(enumerate(self.file.lines(), 1), self.header.last_line, None)

    def rows(self) -> Iterator[Layout | Row | Refusal]:
        """Give the layout and then its rows; and so again for each file that was joined on."""
        if isinstance(self.file, CommandOutput) and self.file.delimiter != "|":
            return chain([self.layout], _counted_rows(self.file, self.layout))
        return self._without_cut_row(self._rows_of_lines())

    def _without_cut_row(
        self, rows: Iterator[Layout | Row | Refusal]
    ) -> Iterator[Layout | Row | Refusal]:
        """Refuse the last row if the file stops, with no newline, inside one of its figures."""
        layout = self.layout
        latest = next(rows)
        for row in rows:
            yield latest
            latest = row
            if isinstance(row, Layout):
                layout = row
        if isinstance(latest, Row):
            yield self._unless_cut(latest, layout)
        else:
            yield latest

    def _unless_cut(self, row: Row, layout: Layout) -> Row | Refusal:
        filled = [pair for pair in zip(layout.columns, row.cells, strict=False) if pair[1]]
        if not filled:
            return row
        column, value = filled[-1]
        if self.file.last_line.endswith(value) and self.schema.may_be_cut(column, value):
            cause = f"the file stops at {value[-40:]!r} with no line break, so it may be cut short"
            return Refusal(row.line, f"{cause}. If it is whole, add a line break at its end")
        return row

    def _rows_of_lines(self) -> Iterator[Layout | Row | Refusal]:
        # What tee returns can be copied, to look ahead.
        [lines] = tee(self.lines(), 1)
        layout: Layout | None = self.layout
        while layout:
            yield layout
            layout = yield from self._rows_until_header(lines, layout)

    def _rows_until_header(self, lines: NumberedLines, layout: Layout) -> _RowsUntilHeader:
        if layout.spans:
            return _fixed_width_rows(lines, self.schema, layout)
        if is_marked(layout):
            return marked_rows(lines, self.schema, layout)
        if layout.is_quoted:
            return _quoted_rows(lines, self.schema, layout)
        may_be_joined = not isinstance(self.file, CommandOutput)
        return UnescapedRows(self.schema, layout, may_be_joined).read(lines)


def named_rows(file: TextFile, schema: Schema) -> Iterator[NamedRow | Refusal]:
    """Yield records by column name. A name that is repeated gains a 2."""
    if file.is_blank:
        return
    table = Table.find(file, schema)
    if table is None:
        raise SourceError(f"no header was found; the text starts {file.head[0][:80]!r}")
    names: list[str] = []
    for row in table.rows():
        if isinstance(row, Row):
            yield NamedRow(row.line, dict(zip(names, row.cells, strict=True)))
        elif isinstance(row, Layout):
            names = _distinct_names(row.columns)
        else:
            yield row


def complete_rows(file: TextFile, schema: Schema) -> Iterator[dict[str, str]]:
    """Yield the records of a snapshot, which is of no use if part of it is missing."""
    for row in named_rows(file, schema):
        if isinstance(row, Refusal):
            raise SourceError(f"line {row.line} of the output: {row.cause}")
        yield row.cells


def _distinct_names(columns: tuple[str, ...]) -> list[str]:
    names: list[str] = []
    for name in columns:
        names.append(f"{name}2" if name in names else name)
    return names


def _counted_rows(output: CommandOutput, layout: Layout) -> Iterator[Row]:
    """Cut records by counting a delimiter that no value holds, whatever lines the values have."""
    # The header ends with the delimiter too, which gives the layout a last column with no name.
    fields = len(layout.columns) - 1
    pieces = islice(output.split(output.delimiter), fields, None)
    # The piece after a record's last delimiter is its newline, and the next record's first cell.
    opening = next(pieces, "")
    line = 1
    while opening != "\n":
        cells = [opening.removeprefix("\n"), *islice(pieces, fields - 1), ""]
        opening = next(pieces, "")
        if not opening.startswith("\n"):
            raise SourceError("the output stops in the middle of a record")
        if OVERLONG_LINE in cells:
            cells = [cell.replace(OVERLONG_LINE, "") for cell in cells]
        line += 1
        yield Row(line, cells)


def _fixed_width_rows(lines: NumberedLines, schema: Schema, layout: Layout) -> _RowsUntilHeader:
    above = ""
    for number, line in lines:
        if header := ruled_header(above, line, schema):
            return header
        above = line
        if is_slurm_error(line):
            yield slurm_error_refusal(number, line)
        elif line == OVERLONG_LINE:
            yield Refusal(number, OVERLONG_CAUSE)
        elif not (_is_no_data(line) or schema.is_header(line.lower().split())):
            yield _fixed_width_row(number, line, layout)
    return None


def _fixed_width_row(number: int, line: str, layout: Layout) -> Row | Refusal:
    # printf pads to a width in bytes, so counting characters would shift other alphabets.
    data = line.encode()
    if any(data[span.stop : span.stop + 1].strip() for span in layout.spans):
        return Refusal(number, "it does not line up with the columns")
    cells = [data[span.start : span.stop] for span in layout.spans]
    return Row(number, [cell.decode(errors="replace").strip() for cell in cells])


def _quoted_rows(lines: NumberedLines, schema: Schema, layout: Layout) -> _RowsUntilHeader:
    width = len(layout.columns)
    needed_width = max(
        position for position, name in enumerate(layout.columns, 1) if schema.is_needed(name)
    )
    for first_line, row in _csv_records(lines, layout.delimiter):
        if is_slurm_error(first_line):
            yield slurm_error_refusal(row.line, first_line)
        elif first_line == OVERLONG_LINE:
            yield Refusal(row.line, OVERLONG_CAUSE)
        elif _is_no_data(first_line):
            continue
        elif header := later_header(first_line, schema):
            return header
        elif len(row.cells) < needed_width or any(row.cells[width:]):
            yield Refusal(row.line, wrong_width_cause(len(row.cells), width))
        else:
            padding = [""] * (width - len(row.cells))
            yield Row(row.line, row.cells[:width] + padding)
    return None


def _csv_records(lines: NumberedLines, delimiter: str) -> Iterator[tuple[str, Row]]:
    """Yield each record's first line as it was written, and its cells."""
    for number, line in lines:
        reader = csv.reader(_from_line(line, lines), delimiter=delimiter, skipinitialspace=True)
        try:
            cells = next(reader)
        except csv.Error as error:
            message = f"the quoting that starts on line {number} is broken ({error})"
            raise SourceError(message) from None
        yield line, Row(number, [cell.strip() for cell in cells])


def _from_line(first: str, lines: NumberedLines) -> Iterator[str]:
    """Feed csv one line, and more only if it asks because a quoted value goes on."""
    yield first + "\n"
    for _, line in lines:
        yield line + "\n"


def _is_no_data(line: str) -> bool:
    return is_filler(line) or is_slurm_message(line)
