"""Turns a condition into SQL, through a whitelist. Nothing is ever evaluated as Python.

Comparisons are lookup expressions, so SQL's own logic applies: one with an unknown side is not
true, whether or not it is negated.
"""

import ast
import operator
import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import pairwise
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import FloatField, Q, TextField, Value, lookups
from django.db.models.functions import Cast, NullIf, StrIndex

from reports.errors import BadRequestError, did_you_mean
from reports.models.labels import Labelling
from reports.notes.texts import EXTRA_PLACEHOLDERS
from reports.notes.variables import CONSTANTS, FLAG, NUMBER, SHARE, TEXT, VARIABLES

MAX_CHARACTERS = 1000
MAX_DEPTH = 8
# With these three limits no product can overflow a float, which is an error on PostgreSQL.
MAX_PRODUCTS = 8
SMALLEST_NUMBER = 1e-6
LARGEST_NUMBER = 1e15
# No job keeps ten times its cores busy, so a share this large was meant as a percentage.
LARGEST_SHARE = 10

_ORDERINGS: dict[type[ast.AST], Any] = {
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
# These bind less tightly than `and`, or would make a comment of what follows.
_NEEDS_BRACKETS = re.compile(r"\bor\b|#")
_SHARE_HINT = " Efficiencies run from 0 to 1, so 15% is 0.15."


class ConditionError(ValueError):
    pass


def validate_condition(text: str) -> None:
    try:
        compile_condition(text)
    except ConditionError as error:
        raise ValidationError("%(error)s", params={"error": error}) from None


@lru_cache(maxsize=512)
def compile_condition(text: str) -> Q:
    """A rule's condition is compiled once, so it cannot name labels, which change."""
    return _compile(text, labels={})


def compile_filter(text: str) -> Q:
    """Return the filter on runs for a condition that someone typed. It may name labels."""
    try:
        return _compile(text, Labelling.all())
    except ConditionError as error:
        raise BadRequestError("where", str(error)) from None


def _compile(text: str, labels: Mapping[str, Labelling]) -> Q:
    line = _on_one_line(text)
    return _Translator(line, labels).test(_parse(line), depth=0)


def join_conditions(conditions: Iterable[str]) -> str:
    """Return the condition that all of these hold. Blank ones are left out."""
    parts = list(dict.fromkeys(filter(None, map(str.strip, conditions))))
    if len(parts) == 1:
        return parts[0]
    return " and ".join(f"({part})" if _NEEDS_BRACKETS.search(part) else part for part in parts)


def split_condition(text: str) -> list[str]:
    """Return the parts that `and` joins. A condition that cannot be read stays whole."""
    line = _on_one_line(text)
    try:
        whole = _parse(line)
    except ConditionError:
        return [line]
    match whole:
        case ast.BoolOp(ast.And(), parts):
            return [str(ast.get_source_segment(line, part)) for part in parts]
    return [line]


def names_in(text: str) -> set[str]:
    """Return the variables and labels that a readable condition names."""
    nodes = list(ast.walk(_parse(_on_one_line(text))))
    functions = [node.func for node in nodes if isinstance(node, ast.Call)]
    names = {node.id for node in nodes if isinstance(node, ast.Name) and node not in functions}
    return names - CONSTANTS.keys()


def _on_one_line(text: str) -> str:
    return re.sub(r"\s", " ", text.strip())


def _parse(line: str) -> ast.expr:
    if len(line) > MAX_CHARACTERS:
        raise ConditionError(f"A condition can have at most {MAX_CHARACTERS:,} characters.")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(line, mode="eval").body
    except SyntaxError as error:
        position = min(error.offset or len(line), len(line)) or 1
        hint = _syntax_hint(line, position)
        raise ConditionError(
            f"At character {position}: this cannot be read ({error.msg}).{hint}"
        ) from None
    except (ValueError, RecursionError, MemoryError):
        raise ConditionError("This cannot be read as a condition.") from None


def _syntax_hint(line: str, position: int) -> str:
    rest = line[position - 1 :]
    if rest.startswith("="):
        return " Did you mean ==?"
    if rest.startswith(("AND", "OR", "NOT", "&", "|")):
        return " Write and, or and not, in lower case."
    if re.search(r"\d ?%", line):
        return _SHARE_HINT
    return ""


@dataclass(frozen=True)
class _Term:
    kind: str
    sql: Any


class _Translator:
    def __init__(self, line: str, labels: Mapping[str, Labelling]) -> None:
        self._line = line
        self._labels = labels
        self._products = 0

    def test(self, node: ast.expr, depth: int) -> Q:
        """Translate a part that is true or false."""
        self._check_depth(node, depth)
        match node:
            case ast.BoolOp(ast.And(), parts):
                return reduce(operator.and_, (self.test(part, depth + 1) for part in parts))
            case ast.BoolOp(ast.Or(), parts):
                return reduce(operator.or_, (self.test(part, depth + 1) for part in parts))
            case ast.UnaryOp(ast.Not(), operand):
                return ~self.test(operand, depth + 1)
            case ast.Compare():
                return self._chain(node, depth + 1)
            case ast.Call():
                return self._call(node, depth)
        term = self._term(node, depth)
        if term.kind == TEXT:
            raise self._error(node, "this is text. Compare it with something.")
        if term.kind == NUMBER:
            raise self._error(node, "this is a number. Compare it with something.")
        return Q(lookups.Exact(term.sql, 1))

    def _call(self, node: ast.Call, depth: int) -> Q:
        match node:
            case ast.Call(ast.Name("known"), [ast.Name(name)], []) if name in self._labels:
                return self._labels[name].where_known()
            case ast.Call(
                ast.Name("startswith"), [ast.Name(name), ast.Constant(str(beginning))], []
            ) if name in self._labels:
                return self._labels[name].where(lambda value: value.startswith(beginning))
            case ast.Call(ast.Name("known"), [ast.Name() as variable], []):
                return Q(lookups.IsNull(self._term(variable, depth).sql, False))
            case ast.Call(ast.Name("startswith"), [whole, start], []):
                place = StrIndex(self._sql(whole, TEXT, depth), self._sql(start, TEXT, depth))
                return Q(lookups.Exact(place, 1))
        problem = "the only functions are known(variable) and startswith(text, 'start')."
        if isinstance(node.func, ast.Name):
            problem += did_you_mean(node.func.id, ["known", "startswith"])
        raise self._error(node, problem)

    def _chain(self, node: ast.Compare, depth: int) -> Q:
        """Read `a < b < c` as `a < b and b < c`."""
        chain = Q()
        pairs = pairwise([node.left, *node.comparators])
        for how, (left, right) in zip(node.ops, pairs, strict=True):
            chain &= self._comparison(left, how, right, depth)
        return chain

    def _comparison(self, left: ast.expr, how: ast.cmpop, right: ast.expr, depth: int) -> Q:
        self._products = 0
        of_label = self._label_comparison(left, how, right)
        if of_label is not None:
            return ~of_label if isinstance(how, ast.NotEq | ast.NotIn) else of_label
        term = self._term(left, depth)
        if term.kind == FLAG:
            raise self._error(left, "this is already true or false. Write it alone, or after not.")
        self._check_meaning(variable=left, compared_with=right)
        if not isinstance(how, ast.In | ast.NotIn):
            self._check_meaning(variable=right, compared_with=left)
        match how:
            case ast.Eq():
                return self._equals(term, right, depth)
            case ast.NotEq():
                return ~self._equals(term, right, depth)
            case ast.In():
                return self._is_in(term, right, depth)
            case ast.NotIn():
                return ~self._is_in(term, right, depth)
            case ast.Is() | ast.IsNot():
                raise self._error(left, "use == or !=, or known(variable).")
        if term.kind != NUMBER:
            raise self._error(left, "only numbers can be compared with < and >.")
        return Q(_ORDERINGS[type(how)](term.sql, self._sql(right, NUMBER, depth)))

    def _label_comparison(self, left: ast.expr, how: ast.cmpop, right: ast.expr) -> Q | None:
        """Labels are no columns, so the comparison picks the accounts and logins that pass it."""
        match left, how, right:
            case ast.Name(name), ast.Eq() | ast.NotEq(), other if name in self._labels:
                return self._label_is_one_of(name, [other])
            case other, ast.Eq() | ast.NotEq(), ast.Name(name) if name in self._labels:
                return self._label_is_one_of(name, [other])
            case ast.Name(name), ast.In() | ast.NotIn(), other if name in self._labels:
                items = other.elts if isinstance(other, ast.Tuple | ast.List) else [other]
                return self._label_is_one_of(name, items)
            case other, ast.In() | ast.NotIn(), ast.Name(name) if name in self._labels:
                part = self._quoted_text(other, name)
                return self._labels[name].where(lambda value: part in value)
        return None

    def _label_is_one_of(self, name: str, items: list[ast.expr]) -> Q:
        wanted = {self._quoted_text(item, name) for item in items}
        return self._labels[name].where(lambda value: value in wanted)

    def _quoted_text(self, node: ast.expr, label_name: str) -> str:
        match node:
            case ast.Constant(""):
                raise self._error(node, f"blank text is unknown. Write not known({label_name}).")
            case ast.Constant(str(text)):
                return text
        raise self._error(node, "text in quotes is needed here.")

    def _equals(self, term: _Term, other: ast.expr, depth: int) -> Q:
        return Q(lookups.Exact(term.sql, self._sql(other, term.kind, depth)))

    def _is_in(self, term: _Term, whole: ast.expr, depth: int) -> Q:
        if isinstance(whole, ast.Tuple | ast.List) and whole.elts:
            return reduce(operator.or_, (self._equals(term, item, depth) for item in whole.elts))
        if term.kind != TEXT:
            raise self._error(whole, "give a list, such as (1, 2, 4).")
        # LIKE ignores case on SQLite and not on PostgreSQL. Finding a place is the same on both.
        place = StrIndex(self._sql(whole, TEXT, depth), term.sql)
        return Q(lookups.GreaterThan(place, 0))

    def _check_meaning(self, variable: ast.expr, compared_with: ast.expr) -> None:
        """Catch the slips that would quietly match every job, or none."""
        if not isinstance(variable, ast.Name) or variable.id not in VARIABLES:
            return
        name = variable.id
        choices = VARIABLES[name].choices
        match compared_with:
            case ast.Tuple(items) | ast.List(items):
                for item in items:
                    self._check_meaning(variable, item)
            case ast.Constant(str(word)) if word and choices and word not in choices:
                hint = did_you_mean(word.upper(), choices) or did_you_mean(word.lower(), choices)
                raise self._error(compared_with, f"there is no {name} {word[:40]!r}.{hint}")
            case ast.Constant(int(amount) | float(amount)) if amount >= LARGEST_SHARE:
                if VARIABLES[name].unit == SHARE:
                    raise self._error(compared_with, f"this is too large for {name}.{_SHARE_HINT}")

    def _sql(self, node: ast.expr, kind: str, depth: int) -> Any:
        """Translate a value that has to be of one kind."""
        term = self._term(node, depth + 1)
        if term.kind == kind:
            return term.sql
        if kind == TEXT:
            raise self._error(node, "text in quotes is needed here.")
        raise self._error(node, "a number is needed here.")

    def _term(self, node: ast.expr, depth: int) -> _Term:
        self._check_depth(node, depth)
        match node:
            case ast.Name():
                return self._name(node)
            case ast.Constant(""):
                raise self._error(
                    node, "blank text counts as unknown. Write, say, not known(queue)."
                )
            case ast.Constant(str(text)) if text.isprintable():
                return _Term(TEXT, Cast(Value(text), TextField()))
            case ast.Constant(int(amount) | float(amount)) if not isinstance(amount, bool):
                return self._number(node, amount)
            case ast.UnaryOp(ast.USub(), operand):
                return _Term(NUMBER, self._float(operand, depth) * Value(-1.0))
            case ast.BinOp() if type(node.op) in _ARITHMETIC:
                return self._arithmetic(node, depth)
        raise self._error(
            node,
            "this is not allowed. "
            "Use variables, numbers, 'text', + - * /, comparisons, and, or and not.",
        )

    def _name(self, node: ast.Name) -> _Term:
        if node.id in VARIABLES:
            variable = VARIABLES[node.id]
            return _Term(variable.kind, variable.sql)
        if node.id in CONSTANTS:
            return _Term(NUMBER, Value(CONSTANTS[node.id]))
        if node.id in self._labels:
            raise self._error(node, f"this is a label. Compare it with text: {node.id} == '...'.")
        if node.id in EXTRA_PLACEHOLDERS:
            raise self._error(node, f"{node.id} is not stored, so only a note's text can use it.")
        names = [*VARIABLES, *CONSTANTS, *self._labels]
        hint = did_you_mean(node.id, names) or " Text needs quotes."
        raise self._error(node, f"there is no variable {node.id}.{hint}")

    def _number(self, node: ast.expr, amount: float) -> _Term:
        if amount and not SMALLEST_NUMBER <= amount <= LARGEST_NUMBER:
            raise self._error(
                node, f"a number must be 0, or from {SMALLEST_NUMBER:g} to {LARGEST_NUMBER:g}."
            )
        return _Term(NUMBER, Value(amount))

    def _arithmetic(self, node: ast.BinOp, depth: int) -> _Term:
        if isinstance(node.op, ast.Mult | ast.Div):
            self._products += 1
        if self._products > MAX_PRODUCTS:
            raise self._error(
                node, f"a comparison can multiply or divide at most {MAX_PRODUCTS} times."
            )
        work_out = _ARITHMETIC[type(node.op)]
        left = self._float(node.left, depth)
        right = self._float(node.right, depth)
        return _Term(NUMBER, work_out(left, right))

    def _float(self, node: ast.expr, depth: int) -> Any:
        """Integers would overflow, and lose the remainder of a division."""
        number = self._sql(node, NUMBER, depth)
        # Arithmetic is already in floats, and SQLite's parser allows only so much nesting.
        if isinstance(node, ast.BinOp):
            return number
        return Cast(number, FloatField())

    def _check_depth(self, node: ast.expr, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self._error(node, "this is nested too deeply. Write it with fewer brackets.")

    def _error(self, node: ast.expr, problem: str) -> ConditionError:
        # Python counts a node's place in bytes, and people count characters.
        text_before = self._line.encode()[: node.col_offset].decode()
        return ConditionError(f"At character {len(text_before) + 1}: {problem}")
