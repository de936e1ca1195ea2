"""The text of a typed value: a spreadsheet's number, a Parquet date, a JSON list."""

import datetime as dt
import json
import math
from collections.abc import Mapping
from typing import Any
from unicodedata import normalize

from pytest_paperlab.config.document import MAX_DEPTH
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.prompts.tables.table import too_large


class Numeral(str):
    """A JSON number as it was written: ``1.50`` is not ``1.5`` to a metric."""

    __slots__ = ()


class Listed(str):
    """A list of plain values: its JSON text, and the text of each of its ``items``."""

    items: tuple[str, ...]


def cell_of(value: Any) -> str | None:
    if type(value) is str:
        return normalize("NFC", value.strip()) or None
    value = _plain(value)
    if not isinstance(value, Mapping | list):
        return normalize("NFC", text_of(value).strip()) or None
    text = normalize("NFC", _json_text(value, 1))
    if isinstance(value, Mapping) or any(isinstance(_plain(v), Mapping | list) for v in value):
        return text
    cell = Listed(text)
    cell.items = tuple(filter(None, map(cell_of, value)))
    return cell


def text_of(value: Any) -> str:
    """A single value as text; a missing one is empty."""
    # By name, so that pandas need not be imported to recognise its missing values.
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    match value:
        case bool():
            return "true" if value else "false"
        case float():
            return "" if math.isnan(value) else float.__repr__(value).removesuffix(".0")
        case dt.datetime():
            return value.isoformat().removesuffix("T00:00:00")
        case dt.timedelta():
            minutes, seconds = divmod(abs(value), dt.timedelta(minutes=1))
            sign = "-" if value.days < 0 else ""
            return f"{sign}{minutes // 60:02}:{minutes % 60:02}:{str(seconds)[5:]}"
        case bytes():
            try:
                return value.decode()
            except UnicodeDecodeError:
                return f"<{len(value)} bytes>"
    return str(value)


def too_deep() -> PaperlabError:
    return too_large(f"has a value nested deeper than the limit of {MAX_DEPTH}", "flatten it")


def _plain(value: Any) -> Any:
    """NumPy's values, and other sequences, as the types that JSON has."""
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if not hasattr(value, "dtype") or not hasattr(value, "tolist"):
        return value
    if getattr(value, "ndim", 0):
        return list(value)
    # Through text, so that a 32-bit 0.1 does not become 0.10000000149.
    if value.dtype.kind == "f":
        return float(str(value))
    return value.astype("datetime64[us]").tolist() if value.dtype.kind == "M" else value.tolist()


def _json_text(value: Any, depth: int) -> str:
    if depth > MAX_DEPTH:
        raise too_deep()
    value = _plain(value)
    if isinstance(value, Mapping):
        pairs = (f"{_quoted(str(k))}: {_json_text(v, depth + 1)}" for k, v in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_json_text(item, depth + 1) for item in value) + "]"
    if value is None or isinstance(value, Numeral | int | float):
        return text_of(value) or "null"
    return _quoted(text_of(value))


_quoted = json.JSONEncoder(ensure_ascii=False).encode
