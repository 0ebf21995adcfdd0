"""Tables of named columns: delimited as Slurm prints them, quoted as spreadsheets save them, or fixed-width."""

import csv
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice

from jobs.sources.errors import SourceError
from jobs.sources.parsing.text import MAX_LINE_CHARACTERS, TextFile
from jobs.sources.records import Refusal

MAX_LINES_ABOVE_HEADER = 100
MAX_RECORD_CHARACTERS = MAX_LINE_CHARACTERS
MAX_SURPLUS_DELIMITERS = 200
SPREADSHEET_DELIMITERS = ("\t", ",", ";")

_RULER = re.compile(r"-+( -+)+\s*")
_COLUMN_NAME = re.compile(r"(?:[a-z][\w ()/.%-]{0,40})?")
# Blank lines, comments, a spreadsheet's empty rows, rulers and pasted shell prompts.
_PROMPT = r"(\(\S+\) )?[^\s|,;]*( \S+\])?[$#%>]( +(\w+=\S+ +)*s[a-z]+\b.*)?[\s,;]*$"
_FILLER = re.compile(rf"[\s|,;\"\ufeff\x1a-]*$|\"?\s*#|sep=.$|{_PROMPT}")
_COMPLAINT = re.compile(r"s[a-z]+: error: ")

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Schema:
    """What a kind of table looks like. Column names are in lower case."""

    is_header: Callable[[list[str]], bool]
    # Columns that can hold the delimiter or a line break, each with a rank: 1 is the likeliest to.
    free_text: Mapping[str, int] = field(default_factory=dict)
    # Shapes that tell where a record starts, and which way of splitting it is right.
    patterns: Mapping[str, re.Pattern[str]] = field(default_factory=dict)
    id_column: str = ""
    # A row typed by hand may stop before the columns that come after the last that is needed.
    needed: Callable[[str], bool] = bool


@dataclass(frozen=True)
class Layout:
    columns: tuple[str, ...]
    delimiter: str = ""
    quoted: bool = False
    padded: bool = False
    spans: tuple[tuple[int, int], ...] = ()


_RowsUntilHeader = Generator[Row | Refusal, None, Layout | None]


def find_header(lines: list[str], schema: Schema, delimiter: str = "") -> tuple[int, Layout] | None:
    """Return the header's line number and layout, looking past titles and prompts."""
    for number, line in enumerate(lines[:MAX_LINES_ABOVE_HEADER], 1):
        below = lines[number] if number < len(lines) else ""
        if layout := _ruled_header(line, below, schema):
            return number + 1, layout
        if layout := _delimited_header(line, schema, delimiter):
            return number, layout
    return None


def layout_without_header(lines: list[str], fields: Iterable[str], delimiter: str = "") -> Layout:
    columns = tuple(name.strip().lower().partition("%")[0] for name in fields)
    first = next((line for line in lines if not _FILLER.match(line)), "")
    delimiter = delimiter or next(
        (d for d in ("|", "\x1f", "\t", ";", ",") if first.count(d) >= len(columns) - 1), "|"
    )
    # `sacct -p` ends every line with the delimiter.
    if first.endswith(delimiter) and first.count(delimiter) >= len(columns):
        columns += ("",)
    return Layout(columns, delimiter, quoted=delimiter in SPREADSHEET_DELIMITERS)


def rows(
    file: TextFile, schema: Schema, header_line: int, layout: Layout
) -> Iterator[Row | Layout | Refusal]:
    """Yield each record's first line number and cells; and first, or where files were joined, the layout."""
    lines = islice(enumerate(file.lines(), 1), header_line, None)
    next_layout: Layout | None = layout
    while next_layout:
        yield next_layout
        read = (
            _fixed_rows if next_layout.spans else _quoted_rows if next_layout.quoted else _raw_rows
        )
        next_layout = yield from read(lines, schema, next_layout)


def named_rows(file: TextFile, schema: Schema) -> Iterator[tuple[int, dict[str, str]] | Refusal]:
    """Yield records by column name. A name that is repeated gains a 2."""
    found = find_header(file.head, schema)
    if not found:
        if any(line.strip() for line in file.head):
            raise SourceError(f"no header was found; the text starts {file.head[0][:80]!r}")
        return
    names: list[str] = []
    for row in rows(file, schema, *found):
        if isinstance(row, Layout):
            names = [
                name + "2" * (name in row.columns[:index]) for index, name in enumerate(row.columns)
            ]
        else:
            yield (
                row if isinstance(row, Refusal) else (row[0], dict(zip(names, row[1], strict=True)))
            )


def complete_rows(file: TextFile, schema: Schema) -> Iterator[dict[str, str]]:
    """Yield the records of a snapshot, which is of no use if part of it is missing."""
    for row in named_rows(file, schema):
        if isinstance(row, Refusal):
            raise SourceError(f"line {row.line} of the output: {row.cause}")
        yield row[1]


def _ruled_header(line: str, below: str, schema: Schema) -> Layout | None:
    spans = (
        tuple(ruler.span() for ruler in re.finditer("-+", below)) if _RULER.fullmatch(below) else ()
    )
    names = [line[start:end].strip().lower() for start, end in spans]
    return Layout(tuple(names), spans=spans) if spans and schema.is_header(names) else None


def _delimited_header(line: str, schema: Schema, delimiter: str = "") -> Layout | None:
    line = line.lstrip("\ufeff")
    if len(line) > 8000 or _FILLER.match(line) or re.search(r"\bsacct\w* +-", line):
        return None
    # Any other delimiter is whatever follows the first name: a run of marks, or a word between two marks.
    guesses = (
        re.match(pattern, line) for pattern in (r"\w+([^\w\s]\w+?[^\w\s])", r"\w+([^\w\s]+)")
    )
    usual = ("|", *SPREADSHEET_DELIMITERS, "\x1f")
    for mark in [delimiter] if delimiter else [*usual, *(guess[1] for guess in guesses if guess)]:
        quoted = mark in SPREADSHEET_DELIMITERS or (len(mark) == 1 and line.startswith('"'))
        cells = (
            next(csv.reader([line], delimiter=mark, skipinitialspace=True))
            if quoted
            else line.split(mark)
        )
        names = [cell.strip().lower() for cell in cells]
        if (
            schema.is_header(names)
            and sum(not _COLUMN_NAME.fullmatch(name) for name in names) <= len(names) // 4
        ):
            return Layout(
                tuple(names), mark, quoted, padded=any(cell != cell.strip() for cell in cells)
            )
    return None


def _fixed_rows(
    lines: Iterator[tuple[int, str]], schema: Schema, layout: Layout
) -> _RowsUntilHeader:
    above = ""
    for number, line in lines:
        if header := _ruled_header(above, line, schema):
            return header
        above = line
        # printf pads to a width in bytes, so other alphabets would shift the columns if counted as characters.
        data = line.encode()
        cells = [data[start:end].decode(errors="replace").strip() for start, end in layout.spans]
        if _FILLER.match(line) or schema.is_header(line.lower().split()):
            continue
        if any(data[end : end + 1].strip() for _, end in layout.spans):
            yield Refusal(number, "it does not line up with the header's columns")
        else:
            yield number, cells
    return None


def _quoted_rows(
    lines: Iterator[tuple[int, str]], schema: Schema, layout: Layout
) -> _RowsUntilHeader:
    taken: list[tuple[int, str]] = []

    def text() -> Iterator[str]:
        for numbered in lines:
            taken.append(numbered)
            yield numbered[1] + "\n"

    width = len(layout.columns)
    named_width = max(index for index, name in enumerate(layout.columns, 1) if schema.needed(name))
    check = _id_check(schema, layout)
    try:
        for cells in csv.reader(text(), delimiter=layout.delimiter, skipinitialspace=True):
            (number, line), cells = taken[0], [cell.strip() for cell in cells]
            taken.clear()
            if _FILLER.match(line):
                continue
            if not (check and check(cells)) and (header := _delimited_header(line, schema)):
                return header
            if len(cells) < named_width or any(cells[width:]):
                yield Refusal(number, _wrong_width(len(cells), named_width))
            else:
                yield number, (cells + [""] * width)[:width]
    except csv.Error as error:
        raise SourceError(
            f"the quoting that starts on line {taken[0][0]} is broken ({error})"
        ) from None
    return None


def _raw_rows(lines: Iterator[tuple[int, str]], schema: Schema, layout: Layout) -> _RowsUntilHeader:
    """Read text in which nothing is escaped, so that a name can hold delimiters and line breaks."""
    delimiter, width, padded = layout.delimiter, len(layout.columns), layout.padded
    free = [index for index, name in enumerate(layout.columns) if name in schema.free_text]
    check = _id_check(schema, layout)
    id_index = layout.columns.index(schema.id_column) if check else 0
    held: list[str] = []
    held_line = held_characters = 0
    for number, line in chain(lines, [(0, "")]):
        cells = line.split(delimiter)
        header = None
        is_plainly_a_record = len(cells) == width and cells[id_index][:1].isdigit()
        # A name that comes before the id, and holds a line break, leaves a start with no id.
        awaits_id = len(held) <= id_index and bool(held and free) and free[0] < len(held)
        if number and (
            awaits_id
            or not (is_plainly_a_record or (check and len(cells) >= width and check(cells)))
        ):
            header = _delimited_header(line, schema)
            is_open = bool(held and free) and free[0] < len(held) < width
            if not (header or is_open) and _FILLER.match(line):
                continue
            ends_in_text = (
                bool(held and free) and free[-1] == width - 1 and not (check and check(cells))
            )
            ends_in_text = ends_in_text and not _COMPLAINT.match(line)
            if not header and (
                (is_open and check) or ((is_open or ends_in_text) and len(cells) < width)
            ):
                held_characters += len(line) + 1
                if held_characters > MAX_RECORD_CHARACTERS:
                    raise SourceError(
                        f"the record on line {held_line} passes {MAX_RECORD_CHARACTERS:,} characters"
                    )
                held[-1:] = [f"{held[-1]}\n{cells[0]}", *cells[1:]]
                continue
        if len(held) == width and not padded:
            yield held_line, held
        elif held:
            yield _fitted(held_line, held, schema, layout)
        if header:
            return header
        held, held_line, held_characters = cells, number, 0
    return None


def _id_check(schema: Schema, layout: Layout) -> Callable[[list[str]], bool] | None:
    """Return a test of whether a line's cells start a record, where the table has ids to tell by."""
    if schema.id_column not in layout.columns or not schema.id_column:
        return None
    index, match = (
        layout.columns.index(schema.id_column),
        schema.patterns[schema.id_column].fullmatch,
    )
    if any(name in schema.free_text for name in layout.columns[:index]):
        return lambda cells: (
            any(match(cell.strip()) for cell in cells[index:]) and len(cells) >= len(layout.columns)
        )
    return lambda cells: len(cells) > max(index, 1) and match(cells[index].strip()) is not None


def _fitted(number: int, cells: list[str], schema: Schema, layout: Layout) -> Row | Refusal:
    """Give surplus cells to the free-text columns, in the likeliest way that leaves the others well formed."""
    columns = layout.columns
    if _COMPLAINT.match(cells[0]):
        return Refusal(number, f"records may be missing, as Slurm wrote {cells[0][:200]!r}")
    surplus = len(cells) - len(columns)
    if surplus == -1 and columns[-1] == "":
        cells, surplus = [*cells, ""], 0
    ways: dict[int, tuple[int, list[str]]] = {
        0: (0, [])
    }  # surplus used -> (unlikeliness, cells so far)
    for index, name in enumerate(columns if 0 < surplus <= MAX_SURPLUS_DELIMITERS else ()):
        rank, pattern = schema.free_text.get(name, 0), schema.patterns.get(name)
        longer: dict[int, tuple[int, list[str]]] = {}
        for used, (cost, done) in ways.items():
            for total in range(used, (surplus if rank else used) + 1):
                cell = layout.delimiter.join(cells[index + used : index + total + 1])
                total_cost = cost + rank * (total - used)
                fits = not pattern or pattern.fullmatch(cell.strip())
                if fits and (total not in longer or total_cost < longer[total][0]):
                    longer[total] = total_cost, [*done, cell]
        ways = longer
    if surplus not in ways:
        return Refusal(number, _wrong_width(len(cells), len(columns)))
    cells = ways[surplus][1] if surplus else cells
    return number, [cell.strip() for cell in cells] if layout.padded else cells


def _wrong_width(found: int, expected: int) -> str:
    counts = f"{found} where the header has {expected}"
    return (
        f"too few fields: {counts}"
        if found < expected
        else f"too many fields: {counts}; is the delimiter in a value?"
    )
