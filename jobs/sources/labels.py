"""A table of a site's own labels for accounts or people, as a spreadsheet saves it."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field

from jobs.sources.errors import SourceError
from jobs.sources.parsing.layout import Layout, Row
from jobs.sources.parsing.table import Schema, Table
from jobs.sources.parsing.text import LOST_LETTER, LOST_LETTER_CAUSE, TextFile
from jobs.sources.records import MAX_NAME_CHARACTERS, Refusal

MAX_LABELS = 50
MAX_LINES = 200_000

_SUBJECTS = ("account", "user")
_KEY_COLUMNS = (*_SUBJECTS, "cluster")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|(REF|VALUE|NUM|NULL|DIV/0)!)")
_SCHEMA = Schema(
    is_header=lambda headings: len(headings) > 1 and not set(headings).isdisjoint(_SUBJECTS),
    is_needed=lambda heading: heading in _SUBJECTS,
)


@dataclass(frozen=True)
class LabelLine:
    """A blank cluster means all of them, and a blank value means no label."""

    line: int
    # The name of the account or the login.
    subject: str
    cluster: str
    values: dict[str, str]


@dataclass
class LabelTable:
    # "account" or "user"
    subject_column: str
    header_line: int
    names: list[str]
    lines: list[LabelLine] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)


def label_name(heading: str) -> str:
    """Return "cost_centre" for "Cost centre", which a condition can name without quotes."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", heading).lower())
    return "_".join(words)


def tidy_value(text: str) -> str:
    """Values that look the same must be the same, or they would split one group in two."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def read_labels(file: TextFile) -> LabelTable:
    _check_text(file)
    table = Table.find(file, _SCHEMA)
    if table is None:
        raise SourceError(
            "the file needs a header such as account,department or user,role. "
            "Each heading is a few plain words"
        )
    columns = [label_name(heading) for heading in table.layout.columns]
    labels = _empty_table(columns, table.header.last_line)
    last_line = labels.header_line
    for row in table.rows():
        if isinstance(row, Layout):
            _check_is_same_table(row, table.layout, last_line)
            continue
        last_line = row.line
        record = _label_line(row, columns, labels) if isinstance(row, Row) else row
        if isinstance(record, Refusal):
            labels.refusals.append(record)
        else:
            labels.lines.append(record)
    return labels


def _check_text(file: TextFile) -> None:
    for number, line in enumerate(file.lines(), 1):
        if LOST_LETTER in line:
            raise SourceError(f"line {number} {LOST_LETTER_CAUSE}")
        if number > MAX_LINES:
            raise SourceError(f"it has more than {MAX_LINES:,} lines. Load it in parts")


def _empty_table(columns: list[str], header_line: int) -> LabelTable:
    for name, count in Counter(filter(None, columns)).items():
        if count > 1:
            raise SourceError(f"two columns are headed {name}")
    subject_columns = [name for name in _SUBJECTS if name in columns]
    if len(subject_columns) > 1:
        raise SourceError("it has both account and user. Label each in a file of its own")
    names = [name for name in columns if name and name not in _KEY_COLUMNS]
    if not 1 <= len(names) <= MAX_LABELS:
        raise SourceError(f"it needs from 1 to {MAX_LABELS} columns of labels, such as department")
    return LabelTable(subject_columns[0], header_line, names)


def _check_is_same_table(later: Layout, first: Layout, last_line: int) -> None:
    if later.columns != first.columns:
        raise SourceError(
            f"after line {last_line} comes what looks like another header, "
            f"{','.join(later.columns)}. Put each table in a file of its own"
        )


def _label_line(row: Row, columns: list[str], labels: LabelTable) -> LabelLine | Refusal:
    cells = dict(zip(columns, map(tidy_value, row.cells), strict=True))
    cells.pop("", None)
    for name, cell in cells.items():
        if len(cell) > MAX_NAME_CHARACTERS:
            return Refusal(row.line, f"{name} is longer than {MAX_NAME_CHARACTERS} characters")
        if _SPREADSHEET_ERROR.fullmatch(cell):
            return Refusal(row.line, f"{name} is {cell}, a spreadsheet's error")
    subject = cells[labels.subject_column]
    if not subject:
        return Refusal(row.line, f"it names no {labels.subject_column}")
    values = {name: cells[name] for name in labels.names}
    return LabelLine(row.line, subject, cells.get("cluster", ""), values)
