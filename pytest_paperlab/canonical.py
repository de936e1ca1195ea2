"""Canonical JSON and the ``sha256:`` hashes built on it."""

import hashlib
import json
from pathlib import Path

_ENCODER = json.JSONEncoder(
    sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False
)


def canonical_json(value: object) -> str:
    """Sorted keys, no spaces, non-ASCII as it is; NaN and infinity raise ValueError."""
    return _ENCODER.encode(value)


def json_bytes(text: str) -> bytes:
    """JSON text as UTF-8. A lone surrogate, which models do emit, becomes its JSON escape."""
    return text.encode("utf-8", "backslashreplace")


_encoded: dict[int, tuple[object, bytes]] = {}


def constant_json(value: object) -> bytes:
    """Canonical JSON of a value that is met again and again and never changes: a tool list."""
    if (known := _encoded.get(id(value))) is None:
        if len(_encoded) >= 256:
            _encoded.clear()
        # Holding the value keeps its id from passing to another.
        known = _encoded[id(value)] = value, json_bytes(canonical_json(value))
    return known[1]


def digest(value: object) -> bytes:
    return hashlib.sha256(json_bytes(canonical_json(value))).digest()


def json_hash(value: object) -> str:
    return "sha256:" + digest(value).hex()


def bytes_hash(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def file_hash(path: Path) -> str:
    return "sha256:" + file_digest(path).hex()
