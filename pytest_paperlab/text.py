"""Showing users' and models' text without letting it act on a terminal or a file format."""

import re

# Control characters but tab and newline, bidirectional overrides, and what XML cannot hold.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """The text with every unprintable character spelled out as an escape."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str, width: int = 200) -> str:
    """Printable text on one line of at most ``width`` characters."""
    line = printable(" ".join(text[: width * 8].split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def is_name(text: str) -> bool:
    """Whether the text can stand as it is in a test's ID, a table and an XML attribute."""
    return bool(text.strip()) and printable(text) == text and not set("\t\n") & set(text)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
