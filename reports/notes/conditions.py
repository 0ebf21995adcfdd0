"""Turns a rule's condition into SQL, through a whitelist. Nothing is ever evaluated as Python.

Comparisons are lookup expressions, so SQL's own logic applies: one with an unknown side is not true, negated or not.
"""

import ast
import operator
import re
import warnings
from functools import lru_cache, reduce
from typing import Any, NoReturn

from django.core.exceptions import ValidationError
from django.db.models import FloatField, Q, TextField, Value, lookups
from django.db.models.functions import Cast, NullIf, StrIndex

from jobs.sources.records import State
from reports.errors import did_you_mean
from reports.notes.variables import CONSTANTS, FLAG, NUMBER, TEXT, VARIABLES

MAX_CHARACTERS = 1000
MAX_DEPTH = 8
# With these, no product can overflow a float, which is an error on PostgreSQL and infinity on SQLite.
MAX_PRODUCTS = 8
SMALLEST, LARGEST = 1e-6, 1e15

_COMPARISONS: dict[type[ast.AST], Any] = {
    ast.Lt: lookups.LessThan,
    ast.LtE: lookups.LessThanOrEqual,
    ast.Gt: lookups.GreaterThan,
    ast.GtE: lookups.GreaterThanOrEqual,
}
_ARITHMETIC: dict[type[ast.AST], Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: lambda top, bottom: top / NullIf(bottom, Value(0.0)),
}
_FUNCTIONS = ("known", "startswith")
_SHARE_HINT = " Efficiencies run from 0 to 1, so 15% is 0.15."
_HINTS = {"=": " Did you mean ==?", r"(AND|OR|NOT|&|\|)": " Write and, or and not, in lower case."}
# No job keeps ten times its cores busy, so a number like this is a percentage.
_LARGEST_SHARE = 10


class ConditionError(ValueError):
    pass


def validate_condition(text: str) -> None:
    try:
        compile_condition(text)
    except ConditionError as error:
        raise ValidationError("%(error)s", params={"error": error}) from None


@lru_cache(maxsize=512)
def compile_condition(text: str) -> Q:
    if len(text) > MAX_CHARACTERS:
        raise ConditionError(f"A condition can have at most {MAX_CHARACTERS:,} characters.")
    line = "".join(" " if character.isspace() else character for character in text.strip())
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(line, mode="eval")
    except SyntaxError as error:
        position = min(error.offset or len(line), len(line)) or 1
        hint = next(
            (hint for start, hint in _HINTS.items() if re.match(start, line[position - 1 :])), ""
        )
        hint = hint or _SHARE_HINT * bool(re.search(r"\d ?%", line))
        raise ConditionError(
            f"At character {position}: this cannot be read ({error.msg}).{hint}"
        ) from None
    except (ValueError, RecursionError, MemoryError):
        raise ConditionError("This cannot be read as a condition.") from None
    return _Translator(line).test(tree.body, 0)


class _Translator:
    def __init__(self, line: str) -> None:
        self._line, self._products = line, 0

    def _fail(self, node: ast.expr, problem: str) -> NoReturn:
        position = len(self._line.encode()[: node.col_offset].decode()) + 1
        raise ConditionError(f"At character {position}: {problem}")

    def _check_depth(self, node: ast.expr, depth: int) -> None:
        if depth > MAX_DEPTH:
            self._fail(node, "this is nested too deeply. Split it into two rules.")

    def test(self, node: ast.expr, depth: int) -> Q:
        self._check_depth(node, depth)
        match node:
            case ast.BoolOp(op, values):
                return reduce(
                    operator.and_ if isinstance(op, ast.And) else operator.or_,
                    (self.test(v, depth + 1) for v in values),
                )
            case ast.UnaryOp(ast.Not(), operand):
                return ~self.test(operand, depth + 1)
            case ast.Compare(left, operators, rights):
                sides = zip([left, *rights], operators, rights, strict=False)
                return reduce(operator.and_, (self._compare(*side, depth + 1) for side in sides))
            case ast.Call(ast.Name("known"), [ast.Name() as name], []):
                return Q(lookups.IsNull(self._value(name, depth)[1], False))
            case ast.Call(ast.Name("startswith"), [whole, start], []):
                return Q(
                    lookups.Exact(
                        StrIndex(self._typed(whole, TEXT, depth), self._typed(start, TEXT, depth)),
                        1,
                    )
                )
            case ast.Call(function):
                hint = (
                    did_you_mean(ast.unparse(function), _FUNCTIONS)
                    if isinstance(function, ast.Name)
                    else ""
                )
                self._fail(
                    node,
                    f"the only functions are known(variable) and startswith(text, 'start').{hint}",
                )
        kind, expression = self._value(node, depth)
        if kind != FLAG:
            self._fail(
                node,
                f"this is {'text' if kind == TEXT else 'a number'}. Compare it with something.",
            )
        return Q(lookups.Exact(expression, 1))

    def _compare(self, left: ast.expr, how: ast.cmpop, right: ast.expr, depth: int) -> Q:
        self._products = 0
        kind, value = self._value(left, depth)
        if kind == FLAG:
            self._fail(left, "this is already true or false. Write it alone, or after not.")
        self._check_meaning(left, right)
        if type(how) in _COMPARISONS:
            if kind != NUMBER:
                self._fail(left, "only numbers can be compared with < and >.")
            return Q(_COMPARISONS[type(how)](value, self._typed(right, NUMBER, depth)))
        if isinstance(how, ast.Eq | ast.NotEq):
            match = Q(lookups.Exact(value, self._typed(right, kind, depth)))
        elif isinstance(how, ast.Is | ast.IsNot):
            self._fail(left, "use == or !=, or known(variable).")
        elif isinstance(right, ast.Tuple | ast.List) and right.elts:
            match = reduce(
                operator.or_,
                (Q(lookups.Exact(value, self._typed(e, kind, depth))) for e in right.elts),
            )
        elif kind == TEXT:
            # LIKE ignores case on SQLite and not on PostgreSQL; finding a position is the same on both.
            match = Q(lookups.GreaterThan(StrIndex(self._typed(right, TEXT, depth), value), 0))
        else:
            self._fail(right, "give a list, such as (1, 2, 4).")
        return ~match if isinstance(how, ast.NotEq | ast.NotIn) else match

    def _check_meaning(self, left: ast.expr, right: ast.expr) -> None:
        """Catch the slips that would quietly match every job, or none."""
        if not isinstance(left, ast.Name) or left.id not in VARIABLES:
            return
        for node in right.elts if isinstance(right, ast.Tuple | ast.List) else [right]:
            match node:
                case ast.Constant(str(word)) if (
                    left.id == "state" and word not in State.__members__
                ):
                    self._fail(
                        node,
                        f"there is no state {word[:40]!r}.{did_you_mean(word.upper(), State.__members__)}",
                    )
                case ast.Constant(int(n) | float(n)) if (
                    VARIABLES[left.id].unit == "0 to 1" and n >= _LARGEST_SHARE
                ):
                    self._fail(node, f"this is too large for {left.id}.{_SHARE_HINT}")

    def _typed(self, node: ast.expr, wanted: str, depth: int) -> Any:
        kind, expression = self._value(node, depth + 1)
        if kind != wanted:
            self._fail(
                node,
                "text in quotes is needed here." if wanted == TEXT else "a number is needed here.",
            )
        return expression

    def _value(self, node: ast.expr, depth: int) -> tuple[str, Any]:
        self._check_depth(node, depth)
        match node:
            case ast.Name(name) if name in VARIABLES:
                return VARIABLES[name].kind, VARIABLES[name].expression
            case ast.Name(name) if name in CONSTANTS:
                return NUMBER, Value(CONSTANTS[name])
            case ast.Name(name):
                hint = did_you_mean(name, [*VARIABLES, *CONSTANTS]) or " Text needs quotes."
                self._fail(node, f"there is no variable {name}.{hint}")
            case ast.Constant(str(text)) if text and text.isprintable():
                return TEXT, Cast(Value(text), TextField())
            case ast.Constant(int(amount) | float(amount)) if not isinstance(amount, bool):
                if amount and not SMALLEST <= amount <= LARGEST:
                    self._fail(node, f"a number must be 0, or from {SMALLEST:g} to {LARGEST:g}.")
                return NUMBER, Value(amount)
            case ast.UnaryOp(ast.USub(), operand):
                return NUMBER, Cast(self._typed(operand, NUMBER, depth), FloatField()) * Value(-1.0)
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                self._products += isinstance(op, ast.Mult | ast.Div)
                if self._products > MAX_PRODUCTS:
                    self._fail(
                        node, f"a comparison can multiply or divide at most {MAX_PRODUCTS} times."
                    )
                sides = (self._typed(side, NUMBER, depth) for side in (left, right))
                floats = (
                    s if isinstance(n, ast.BinOp) else Cast(s, FloatField())
                    for n, s in zip((left, right), sides, strict=True)
                )
                return NUMBER, _ARITHMETIC[type(op)](*floats)
        return self._fail(
            node,
            "this is not allowed. Use variables, numbers, 'text', + - * /, comparisons, and, or and not.",
        )
