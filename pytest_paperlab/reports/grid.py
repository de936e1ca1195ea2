"""Lays a table out in plain text."""

import unicodedata
from collections.abc import Iterator, Sequence

from pytest_paperlab.text import one_line

_GAP = 2


def grid_lines(table: Sequence[Sequence[str]], width: int) -> list[str]:
    """The table as given, or turned on its side if it then breaks into fewer blocks."""
    if not table:
        return []
    layouts = (list(_blocks(each, width)) for each in (table, list(zip(*table, strict=True))))
    return min(layouts, key=lambda lines: lines.count(""))


def _blocks(table: Sequence[Sequence[str]], width: int) -> Iterator[str]:
    """Columns that do not fit go into further blocks, each led by the first column again."""
    columns = [[one_line(cell, 60) for cell in column] for column in zip(*table, strict=True)]
    first, *others = (_padded(column) for column in columns)
    block = first
    for column in others:
        if block is not first and _width(block[0] + column[0]) - _GAP > width:
            yield from (line.rstrip() for line in (*block, ""))
            block = first
        block = [line + cell for line, cell in zip(block, column, strict=True)]
    yield from (line.rstrip() for line in block)


def _padded(column: Sequence[str]) -> list[str]:
    widest = max(map(_width, column))
    return [cell + " " * (widest - _width(cell) + _GAP) for cell in column]


def _width(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
