"""The SQL of each declaration, worked out once.

Django would take longer to build it for each question than the database takes to answer most.
"""

from functools import cache
from typing import Any

from django.db import connection
from django.db.models import Expression, Field, Model, Sum
from django.db.models.expressions import RawSQL
from django.db.models.sql import Query

from jobs.sums.amounts import Amount, WholeNumber
from jobs.sums.dimensions import Dimension


class _Aggregate(RawSQL):
    contains_aggregate = True

    def get_group_by_cols(self) -> list[Any]:
        return []


@cache
def sum_of(amount: Amount, runs: type[Model]) -> RawSQL:
    return _Aggregate(*_sql(WholeNumber(amount.summed), runs), output_field=Field())


@cache
def stored_sum_of(amount: Amount, rollup: type[Model]) -> RawSQL:
    return _Aggregate(*_sql(WholeNumber(Sum(amount.column)), rollup), output_field=Field())


@cache
def value_of(dimension: Dimension, runs: type[Model]) -> RawSQL:
    return RawSQL(*_sql(dimension.of_run, runs), output_field=Field())


@cache
def compiled(expression: Expression, table: type[Model]) -> RawSQL:
    """Stand in for a constant expression. The SQL names the table, so it suits no subquery."""
    resolved = expression.resolve_expression(Query(table), allow_joins=False)
    kind = _Aggregate if resolved.contains_aggregate else RawSQL
    return kind(*_sql(expression, table), output_field=resolved.output_field)


def _sql(expression: Any, table: type[Model]) -> tuple[str, Any]:
    query = Query(table)
    resolved = expression.resolve_expression(query, allow_joins=False)
    sql, parameters = query.get_compiler(connection=connection).compile(resolved)
    return sql, parameters
