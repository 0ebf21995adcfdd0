"""A table of queue rates, as a spreadsheet saves it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from jobs.sources.errors import SourceError
from jobs.sources.parsing.table import NamedRow, Schema, Table, named_rows
from jobs.sources.parsing.text import LOST_LETTER, LOST_LETTER_CAUSE, TextFile
from jobs.sources.records import MAX_NAME_CHARACTERS, Refusal

NUMBER_COLUMNS = ("rate", "cores_per_node", "mem_gib_per_node", "gpus_per_node")
COLUMNS = ("queue", *NUMBER_COLUMNS)
NEEDED_COLUMNS = frozenset(COLUMNS) - {"gpus_per_node"}
MAX_VALUE = 10**6

_NUMBER = re.compile(r"(\d{1,9}([.,]\d{0,9})?|[.,]\d{1,9})([eE][+-]?0?\d)?", re.ASCII)
_BLANK_BETWEEN_THOUSANDS = re.compile(r"(?<=\d)[\s'](?=\d{3})")
# 1,470 may be thousands or a fraction, whereas the mark in 1,25 or 0,125 can only be decimal.
_THREE_DIGITS_AFTER_MARK = re.compile(r"[1-9]\d{0,2}(?P<mark>[.,])\d{3}(?P<fraction>[.,]\d+)?")
_PLAINLY_DECIMAL = re.compile(r"\d+[.,](\d\d?|\d{4,})|0[.,]\d+")
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


@dataclass(frozen=True)
class RateLine:
    queue: str
    rate: Decimal
    cores_per_node: int | None
    mem_gib_per_node: Decimal | None
    gpus_per_node: int | None


def _column_name(heading: str) -> str:
    return re.sub(r"[ -]+", "_", heading)


_SCHEMA = Schema(
    is_header=lambda headings: "queue" in headings and "rate" in headings,
    is_needed=lambda heading: _column_name(heading) in NEEDED_COLUMNS,
)


def read_rates(file: TextFile) -> Iterator[RateLine | Refusal]:
    table = Table.find(file, _SCHEMA)
    if table is None or not NEEDED_COLUMNS.issubset(map(_column_name, table.layout.columns)):
        raise SourceError(f"the file needs a header with the columns {','.join(COLUMNS)}")
    records = list(named_rows(file, _SCHEMA))
    rows = [_by_column(record) for record in records if isinstance(record, NamedRow)]
    numbers = _Numbers(_decimal_mark(rows), is_among_commas=table.layout.delimiter == ",")
    queues_seen: set[str] = set()
    for record in records:
        if isinstance(record, Refusal):
            yield record
            continue
        try:
            line = _rate_line(_by_column(record), numbers)
        except ValueError as error:
            yield Refusal(record.line, str(error))
            continue
        if line.queue in queues_seen:
            yield Refusal(record.line, f"queue {line.queue!r} is listed twice")
        else:
            queues_seen.add(line.queue)
            yield line


def _by_column(row: NamedRow) -> dict[str, str]:
    cells = {_column_name(heading): cell.strip() for heading, cell in row.cells.items()}
    return {column: cells.get(column, "") for column in COLUMNS}


def _decimal_mark(rows: list[dict[str, str]]) -> str:
    """Return the mark that the file plainly uses for fractions, or "" if it shows none or both."""
    marks = set()
    for row in rows:
        for column in NUMBER_COLUMNS:
            if _PLAINLY_DECIMAL.fullmatch(row[column]):
                marks.add("," if "," in row[column] else ".")
    return marks.pop() if len(marks) == 1 else ""


@dataclass(frozen=True)
class _Numbers:
    """Reads numbers in the style of one file."""

    decimal_mark: str
    is_among_commas: bool

    def read(self, row: dict[str, str], column: str) -> Decimal | None:
        text = row[column]
        if not text:
            return None
        digits = _BLANK_BETWEEN_THOUSANDS.sub("", text)
        match = _THREE_DIGITS_AFTER_MARK.fullmatch(digits)
        if match and self._separates_thousands(match, column):
            digits = digits.replace(match["mark"], "", 1)
        if not _NUMBER.fullmatch(digits):
            raise ValueError(f"{column}: {text[:60]!r} is not a number of zero or more")
        value = Decimal(digits.replace(",", "."))
        if value >= MAX_VALUE:
            raise ValueError(f"{column}: {text!r} is too large")
        return value

    def read_whole(self, row: dict[str, str], column: str) -> int | None:
        value = self.read(row, column)
        if value is None:
            return None
        if value != int(value):
            raise ValueError(f"{column}: {row[column]!r} is not a whole number")
        return int(value)

    def _separates_thousands(self, number: re.Match[str], column: str) -> bool:
        if number["fraction"]:
            return True
        if self.decimal_mark:
            return number["mark"] != self.decimal_mark
        if self.is_among_commas and number["mark"] == ".":
            return False
        # A node has 1,470 GiB, never 1.47, but a rate could be either.
        if self.is_among_commas and column != "rate":
            return True
        raise ValueError(
            f"{column}: {number[0]!r} could be thousands or a fraction; write it without the mark"
        )


def _rate_line(row: dict[str, str], numbers: _Numbers) -> RateLine:
    queue = row["queue"]
    if _TOTAL.fullmatch(queue):
        raise ValueError(f"{queue!r} is taken for a spreadsheet's sum, not a queue")
    if LOST_LETTER in queue:
        raise ValueError(f"the queue's name {LOST_LETTER_CAUSE}")
    if len(queue) > MAX_NAME_CHARACTERS:
        raise ValueError(f"the queue's name is longer than {MAX_NAME_CHARACTERS} characters")
    rate = numbers.read(row, "rate")
    if not queue or rate is None:
        raise ValueError("it needs a queue and a rate")
    cores_per_node = numbers.read_whole(row, "cores_per_node") or None
    mem_gib_per_node = numbers.read(row, "mem_gib_per_node") or None
    if mem_gib_per_node and not cores_per_node:
        raise ValueError("mem_gib_per_node needs cores_per_node, to give one core's share of it")
    return RateLine(
        queue=queue,
        rate=rate,
        cores_per_node=cores_per_node,
        mem_gib_per_node=mem_gib_per_node,
        gpus_per_node=numbers.read_whole(row, "gpus_per_node"),
    )
