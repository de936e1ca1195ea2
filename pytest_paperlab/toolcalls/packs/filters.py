"""Slot filters: ``field OP literal`` clauses joined by ``and``. They are parsed, never run."""

import ast
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

Compare = Callable[[Any, Any], Any]

_OPERATORS: dict[type[ast.cmpop], Compare] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda value, choices: value in choices,
    ast.NotIn: lambda value, choices: value not in choices,
}
#: What Python's parser and ``literal_eval`` raise for bad text.
UNPARSABLE = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError)


def parse_filter(text: str) -> Callable[[Mapping[str, Any]], bool]:
    """The test of a row. Raises ValueError, which does not quote the filter."""
    try:
        clauses = list(_clauses(ast.parse(text.strip(), mode="eval").body))
    except UNPARSABLE:
        raise ValueError(
            "the filter should be 'field OP literal' clauses joined by 'and', with Python "
            "literals ('text', 3, True, None) and OP one of == != < <= > >= in, not in"
        ) from None

    def passes(row: Mapping[str, Any]) -> bool:
        try:
            return all(name in row and test(row[name], value) for name, test, value in clauses)
        except TypeError:
            # A null is neither below nor above a number.
            return False

    return passes


def _clauses(node: ast.expr) -> Iterator[tuple[str, Compare, Any]]:
    match node:
        case ast.BoolOp(ast.And(), parts):
            for part in parts:
                yield from _clauses(part)
        case ast.Compare(ast.Name(name), [test], [literal]) if type(test) in _OPERATORS:
            yield name, _OPERATORS[type(test)], ast.literal_eval(literal)
        case _:
            raise ValueError
