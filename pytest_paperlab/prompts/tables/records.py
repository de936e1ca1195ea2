"""Rows that name their own columns: JSON, JSON Lines and lists of dicts."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from pytest_paperlab.prompts.tables.grid import count_named
from pytest_paperlab.prompts.tables.table import (
    MAX_ROWS,
    Table,
    check_size,
    malformed,
    numbered,
    unique_names,
)
from pytest_paperlab.prompts.tables.values import Numeral, cell_of, too_deep

# Files that were joined end to end have a byte-order mark at each joint.
_NEXT_VALUE = re.compile(r"[^\s\ufeff]")
_ROW_BEFORE_ANOTHER = re.compile(r"\{.*(?<!\[)\n\{")
_LIST_OF_OBJECTS = re.compile(r"\[\s*\{")
_MOST_ERRORS = 10


def table_of_columns(names: Iterable[object], columns: Iterable[Iterable[Any]]) -> Table:
    cells = (list(map(cell_of, column)) for column in columns)
    return Table(columns=dict(zip(unique_names(map(str, names)), cells, strict=True)))


def read_records(records: Sequence[Any], lines: Sequence[int] = ()) -> Table:
    check_size(rows=len(records))
    if strays := [at for at, record in enumerate(records) if not isinstance(record, Mapping)]:
        numbers = [lines[at] if lines else at + 1 for at in strays]
        place = numbered("line" if lines else "row", numbers)
        raise malformed(f'{place}: not an object; write each row as {{"column": "value"}}')
    names = list(dict.fromkeys(name for record in records for name in record))
    check_size(rows=len(records), columns=len(names))
    table = table_of_columns(names, ([record.get(name) for record in records] for name in names))
    table.lines = lines
    return table


def read_json(text: str, wanted: Collection[str]) -> Table:
    """One document or one object a line. Exporters put either in files of either name."""
    if text.count("{") > MAX_ROWS:
        check_size(rows=text.count("\n{") + text.startswith("{"))
        check_size(rows=_listed_objects(text))
    found = list(_values(text))
    if len(found) == 1:
        document = found[0][1]
        if isinstance(document, list):
            return read_records(document)
        if isinstance(document, dict) and (table := _unwrap(document, wanted)) is not None:
            return table
    return read_records([value for _, value in found], [line for line, _ in found])


def _listed_objects(text: str) -> int:
    """The length of the first list of objects, found without keeping any of them."""
    if opening := _LIST_OF_OBJECTS.search(text):
        counter = json.JSONDecoder(object_pairs_hook=len, strict=False)
        with suppress(ValueError, RecursionError):
            return len(counter.raw_decode(text, opening.start())[0])
    return 0


def _unwrap(document: dict[str, Any], wanted: Collection[str]) -> Table | None:
    """The table inside an object, unless the object is itself the only row."""
    parts = list(document.values())
    columns = {key: part for key, part in document.items() if isinstance(part, list)}
    named = count_named(list(document), wanted)
    # Beside other values, a single list may as well be one cell of the only row.
    least = 1 if len(columns) == len(document) else 2
    if named >= least and named == count_named(list(columns), wanted):
        lengths = {key: len(part) for key, part in columns.items() if count_named([key], wanted)}
        if len(set(lengths.values())) > 1:
            counts = ", ".join(f"{key!r} has {length:,}" for key, length in lengths.items())
            raise malformed(f"its columns differ in length ({counts}); write null for a blank")
        columns = {key: part for key, part in columns.items() if len(part) in lengths.values()}
        return table_of_columns(columns, columns.values())
    if parts and all(isinstance(part, dict) for part in parts):
        # pandas writes {column: {row: value}}; people write {row: {column: value}}.
        if count_named(list(parts[0]), wanted):
            return read_records(parts)
        rows = list(dict.fromkeys(row for part in parts for row in part))
        check_size(rows=len(rows), columns=len(parts))
        return table_of_columns(document, (map(part.get, rows) for part in parts))
    if wanted and named == len(wanted):
        return None
    lists = {
        key: part
        for key, part in document.items()
        if isinstance(part, list) and part and isinstance(part[0], dict)
    }
    if len(lists) > 1:
        keys = ", ".join(map(repr, list(lists)[:_MOST_ERRORS]))
        raise malformed(f"holds several lists of rows ({keys}); save the one to use by itself")
    return read_records(*lists.values()) if lists else None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        raise ValueError("an object has the same key twice")
    return value


_DECODER = json.JSONDecoder(
    parse_int=Numeral, parse_float=Numeral, object_pairs_hook=_object, strict=False
)


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value, with the line that it starts on."""
    problems: list[str] = []
    line, start, end = 1, 0, 0
    one_a_line = False
    while len(problems) < _MOST_ERRORS and (found := _NEXT_VALUE.search(text, end)):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except RecursionError:
            raise too_deep() from None
        except ValueError as error:
            one_a_line = one_a_line or bool(_ROW_BEFORE_ANOTHER.match(text, start))
            # A cut line is noticed only on the next one.
            at = line if one_a_line else getattr(error, "lineno", line)
            problems.append(f"line {at}: not valid JSON: {getattr(error, 'msg', error)}")
            end = text.find("\n", start)
            if end < 0 or not one_a_line:
                break
        else:
            one_a_line = text.find("\n", start, end) < 0
            yield line, value
    if problems:
        raise malformed(*problems)
