"""What a table looks like, and how that is told from its header."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from jobs.sources.records import Refusal

MAX_LINES_ABOVE_HEADER = 100
MAX_HEADER_CHARACTERS = 8000
SPREADSHEET_DELIMITERS = ("\t", ",", ";")
USUAL_DELIMITERS = ("|", *SPREADSHEET_DELIMITERS, "\x1f")

_RULER = re.compile(r"-+( -+)+\s*")
_COLUMN_NAME = re.compile(r"(?:[^\W\d_][\w ()/.%-]{0,40})?")
_COMMAND_LINE = re.compile(r"\bsacct\w* +-")
# An unusual delimiter is what follows the first name: a word between two marks, or some marks.
_UNUSUAL_DELIMITERS = (re.compile(r"\w+([^\w\s]\w+?[^\w\s])"), re.compile(r"\w+([^\w\s]+)"))
_FILLER = re.compile(
    r"""
      [\s|,;"\ufeff\x1a-]* $              # a blank line, a spreadsheet's empty row, or a ruler
    | "? \s* \#                           # a comment
    | sep=. $                             # Excel's note of the delimiter
    | (\(\S+\)\ )? [^\s|,;]* (\ \S+\])?   # a pasted prompt, such as (base) [wren@login ~]$ sacct
      [$\#%>] (\ +(\w+=\S+\ +)* s[a-z]+\b.*)? [\s,;]* $
    """,
    re.VERBOSE,
)
# What Slurm's commands write to standard error, which `2>&1` captures with the data.
_SLURM_MESSAGE = re.compile(r'"?(sacct|sacctmgr|squeue|sprio|sshare|sinfo): ')
_SLURM_ERROR = re.compile(r'"?\w+: (error|fatal): (?!Ignoring )')

NumberedLines = Iterator[tuple[int, str]]


@dataclass(frozen=True)
class Schema:
    """A kind of table. Column names are in lower case."""

    is_header: Callable[[list[str]], bool]
    # Columns that can hold the delimiter or a line break, each with a rank: 1 is the likeliest to.
    free_text: Mapping[str, int] = field(default_factory=dict)
    # The shapes of values, which tell where a record starts and which way of splitting it is right.
    patterns: Mapping[str, re.Pattern[str]] = field(default_factory=dict)
    id_column: str = ""
    missing_columns: Callable[[Sequence[str]], list[str]] = lambda columns: []
    # A row typed by hand may stop after the last column that is needed.
    is_needed: Callable[[str], bool] = bool
    # Whether some cells hold the heart of a record, in whichever columns.
    is_like_record: Callable[[list[str]], bool] = lambda cells: False
    # Whether a value of this column would mislead if it had lost its end, and may have.
    may_be_cut: Callable[[str, str], bool] = lambda column, value: False


@dataclass(frozen=True)
class Layout:
    """The columns of one table, and how its lines are split into them."""

    columns: tuple[str, ...]
    delimiter: str = ""
    is_quoted: bool = False
    is_padded: bool = False
    # Where each column lies in a line of fixed-width text.
    spans: tuple[range, ...] = ()


@dataclass(frozen=True)
class Header:
    layout: Layout
    # The line after which the records start; 0 where the columns were named by hand.
    last_line: int


@dataclass(slots=True)
class Row:
    line: int
    cells: list[str]


def is_filler(line: str) -> bool:
    return _FILLER.match(line) is not None


def is_slurm_message(line: str) -> bool:
    return _SLURM_MESSAGE.match(line) is not None


def is_slurm_error(line: str) -> bool:
    return is_slurm_message(line) and _SLURM_ERROR.match(line) is not None


def slurm_error_refusal(number: int, line: str) -> Refusal:
    return Refusal(number, f"records may be missing, as Slurm wrote {line[:200]!r}")


def wrong_width_cause(found: int, expected: int) -> str:
    if found < expected:
        return f"too few fields: {found} where {expected} are named"
    return f"too many fields: {found} where {expected} are named; is the delimiter in a value?"


def find_header(lines: list[str], schema: Schema, delimiter: str = "") -> Header | None:
    """Find the first header, looking past titles and prompts."""
    top = [*lines[: MAX_LINES_ABOVE_HEADER + 1], ""]
    for number, (line, below) in enumerate(pairwise(top), 1):
        if layout := ruled_header(line, below, schema):
            return Header(layout, last_line=number + 1)
        if layout := delimited_header(line, schema, delimiter):
            return Header(layout, last_line=number)
    return None


def later_header(line: str, schema: Schema) -> Layout | None:
    """Return the layout of a second table that was joined on. It must be a usable one."""
    if schema.id_column not in line.lower():
        return None
    layout = delimited_header(line, schema)
    if layout is None or schema.missing_columns(layout.columns):
        return None
    return layout


def ruled_header(line: str, below: str, schema: Schema) -> Layout | None:
    """Read the header of fixed-width text, where a ruler of dashes shows each column's width."""
    if not _RULER.fullmatch(below):
        return None
    spans = tuple(range(*dashes.span()) for dashes in re.finditer("-+", below))
    names = [line[span.start : span.stop].strip().lower() for span in spans]
    if not schema.is_header(names):
        return None
    return Layout(tuple(names), spans=spans)


def delimited_header(line: str, schema: Schema, delimiter: str = "") -> Layout | None:
    line = line.lstrip("\ufeff")
    if len(line) > MAX_HEADER_CHARACTERS or is_filler(line) or _COMMAND_LINE.search(line):
        return None
    for candidate in [delimiter] if delimiter else _possible_delimiters(line):
        layout = _layout_split_by(line, candidate)
        odd_names = [name for name in layout.columns if not _COLUMN_NAME.fullmatch(name)]
        if schema.is_header(list(layout.columns)) and len(odd_names) <= len(layout.columns) // 4:
            return layout
    return None


def _possible_delimiters(line: str) -> list[str]:
    guesses = [pattern.match(line) for pattern in _UNUSUAL_DELIMITERS]
    return [*USUAL_DELIMITERS, *(guess[1] for guess in guesses if guess)]


def _layout_split_by(line: str, delimiter: str) -> Layout:
    starts_with_quote = len(delimiter) == 1 and line.startswith('"')
    is_quoted = delimiter in SPREADSHEET_DELIMITERS or starts_with_quote
    if is_quoted:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = line.split(delimiter)
    return Layout(
        columns=tuple(cell.strip().lower() for cell in cells),
        delimiter=delimiter,
        is_quoted=is_quoted,
        is_padded=any(cell != cell.strip() for cell in cells),
    )
