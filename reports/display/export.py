"""Typed rows as CSV or JSON, a row at a time."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass
from datetime import datetime
from typing import Any


def _plain(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat()
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    raise TypeError(f"{type(value)} is not for export")


def to_json(value: Any) -> str:
    return json.dumps(value, default=_plain)


def json_list(rows: Iterable[Any]) -> Iterator[str]:
    separator = "["
    for row in rows:
        yield f"{separator}\n{to_json(row)}"
        separator = ","
    yield "[]\n" if separator == "[" else "\n]\n"


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        # A spreadsheet would run a name such as =cmd() as a formula.
        return (
            f"'{value}"
            if value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
            else value
        )
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, float):
        return round(value, 6)
    return to_json(value) if isinstance(value, list | dict) or is_dataclass(value) else value


def csv_lines(row_type: type, rows: Iterable[Any]) -> Iterator[str]:
    names = [field.name for field in fields(row_type)]
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(names)
    for row in rows:
        writer.writerow([_cell(getattr(row, name)) for name in names])
        if buffer.tell() > 2**16:
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()
