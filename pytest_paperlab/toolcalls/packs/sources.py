"""Where slots take their values from. No message here quotes a value: it may be reserved."""

import ast
import json
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from pytest_paperlab.canonical import canonical_json
from pytest_paperlab.errors import suggest
from pytest_paperlab.toolcalls.packs.filters import UNPARSABLE, parse_filter
from pytest_paperlab.toolcalls.packs.manifest import Manifest, Tool, fixture_ref

MAX_RANGE = 1_000_000

Fixtures = dict[str, list[dict[str, Any]]]


class Value(NamedTuple):
    value: Any
    #: The fixture row that it comes from.
    ref: str | None = None


class Source:
    """The values of one source and filter, in order, duplicates kept."""

    def __init__(self, kind: str, values: list[Value], collection: str | None = None) -> None:
        self.kind = kind
        self.values = values
        #: Only for a fixture source.
        self.collection = collection

    def possible(self, cited: Collection[str]) -> list[Any]:
        """The distinct values that a task citing these fixture rows may have drawn."""
        if self.collection is None:
            return self._distinct
        return distinct(value for ref in cited for value in self._by_ref.get(ref, ()))

    @cached_property
    def _distinct(self) -> list[Any]:
        return distinct(each.value for each in self.values)

    @cached_property
    def _by_ref(self) -> dict[str | None, list[Any]]:
        values: dict[str | None, list[Any]] = {}
        for value, ref in self.values:
            values.setdefault(ref, []).append(value)
        return values


def distinct(values: Iterable[Any]) -> list[Any]:
    return list({canonical_json(value): value for value in values}.values())


class Sources:
    """Resolves sources against one pack, each once. Its methods raise ValueError."""

    def __init__(self, manifest: Manifest, tools: Mapping[str, Tool], fixtures: Fixtures) -> None:
        self._manifest = manifest
        self._tools = tools
        self._fixtures = fixtures
        self._refs: dict[str, list[str]] = {}
        self._resolved: dict[tuple[str, str | None], Source] = {}

    def resolve(self, source: str, row_filter: str | None = None) -> Source:
        key = (source, row_filter)
        if key not in self._resolved:
            self._resolved[key] = self._resolve(source.strip(), row_filter)
        return self._resolved[key]

    def refs(self, collection: str) -> list[str]:
        """The fixture ref of each row of a collection."""
        if collection not in self._refs:
            if collection not in self._fixtures:
                remedy = suggest(collection, self._fixtures)
                raise ValueError(f"the fixtures have no collection {collection!r}; {remedy}")
            key, rows = self._primary_key(collection), self._fixtures[collection]
            if any(row.get(key) is None for row in rows):
                raise ValueError(f"a row of {collection} lacks its id field {key!r}; add it")
            self._refs[collection] = [fixture_ref(collection, row[key]) for row in rows]
        return self._refs[collection]

    def _primary_key(self, collection: str) -> str:
        if declared := self._manifest.primary_keys.get(collection):
            return declared
        fields = set[str]().union(*self._fixtures[collection])
        usual = [name for name in (f"{collection.removesuffix('s')}_id", "id") if name in fields]
        keys = usual[:1] or [name for name in fields if name.endswith("_id")]
        if len(keys) != 1:
            remedy = f"set primary_keys.{collection} in the manifest"
            raise ValueError(f"cannot tell the id field of {collection}; {remedy}")
        return keys[0]

    def _resolve(self, source: str, row_filter: str | None) -> Source:
        kind, _, rest = (source if ":" in source else f"fixture:{source}").partition(":")
        rest = rest.strip()
        if kind == "fixture":
            return self._fixture(rest, row_filter)
        readers = {"literal": _literal, "enum": self._enum, "range": _range, "absent": self._absent}
        if kind not in readers:
            raise ValueError("should start with fixture:, literal:, enum:, range: or absent:")
        if row_filter:
            raise ValueError("only a fixture source takes a filter; remove it")
        if not (values := readers[kind](rest)):
            raise ValueError("the source has no values")
        return Source(kind, [Value(value) for value in values])

    def _fixture(self, name: str, row_filter: str | None) -> Source:
        collection, _, field = name.partition(".")
        if not field:
            raise ValueError("should be written fixture:<collection>.<field>")
        refs, rows = self.refs(collection), self._fixtures[collection]
        passes = parse_filter(row_filter) if row_filter else None
        values = [
            Value(row[field], ref)
            for row, ref in zip(rows, refs, strict=True)
            if field in row and (passes is None or passes(row))
        ]
        if values:
            return Source("fixture", values, collection)
        fields = sorted(set[str]().union(*rows))
        if field in fields:
            raise ValueError(f"no row of {collection} passes the filter; loosen it, or add a row")
        raise ValueError(f"no row of {collection} has {field!r}; {suggest(field, fields)}")

    def _enum(self, name: str) -> list[Any]:
        tool, _, parameter = name.rpartition(".")
        if tool not in self._tools:
            raise ValueError(f"there is no tool {tool!r}; {suggest(tool, self._tools)}")
        match self._tools[tool].function.parameters:
            case {"properties": dict(properties)}:
                match properties.get(parameter):
                    case {"enum": list(choices)}:
                        return choices
        raise ValueError(f"{tool} has no parameter {parameter!r} with an enum")

    def _absent(self, collection: str) -> list[Any]:
        if collection not in self._manifest.absent_ids:
            raise ValueError(f"the manifest has no absent_ids.{collection}; add it")
        return self._manifest.absent_ids[collection]


def _literal(text: str) -> list[Any]:
    try:
        value = json.loads(canonical_json(ast.literal_eval(text)))
    except UNPARSABLE:
        if text.startswith(("[", "{")):
            raise ValueError("should be a Python literal of JSON values; quote its text") from None
        value = text
    return value if isinstance(value, list) else [value]


def _range(text: str) -> list[Any]:
    try:
        bounds = {"step": 1} | ast.literal_eval(text)
        low, high, step = numbers = [bounds.pop(name) for name in ("min", "max", "step")]
        if bounds or any(type(number) is not int for number in numbers):
            raise ValueError
        values = range(low, high + (1 if step > 0 else -1), step)
    except (*UNPARSABLE, KeyError):
        raise ValueError("should be like range:{'min': 1, 'max': 9, 'step': 2}") from None
    if values[MAX_RANGE:]:
        raise ValueError(f"has more than {MAX_RANGE:,} values; use a larger step")
    return list(values)
