"""Text in which every value ends with a mark that was made up for it, and that no value can hold.

A record is whole once it has a mark for each column, so nothing in a value can pass for a record
or a header.
"""

from collections.abc import Generator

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
from jobs.sources.parsing.text import MAX_LINE_CHARACTERS, OVERLONG_CAUSE, OVERLONG_LINE
from jobs.sources.records import Refusal

# A shorter delimiter could be guessed.
MIN_MARK_CHARACTERS = 10


def is_marked(layout: Layout) -> bool:
    """The mark ends the header too, which gives the layout a last column with no name."""
    return len(layout.delimiter) >= MIN_MARK_CHARACTERS and layout.columns[-1] == ""


def marked_rows(
    lines: NumberedLines, schema: Schema, layout: Layout
) -> Generator[Row | Refusal, None, Layout | None]:
    """Yield rows until the end, or until the header of a joined file, whose layout is returned."""
    mark = layout.delimiter
    starts_with_text = layout.columns[0] in schema.free_text
    # After damage, a line may be part of some value, until a whole record has been read again.
    is_between_records = True
    for number, line in lines:
        if line and (mark in line or starts_with_text):
            row = _record_from(number, line, lines, layout)
            is_between_records = isinstance(row, Row)
            if not _repeats_header(row, layout):
                yield row
        elif line == OVERLONG_LINE:
            is_between_records = False
            yield Refusal(number, OVERLONG_CAUSE)
        elif is_slurm_error(line):
            yield slurm_error_refusal(number, line)
        elif is_between_records and (header := later_header(line, schema)):
            return header
        elif not is_filler(line) and not is_slurm_message(line):
            yield Refusal(number, "it lacks the mark that ends each value in this export")
    return None


def _record_from(number: int, first: str, lines: NumberedLines, layout: Layout) -> Row | Refusal:
    mark = layout.delimiter
    cells = first.split(mark)
    if len(cells) < len(layout.columns):
        record = _with_later_lines(number, first, lines, layout)
        if isinstance(record, Refusal):
            return record
        cells = record.split(mark)
    if len(cells) > len(layout.columns) or cells[-1].strip():
        return Refusal(number, "it is cut short, and another record follows")
    return Row(number, cells)


def _with_later_lines(
    number: int, first: str, lines: NumberedLines, layout: Layout
) -> str | Refusal:
    """Return the text of a record that has line breaks in its values."""
    mark = layout.delimiter
    needed_marks = len(layout.columns) - 1
    parts = [first]
    marks = first.count(mark)
    characters = len(first)
    while marks < needed_marks:
        _, line = next(lines, (0, None))
        if line is None:
            return Refusal(number, "the file stops inside this record")
        if line == OVERLONG_LINE:
            return Refusal(number, OVERLONG_CAUSE)
        marks += line.count(mark)
        characters += len(line) + 1
        if characters <= MAX_LINE_CHARACTERS:
            parts.append(line)
    if characters > MAX_LINE_CHARACTERS:
        return Refusal(number, OVERLONG_CAUSE)
    return "\n".join(parts)


def _repeats_header(row: Row | Refusal, layout: Layout) -> bool:
    if isinstance(row, Refusal) or row.cells[0].lower() != layout.columns[0]:
        return False
    return tuple(cell.lower() for cell in row.cells) == layout.columns
