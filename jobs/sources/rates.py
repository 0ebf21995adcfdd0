"""A table of queue rates, as a spreadsheet saves it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from jobs.sources.errors import SourceError
from jobs.sources.parsing import table
from jobs.sources.parsing.text import TextFile
from jobs.sources.records import MAX_NAME_CHARACTERS, Refusal

COLUMNS = ("queue", "rate", "cores_per_node", "mem_gib_per_node", "gpus_per_node")
MAX_VALUE = 10**6


@dataclass(frozen=True)
class RateLine:
    queue: str
    rate: Decimal
    cores_per_node: int | None
    mem_gib_per_node: Decimal | None
    gpus_per_node: int | None


def _plain(name: str) -> str:
    return re.sub(r"[ -]+", "_", name)


def read_rates(file: TextFile) -> Iterator[RateLine | Refusal]:
    schema = table.Schema(
        lambda names: {"queue", "rate"} <= set(names),
        needed=lambda name: _plain(name) in COLUMNS[:4],
    )
    found = table.find_header(file.head, schema)
    if not found or not set(COLUMNS[:4]) <= set(map(_plain, found[1].columns)):
        raise SourceError(f"the file needs a header with the columns {','.join(COLUMNS)}")
    rows = [row if isinstance(row, Refusal) else (row[0], {_plain(k): v.strip() for k, v in row[1].items()})
            for row in table.named_rows(file, schema)]  # fmt: skip
    numbers = [
        row[1].get(name, "") for row in rows if isinstance(row, tuple) for name in COLUMNS[1:]
    ]
    # 1,470 could be either; a value such as 1,25 elsewhere in the file settles which mark is the decimal one.
    settling = (text for text in numbers if re.fullmatch(r"\d+[.,](\d\d?|\d{4,})|0[.,]\d+", text))
    marks = {text.strip("0123456789") for text in settling}
    decimal_mark, is_comma_separated = (
        marks.pop() if len(marks) == 1 else "",
        found[1].delimiter == ",",
    )
    seen: set[str] = set()
    for row in rows:
        if isinstance(row, Refusal):
            yield row
            continue
        try:
            line = _rate(row[1], decimal_mark, is_comma_separated)
            if re.fullmatch(r"(grand )?totals?:?", line.queue, re.IGNORECASE):
                raise ValueError(f"{line.queue!r} is taken for a spreadsheet's sum, not a queue")
            if line.queue in seen:
                raise ValueError(f"queue {line.queue!r} is listed twice")
            seen.add(line.queue)
            yield line
        except ValueError as error:
            yield Refusal(row[0], str(error))


def _rate(row: dict[str, str], decimal_mark: str, is_comma_separated: bool) -> RateLine:
    def number(name: str) -> Decimal | None:
        text = row.get(name, "")
        if not text:
            return None
        digits = re.sub(r"(?<=\d)[\s'](?=\d{3})", "", text)
        if grouped := re.fullmatch(r"[1-9]\d{0,2}([.,])\d{3}([.,]\d+)?", digits):
            # Among commas a point is decimal; and a node has 1,470 GiB, never 1.47. A rate could be either.
            mark = decimal_mark or "." * (
                is_comma_separated and (name, grouped[1]) != ("rate", ",")
            )
            if not (mark or grouped[2]):
                raise ValueError(
                    f"{name}: {text!r} could be thousands or a fraction; write it without the mark"
                )
            if grouped[2] or grouped[1] != mark:
                digits = digits.replace(grouped[1], "", 1)
        if not re.fullmatch(
            r"(\d{1,9}([.,]\d{0,9})?|[.,]\d{1,9})([eE][+-]?0?\d)?", digits, re.ASCII
        ):
            raise ValueError(f"{name}: {text[:60]!r} is not a number of zero or more")
        value = Decimal(digits.replace(",", "."))
        if value >= MAX_VALUE:
            raise ValueError(f"{name}: {text!r} is too large")
        return value

    rate, cores, memory, gpus = map(number, COLUMNS[1:])
    if not 0 < len(row["queue"]) <= MAX_NAME_CHARACTERS or rate is None:
        raise ValueError("it needs a queue and a rate")
    if any(value and value % 1 for value in (cores, gpus)):
        raise ValueError("cores_per_node and gpus_per_node must be whole numbers")
    return RateLine(
        row["queue"],
        rate,
        int(cores or 0) or None,
        memory or None,
        None if gpus is None else int(gpus),
    )
