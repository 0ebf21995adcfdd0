"""All the SQL that differs between SQLite and PostgreSQL.

It is raw because the ORM is four times slower in bulk.
"""

import sqlite3
from collections.abc import Collection, Iterable, Sequence
from operator import countOf, itemgetter
from typing import Any

import orjson
from django.db import connection, models

Row = Sequence[Any]
Table = type[models.Model]

_EMPTY_LITERALS = {None: "NULL", "": "''", 0: "0"}


def _bind_as_null(value: None) -> None:
    """Spare sqlite3 its slow search for an adapter, which it would repeat for every None."""


sqlite3.register_adapter(type(None), _bind_as_null)


def insert(model: Table, columns: Sequence[str], rows: Sequence[Row]) -> None:
    if not rows:
        return
    if _is_postgresql():
        _copy(model._meta.db_table, columns, rows)
    else:
        _insert_each(model._meta.db_table, columns, rows)


def update(model: Table, columns: Sequence[str], rows: Collection[Row]) -> None:
    """Give stored rows new values. Each row holds `columns`, and then its id."""
    if not rows:
        return
    table = model._meta.db_table
    if _is_postgresql():
        assignments = ", ".join(f"{name} = staged.{name}" for name in map(_quoted, columns))
        statement = f"UPDATE {table} SET {assignments} FROM staged WHERE {table}.id = staged.id"
        _execute_with_staged(statement, table, [*columns, "id"], rows)
        return
    assignments = ", ".join(f"{name} = %s" for name in map(_quoted, columns))
    with connection.cursor() as cursor:
        cursor.executemany(f"UPDATE {table} SET {assignments} WHERE id = %s", list(rows))


def add_up(model: Table, keys: Sequence[str], sums: Sequence[str], rows: Sequence[Row]) -> None:
    """Add each row's sums to the stored row with the same keys, making it if there is none."""
    if not rows:
        return
    table = model._meta.db_table
    columns = [*keys, *sums]
    additions = [f"{name} = {table}.{name} + excluded.{name}" for name in map(_quoted, sums)]
    on_conflict = f"ON CONFLICT ({_listed(keys)}) DO UPDATE SET {', '.join(additions)}"
    if _is_postgresql():
        statement = f"INSERT INTO {table} ({_listed(columns)}) SELECT * FROM staged {on_conflict}"
        _execute_with_staged(statement, table, columns, rows)
    else:
        _insert_each(table, columns, rows, on_conflict)


def select(
    model: Table, columns: Sequence[str], keys: Sequence[str], wanted: Collection[Row]
) -> list[Row]:
    """Return the rows whose `keys` have one of the wanted values, however many those are."""
    if not wanted:
        return []
    if _is_postgresql():
        types = {field.column: field.db_type(connection) for field in model._meta.fields}
        arrays = ", ".join(f"%s::{types[key]}[]" for key in keys)
        source = f"unnest({arrays}) AS wanted ({_listed(keys)})"
        values = [f"wanted.{_quoted(key)}" for key in keys]
        parameters: list[Any] = [list(column) for column in zip(*wanted, strict=True)]
    else:
        source = "json_each(%s) AS wanted"
        values = [f"json_extract(wanted.value, '$[{place}]')" for place in range(len(keys))]
        parameters = [orjson.dumps(list(wanted)).decode()]
    selected = ", ".join(f"stored.{_quoted(column)}" for column in columns)
    matches = " AND ".join(
        f"stored.{_quoted(key)} = {value}" for key, value in zip(keys, values, strict=True)
    )
    # CROSS JOIN makes SQLite start from the wanted values, and look each up in an index.
    statement = (
        f"SELECT {selected} FROM {source} CROSS JOIN {model._meta.db_table} AS stored "
        f"WHERE {matches}"
    )
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return list(cursor.fetchall())


def refresh_statistics() -> None:
    """Let the planner see how large the tables have become."""
    with connection.cursor() as cursor:
        if _is_postgresql():
            cursor.execute("ANALYZE jobs_job, jobs_dailyusage, jobs_monthlyusage")
        else:
            cursor.execute("PRAGMA analysis_limit = 1000")
            cursor.execute("ANALYZE")


def wipe_deleted_rows() -> None:
    """SQLite leaves old rows readable in its file and its log. PostgreSQL vacuums by itself."""
    if _is_postgresql() or connection.in_atomic_block:
        return
    with connection.cursor() as cursor:
        cursor.execute("VACUUM")
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _execute_with_staged(
    statement: str, table: str, columns: Sequence[str], rows: Iterable[Row]
) -> None:
    """COPY is much the quickest way in, but it cannot update, so the rows stop over in a table."""
    names = _listed(columns)
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE TEMPORARY TABLE staged AS SELECT {names} FROM {table} WITH NO DATA")
        _copy("staged", columns, rows)
        cursor.execute(statement)
        cursor.execute("DROP TABLE staged")


def _copy(table: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy(f"COPY {table} ({_listed(columns)}) FROM STDIN") as copy,
    ):
        for row in rows:
            copy.write_row(row)


def _insert_each(
    table: str, columns: Sequence[str], rows: Sequence[Row], on_conflict: str = ""
) -> None:
    """Binding a value is slow, so a column that is empty in every row is written into the SQL."""
    literals = [_empty_literal(rows, place) for place in range(len(columns))]
    bound = [place for place, literal in enumerate(literals) if literal is None]
    values = ", ".join(literal or "%s" for literal in literals)
    statement = f"INSERT INTO {table} ({_listed(columns)}) VALUES ({values}) {on_conflict}"
    with connection.cursor() as cursor:
        cursor.executemany(statement, list(map(itemgetter(*bound), rows)))


def _empty_literal(rows: Sequence[Row], place: int) -> str | None:
    # With fewer than two columns, `itemgetter` would give no tuples.
    if place < 2:
        return None
    first = rows[0][place]
    if first in _EMPTY_LITERALS and countOf(map(itemgetter(place), rows), first) == len(rows):
        return _EMPTY_LITERALS[first]
    return None


def _is_postgresql() -> bool:
    return connection.vendor == "postgresql"


def _quoted(column: str) -> str:
    return connection.ops.quote_name(column)


def _listed(columns: Iterable[str]) -> str:
    return ", ".join(map(_quoted, columns))
