"""Typed rows as CSV or JSON, a row at a time."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

import orjson

_CHUNK_CHARACTERS = 2**16


def to_json(value: Any) -> str:
    """Encode for commands and the API alike, so that both spell every value the same way."""
    return orjson.dumps(value, default=_as_json_value, option=orjson.OPT_NON_STR_KEYS).decode()


def _as_json_value(value: Any) -> float | str:
    if isinstance(value, Decimal):
        return float(value)
    return str(value)


def json_list(rows: Iterable[Any]) -> Iterator[str]:
    """Yield a list with one row on each line."""
    is_empty = True
    for row in rows:
        yield ("[\n" if is_empty else ",\n") + to_json(row)
        is_empty = False
    yield "[]\n" if is_empty else "\n]\n"


def csv_lines(row_type: type, rows: Iterable[Any]) -> Iterator[str]:
    """Yield a header of the dataclass's fields and then the rows, many lines at a time."""
    names = [field.name for field in fields(row_type)]
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(names)
    for row in rows:
        writer.writerow([_cell(getattr(row, name)) for name in names])
        if buffer.tell() > _CHUNK_CHARACTERS:
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return _kept_as_text(value)
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, float):
        return round(value, 6)
    if isinstance(value, list | dict) or is_dataclass(value):
        return to_json(value)
    return value


def _kept_as_text(text: str) -> str:
    """A spreadsheet would run a name such as =cmd() as a formula, unless a quote comes first."""
    if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")):
        return f"'{text}"
    return text
