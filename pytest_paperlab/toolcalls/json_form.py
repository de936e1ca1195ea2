"""Canonical JSON that is written thousands of times, with only a few parts changed."""

import os
import re

from pytest_paperlab.canonical import canonical_json, json_bytes

# Random, so that no text of a config can pass for a blank.
_MARK = os.urandom(8).hex()
_BLANK = re.compile(rf'"{_MARK}(\w+)"'.encode())


def encoded(value: object) -> bytes:
    return json_bytes(canonical_json(value))


def blanks(*names: str) -> dict[str, str]:
    """Fields to be filled in later."""
    return {name: _MARK + name for name in names}


def form(value: object) -> bytes:
    """A format for ``%``, which takes each blank's encoded value by name."""
    return _BLANK.sub(rb"%(\1)s", encoded(value).replace(b"%", b"%%"))
