"""How arguments are checked and compared.

The scoring contract has its own subset of JSON Schema, on which a stock validator gives other
answers: ``2.0`` is no integer, and unknown keywords are ignored.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pytest_paperlab.config.violations import Location, dotted
from pytest_paperlab.text import one_line

Schema = Mapping[str, Any]

_KINDS: dict[type, str] = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "float",
    str: "string",
    list: "array",
    dict: "object",
}
_BOUNDS = {
    "string": ("minLength", "maxLength"),
    "array": ("minItems", "maxItems"),
    "integer": ("minimum", "maximum"),
    "float": ("minimum", "maximum"),
}
_ABSENT: Any = object()


@dataclass(frozen=True, slots=True)
class Difference:
    """The first place at which two values differ."""

    at: Location
    expected: Any
    actual: Any

    def __str__(self) -> str:
        return f"{_path(self.at)}: expected {_typed(self.expected)}, got {_typed(self.actual)}"


def same_json(a: Any, b: Any) -> bool:
    """Typed equality: no two of ``1``, ``1.0``, ``"1"`` and ``true`` are the same."""
    return bool(a == b) and first_difference(a, b) is None


def first_difference(expected: Any, actual: Any, at: Location = ()) -> Difference | None:
    if type(expected) is not type(actual):
        return Difference(at, expected, actual)
    pairs: Iterator[tuple[str | int, Any, Any]]
    if isinstance(expected, dict):
        keys = expected | actual
        pairs = ((key, expected.get(key, _ABSENT), actual.get(key, _ABSENT)) for key in keys)
    elif isinstance(expected, list) and len(expected) == len(actual):
        pairs = zip(range(len(expected)), expected, actual, strict=True)
    else:
        return None if expected == actual else Difference(at, expected, actual)
    for key, wanted, found in pairs:
        if difference := first_difference(wanted, found, (*at, key)):
            return difference
    return None


def schema_problem(value: Any, schema: Schema) -> str | None:
    """The first way in which a value breaks a tool's ``parameters``, by path; None if it fits."""
    return next(_problems(value, schema, schema, ()), None)


def with_defaults(value: Any, schema: Schema) -> Any:
    """A copy in which every object that is present has the declared defaults that it lacks."""
    return _filled(value, schema, schema, ())


def _problems(value: Any, schema: Any, root: Schema, at: Location) -> Iterator[str]:
    for node in _applying(schema, root):
        if isinstance(node, str):
            yield f"{_path(at)}: the schema's $ref {node!r} leads nowhere, or to itself"
            continue
        if rule := _broken_rule(value, node):
            yield f"{_path(at)}: {_typed(value)} {rule}"
        if isinstance(value, list):
            for index, item in enumerate(value):
                yield from _problems(item, node.get("items"), root, (*at, index))
        elif isinstance(value, dict):
            properties = _keyword(node, "properties", dict) or {}
            for name in _keyword(node, "required", list) or ():
                if isinstance(name, str) and name not in value:
                    yield f"{_path((*at, name))}: is required but missing"
            for name, item in value.items():
                if name in properties:
                    yield from _problems(item, properties[name], root, (*at, name))
                elif node.get("additionalProperties") is False:
                    yield f"{_path((*at, name))}: is not a declared property"


def _broken_rule(value: Any, node: Schema) -> str | None:
    kind = _KINDS.get(type(value), "")
    if declared := _keyword(node, "type", (str, list)):
        names = [declared] if isinstance(declared, str) else declared
        fits = (kind in names and kind != "float") or (
            "number" in names and kind in ("integer", "float")
        )
        if not fits:
            return f"is not of type {' or '.join(map(str, names))}"
    choices = _keyword(node, "enum", list)
    if choices is not None and not any(_loosely_equal(value, choice) for choice in choices):
        return f"is not one of {_shown(choices)}"
    if "const" in node and not _loosely_equal(value, node["const"]):
        return f"is not {_shown(node['const'])}"
    if kind in _BOUNDS:
        least, most = _BOUNDS[kind]
        size = len(value) if isinstance(value, str | list) else value
        if (limit := _keyword(node, least, (int, float))) is not None and size < limit:
            return f"is below {least} {limit}"
        if (limit := _keyword(node, most, (int, float))) is not None and size > limit:
            return f"is above {most} {limit}"
    if kind == "string" and (pattern := _keyword(node, "pattern", str)):
        try:
            return None if re.search(pattern, value) else f"does not match {_shown(pattern)}"
        except (re.error, OverflowError) as error:
            return f"cannot match {_shown(pattern)}, which is no Python regex: {error}"
    return None


def _filled(value: Any, schema: Any, root: Schema, inside: tuple[int, ...]) -> Any:
    """``inside``: the properties whose defaults are being filled; a recursive one stops there."""
    if not isinstance(value, dict | list):
        return value
    for node in _applying(schema, root):
        if isinstance(node, str):
            continue
        if isinstance(value, list):
            value = [_filled(item, node.get("items"), root, inside) for item in value]
            continue
        value = dict(value)
        for name, declared in (_keyword(node, "properties", dict) or {}).items():
            if name in value:
                value[name] = _filled(value[name], declared, root, inside)
            elif id(declared) not in inside:
                for each in _applying(declared, root):
                    if not isinstance(each, str) and "default" in each:
                        within = (*inside, id(declared))
                        value[name] = _filled(each["default"], declared, root, within)
                        break
    return value


def _applying(schema: Any, root: Schema, entered: tuple[str, ...] = ()) -> Iterator[Schema | str]:
    """A node, then what its ``$ref`` and ``allOf`` bring in. A broken reference comes as text."""
    if not isinstance(schema, dict):
        return
    yield schema
    if "$ref" in schema:
        reference = str(schema["$ref"])
        target = None if reference in entered else _resolve(reference, root)
        if isinstance(target, dict):
            yield from _applying(target, root, (*entered, reference))
        else:
            yield reference
    for branch in _keyword(schema, "allOf", list) or ():
        yield from _applying(branch, root, entered)


def _resolve(reference: str, root: Schema) -> Any:
    start, *steps = reference.split("/")
    node: Any = root if start == "#" else None
    for step in steps:
        if isinstance(node, list):
            node = {str(index): item for index, item in enumerate(node)}
        key = step.replace("~1", "/").replace("~0", "~")
        node = node.get(key) if isinstance(node, dict) else None
    return node


def _keyword(node: Schema, name: str, kind: type | tuple[type, ...]) -> Any:
    """A keyword whose value has the wrong shape is ignored, like an unknown one."""
    value = node.get(name)
    return value if isinstance(value, kind) else None


def _loosely_equal(a: Any, b: Any) -> bool:
    return isinstance(a, bool) == isinstance(b, bool) and bool(a == b)


def _path(at: Location) -> str:
    return one_line(dotted(at), 80) or "arguments"


def _typed(value: Any) -> str:
    if value is _ABSENT:
        return "nothing"
    return "null" if value is None else f"{_shown(value)} ({_KINDS.get(type(value), 'not JSON')})"


def _shown(value: Any) -> str:
    # Spaces inside a string may be the whole difference, so they are not folded.
    text = json.dumps(value, ensure_ascii=False, default=repr)
    return text if len(text) <= 120 else text[:119] + "…"
