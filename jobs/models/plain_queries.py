"""The plainest queries on any model, each with its SQL built once."""

from typing import Any, TypeVar

from django.db.models import Manager, Model, OrderBy, Q, QuerySet, Value

from jobs.models.compiled_once import Limit, compiled_once

_Model = TypeVar("_Model", bound=Model)


@compiled_once
def rows_where(model: type[_Model], condition: Q) -> QuerySet[_Model]:
    return model._default_manager.filter(condition)


def row_where(model: type[_Model], condition: Q) -> _Model | None:
    """For a condition that at most one row can meet."""
    return next(iter(rows_where(model, condition)), None)


@compiled_once
def first_rows(model: type[_Model], condition: Q, order: OrderBy, limit: Limit) -> QuerySet[_Model]:
    return model._default_manager.filter(condition).order_by(order)[: limit.rows]


@compiled_once
def _row_after(skipped: Limit, model: type[Model], condition: Q) -> QuerySet[Any, Any]:
    rows = model._default_manager.filter(condition).order_by()
    return rows.values_list(Value(1))[skipped.rows :][:1]


def has_more_than(count: int, model: type[Model], condition: Q) -> bool:
    return bool(_row_after(Limit(count), model, condition))


def any_where(model: type[Model], condition: Q) -> bool:
    return has_more_than(0, model, condition)


def all_of(related: Manager[_Model]) -> list[_Model]:
    """Return what `related.all()` would, for a manager such as `cluster.queues`."""
    manager: Any = related
    rows = rows_where(related.model, Q((manager.field.name, manager.instance)))
    for row in rows:
        setattr(row, manager.field.name, manager.instance)
    return rows
