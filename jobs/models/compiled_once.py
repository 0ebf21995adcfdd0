"""Queries that every page asks, with their SQL built once in each process.

Django takes ten times as long to build a small query as the database takes to answer it. Only the
SQL is kept. The rows are read anew at every call, so nothing here can go stale or reach another
viewer.
"""

from collections.abc import Callable, Hashable
from copy import copy
from dataclasses import dataclass
from datetime import date
from functools import lru_cache, wraps
from typing import Any, ParamSpec, TypeVar

from django.core.exceptions import EmptyResultSet
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, Field, Model, Q, QuerySet
from django.db.models.lookups import In
from django.utils.hashable import make_hashable

_Arguments = ParamSpec("_Arguments")
_Row = TypeVar("_Row")

_MOST_SHAPES_KEPT = 512
# A larger query, such as one with a term for each person, takes much memory and seldom comes again.
_MOST_BLANKS_KEPT = 100
_LARGEST_NUMBER = 2**63 - 1
# Any other lookup, such as `contains`, changes its value on the way to the database.
_COMPARISONS = {"exact", "gt", "gte", "lt", "lte", "in"}
_MARK_OF_A_LIST = "(%s /* a list */)"


@dataclass(frozen=True)
class Limit:
    """How many rows to read. A plain number would be a blank, which cannot end a slice."""

    rows: int | None


def compiled_once(
    build: Callable[_Arguments, QuerySet[Any, _Row]],
) -> Callable[_Arguments, list[_Row]]:
    """Turn a function that returns a queryset into one that returns its rows.

    The function runs once for each shape of its arguments, so it must depend on nothing else, not
    even the time. Numbers, text, dates, model instances and lists of those reach it as blanks,
    inside a `Q` too, and it can only filter by them. Any other argument is part of the shape.
    """

    @wraps(build)
    def read(*arguments: _Arguments.args, **named: _Arguments.kwargs) -> list[_Row]:
        values: list[object] = []
        shapes = tuple(_shape_of(argument, values) for argument in arguments)
        named_shapes = tuple((name, _shape_of(named[name], values)) for name in named)
        compile_query = _kept if len(values) <= _MOST_BLANKS_KEPT else _compiled
        try:
            compiled = compile_query(build, shapes, named_shapes)
        except EmptyResultSet:
            return []
        return compiled.rows(values)

    return read


@dataclass(frozen=True)
class _Blank:
    """The place of a value among all the values of a call."""

    place: int
    is_list: bool


@dataclass(frozen=True)
class _Condition:
    """The shape of a `Q`."""

    connector: str
    is_negated: bool
    children: tuple[Hashable, ...]


@dataclass(frozen=True)
class _OneOf:
    """The shape of an `In`."""

    expression: Any
    choices: Hashable


def _shape_of(argument: Any, values: list[object]) -> Hashable:
    """Move the argument's plain values to `values`, and return what is left of it."""
    if isinstance(argument, Q):
        children = tuple(_shape_of_child(child, values) for child in argument.children)
        return _Condition(argument.connector, argument.negated, children)
    if isinstance(argument, In):
        return _OneOf(argument.lhs, _shape_of(argument.rhs, values))
    if _is_plain(argument):
        values.append(_plain(argument))
        return _Blank(len(values) - 1, is_list=False)
    if isinstance(argument, list | tuple | set) and argument and all(map(_is_plain, argument)):
        values.append(list(map(_plain, argument)))
        return _Blank(len(values) - 1, is_list=True)
    if type(argument) in (list, tuple):
        return tuple(_shape_of(each, values) for each in argument)
    return make_hashable(argument)  # type: ignore[no-any-return]


def _shape_of_child(child: Any, values: list[object]) -> Hashable:
    if not isinstance(child, tuple):
        return _shape_of(child, values)
    path, value = child
    _, *lookups = path.split("__")
    if _COMPARISONS.issuperset(lookups):
        return path, _shape_of(value, values)
    return path, make_hashable(value)


def _is_plain(value: Any) -> bool:
    if type(value) is int:
        return abs(value) <= _LARGEST_NUMBER
    return type(value) in (str, date) or isinstance(value, Model)


def _plain(value: object) -> object:
    if isinstance(value, Model):
        return value.pk
    return value


class _Placeholder(Expression):
    """What a query is built with in the place of a value."""

    output_field: "Field[Any, Any]" = Field()

    def __init__(self, blank: _Blank) -> None:
        super().__init__()
        self.blank = blank

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any]]:
        if self.blank.is_list:
            return _MARK_OF_A_LIST, (self.blank,)
        return "%s", (self.blank,)


def _argument_of(shape: Any) -> Any:
    if isinstance(shape, _Blank):
        return _Placeholder(shape)
    if isinstance(shape, _Condition):
        children = map(_argument_of, shape.children)
        return Q(*children, _connector=shape.connector, _negated=shape.is_negated)
    if isinstance(shape, _OneOf):
        return In(shape.expression, _argument_of(shape.choices))
    if type(shape) is tuple:
        return tuple(map(_argument_of, shape))
    return shape


class _Compiled:
    def __init__(self, queryset: QuerySet[Any, Any]) -> None:
        self._queryset = queryset
        self._compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        self._sql, self._parameters = self._compiler.as_sql()

    def rows(self, values: list[object]) -> list[Any]:
        """Let Django run the SQL and make the rows. It works on copies, as threads share this."""
        compiler: Any = copy(self._compiler)
        compiler.connection = connections[DEFAULT_DB_ALIAS]
        compiler.as_sql = lambda: self._filled_in(values)
        queryset: Any = self._queryset.all()
        queryset.query.get_compiler = lambda *_, **__: compiler
        return list(queryset)

    def _filled_in(self, values: list[Any]) -> tuple[str, list[object]]:
        sql = self._sql
        parameters = []
        for parameter in self._parameters:
            if not isinstance(parameter, _Blank):
                parameters.append(parameter)
            elif parameter.is_list:
                listed = values[parameter.place]
                marks = ", ".join("%s" for _ in listed)
                sql = sql.replace(_MARK_OF_A_LIST, f"({marks})", 1)
                parameters += listed
            else:
                parameters.append(values[parameter.place])
        return sql, parameters


def _compiled(
    build: Callable[..., QuerySet[Any, Any]],
    shapes: tuple[Hashable, ...],
    named_shapes: tuple[tuple[str, Hashable], ...],
) -> _Compiled:
    arguments = map(_argument_of, shapes)
    named = {name: _argument_of(shape) for name, shape in named_shapes}
    return _Compiled(build(*arguments, **named))


_kept = lru_cache(maxsize=_MOST_SHAPES_KEPT)(_compiled)
