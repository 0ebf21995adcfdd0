"""All the SQL that differs between SQLite and PostgreSQL. It is raw because the ORM is four times slower at bulk."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any

from django.db import connection, models

Row = Sequence[Any]

# With no adapter, sqlite3 raises and drops an exception for every None that it binds. A built-in is quickest.
sqlite3.register_adapter(type(None), {None: None}.get)


def _is_postgresql() -> bool:
    return connection.vendor == "postgresql"


def _names(columns: Iterable[str]) -> str:
    return ", ".join(map(connection.ops.quote_name, columns))


def _insert(table: str, columns: Sequence[str], rows: Iterable[Row], suffix: str = "") -> None:
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if _is_postgresql():
            with cursor.copy(f"COPY {table} ({_names(columns)}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            places = ", ".join(["%s"] * len(columns))
            cursor.executemany(
                f"INSERT INTO {table} ({_names(columns)}) VALUES ({places}) {suffix}", list(rows)
            )


def insert(model: type[models.Model], columns: Sequence[str], rows: Iterable[Row]) -> None:
    _insert(model._meta.db_table, columns, rows)


def add_up(
    model: type[models.Model], keys: Sequence[str], sums: Sequence[str], rows: Iterable[Row]
) -> None:
    """Add each row's sums to the stored row with the same keys, making it if there is none."""
    table, columns = model._meta.db_table, [*keys, *sums]
    additions = ", ".join(f"{name} = {table}.{name} + excluded.{name}" for name in sums)
    on_conflict = f"ON CONFLICT ({_names(keys)}) DO UPDATE SET {additions}"
    if not _is_postgresql():
        _insert(table, columns, rows, on_conflict)
        return
    with connection.cursor() as cursor:
        cursor.execute(
            f"CREATE TEMPORARY TABLE staged AS SELECT {_names(columns)} FROM {table} WITH NO DATA"
        )
        _insert("staged", columns, rows)
        cursor.execute(
            f"INSERT INTO {table} ({_names(columns)}) SELECT * FROM staged {on_conflict}"
        )
        cursor.execute("DROP TABLE staged")


def _among(column: str, values: Iterable[str | int]) -> tuple[str, list[Any]]:
    if _is_postgresql():
        return f"{column} = ANY(%s)", [list(values)]
    return f"{column} IN (SELECT value FROM json_each(%s))", [json.dumps(list(values))]


def select(
    model: type[models.Model], columns: Sequence[str], column: str, values: Iterable[str | int]
) -> list[Row]:
    condition, parameters = _among(column, values)
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT {_names(columns)} FROM {model._meta.db_table} WHERE {condition}", parameters
        )
        return list(cursor.fetchall())


def replace(model: type[models.Model], columns: Sequence[str], rows: dict[int, Row]) -> None:
    """Give existing rows new values. They keep their ids, and references are only checked on commit."""
    if not rows:
        return
    condition, parameters = _among("id", rows)
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {model._meta.db_table} WHERE {condition}", parameters)
    insert(model, ["id", *columns], ((pk, *row) for pk, row in rows.items()))


def refresh_statistics() -> None:
    """Let the planner see how large the tables have become."""
    with connection.cursor() as cursor:
        if _is_postgresql():
            cursor.execute("ANALYZE jobs_job, jobs_dailyusage, jobs_monthlyusage")
        else:
            cursor.execute("PRAGMA analysis_limit = 1000")
            cursor.execute("ANALYZE")
