"""Tool definitions, and what endpoints will refuse in them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pytest_paperlab.canonical import canonical_json
from pytest_paperlab.config.violations import Invalid, Violation
from pytest_paperlab.toolcalls.benchmark.rows import tool_names
from pytest_paperlab.toolcalls.benchmark.task import Json
from pytest_paperlab.toolcalls.conversations.shapes import misnamed

_UNSAFE_IN_NAME = re.compile(r"[^a-zA-Z0-9_-]")
_LONGEST_NAME = 64
_JSON_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
# None: no constraint at all.
_MEANT_TYPES = {
    **{name: name for name in _JSON_TYPES},
    **dict.fromkeys(("dict", "hashmap", "map"), "object"),
    **dict.fromkeys(("list", "tuple", "set", "arraylist"), "array"),
    **dict.fromkeys(("str", "char"), "string"),
    **dict.fromkeys(("int", "long"), "integer"),
    **dict.fromkeys(("float", "double"), "number"),
    **dict.fromkeys(("any", ""), None),
    "bool": "boolean",
}
_NAMED_SCHEMAS = ("properties", "$defs", "definitions")
_INNER_SCHEMAS = ("items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf")


@dataclass(frozen=True)
class Toolset:
    tools: list[Json]
    #: The function of each tool, under the name that the conversation calls it by.
    functions: dict[str, Json]
    #: The names that OpenAI's and Anthropic's endpoints refuse.
    unsafe_names: list[str]


def toolset(given: list[Any], fix: bool) -> Toolset:
    """``fix`` rewrites the names and types that endpoints refuse. Raises Invalid."""
    try:
        tools = json.loads(canonical_json([_in_current_shape(tool) for tool in given]))
        tool_names(tools)
        functions = {tool["function"]["name"]: tool["function"] for tool in tools}
        for name, function in functions.items():
            _check_parameters(function, fix)
            function["name"] = _safe(name) if fix else name
        names = tool_names(tools)
    except (ValueError, TypeError) as error:
        raise Invalid(Violation(str(error), at=("tools",))) from None
    return Toolset(tools, functions, sorted(name for name in names if name != _safe(name)))


def _in_current_shape(tool: Any) -> Any:
    function = tool.get("function", tool) if isinstance(tool, dict) else None
    if not isinstance(function, dict) or tool.get("type", "function") != "function":
        return tool
    parameters = function.get("parameters") or function.get("input_schema")
    if not parameters and (problem := misnamed(function, "parameters")):
        raise ValueError(f"{function.get('name')!r} {problem}")
    current = {
        "name": function.get("name"),
        "description": function.get("description") or "",
        "parameters": parameters or {"type": "object", "properties": {}},
    }
    if function.get("strict") is not None:
        current["strict"] = function["strict"]
    return {"type": "function", "function": current}


def _safe(name: str) -> str:
    return _UNSAFE_IN_NAME.sub("_", name)[:_LONGEST_NAME]


def _check_parameters(function: Json, fix: bool) -> None:
    if not isinstance(function["parameters"], dict):
        raise ValueError(f"the parameters of {function['name']!r} are not a JSON Schema object")
    foreign: set[str] = set()
    for schema in _schemas(function["parameters"]):
        declared = schema.get("type", [])
        names = [str(name) for name in (declared if isinstance(declared, list) else [declared])]
        unknown = {name for name in names if name not in _JSON_TYPES}
        if fix and unknown and all(name.lower() in _MEANT_TYPES for name in unknown):
            meant = [_MEANT_TYPES[name.lower()] for name in names]
            schema["type"] = meant if isinstance(declared, list) else meant[0]
            if None in meant:
                del schema["type"]
        else:
            foreign |= unknown
    if foreign:
        fixable = all(name.lower() in _MEANT_TYPES for name in foreign)
        remedy = "--fix-tools rewrites them" if fixable else f"use {', '.join(_JSON_TYPES)}"
        raise ValueError(
            f"{function['name']!r} uses types that JSON Schema lacks and endpoints refuse "
            f"({', '.join(sorted(foreign))}); {remedy}"
        )


def _schemas(node: Any) -> Iterator[Json]:
    if isinstance(node, list):
        for item in node:
            yield from _schemas(item)
    elif isinstance(node, dict):
        yield node
        for keyword, value in node.items():
            if keyword in _NAMED_SCHEMAS and isinstance(value, dict):
                yield from _schemas(list(value.values()))
            elif keyword in _INNER_SCHEMAS:
                yield from _schemas(value)
