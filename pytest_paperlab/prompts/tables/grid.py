"""Rows of cells under a header, as sheets and delimited files hold them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice

from pytest_paperlab.prompts.tables.table import (
    Table,
    check_size,
    cleaned,
    folded,
    numbered,
    unique_names,
)

#: How many rows from the top are searched for the header.
HEADER_SEARCH = 100

#: A row's line in the file, and its cells.
Row = tuple[int, list[str]]


def not_blank(rows: Iterable[Row]) -> Iterable[Row]:
    return (row for row in rows if any(map(str.strip, row[1])))


def filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def count_named(cells: Sequence[str], wanted: Collection[str]) -> int:
    """How many of the wanted columns a row would give, were it the header."""
    names = {name.casefold() for name in unique_names(cell[:1000] for cell in cells)}
    # Any row gives the names of blank headers, so they are no evidence.
    return sum(name in names and not name.startswith("column_") for name in map(folded, wanted))


def find_header(top: Sequence[Sequence[str]], wanted: Collection[str]) -> int:
    """The first row that names the most wanted columns; failing that, the first under any title."""
    named = [count_named(cells, wanted) for cells in top]
    best = max(named)
    usual = Counter(map(filled, top)).most_common(1)[0][0]
    candidates = [at for at, count in enumerate(named) if count == best]
    # A title fills fewer cells than a row does. pandas leaves its index's heading blank.
    wide = (at for at in candidates if 1 + filled(top[at][1:]) >= usual)
    return next(wide, candidates[0])


def split_header(
    rows: Iterable[Row], wanted: Collection[str], unit: str
) -> tuple[list[str], list[Row], list[str]]:
    """The header, the rows under it that are not blank, and any warnings."""
    rest = iter(not_blank(rows))
    top = list(islice(rest, HEADER_SEARCH))
    if not top:
        return [], [], []
    at = find_header([cells for _, cells in top], wanted)
    header_line, header = top[at]
    body = list(chain(top[at + 1 :], rest))
    warnings = []
    if passed := [line for line, cells in top[:at] if filled(cells) >= filled(header)]:
        warnings.append(
            f"the header is {unit} {header_line}; {numbered(unit, passed)} above it went unread"
        )
    names = list(map(folded, header))
    # Files that were joined end to end; such a row would be asked and scored.
    further = dict(_further_headers(header, body)) if filled(header) > 1 else {}
    if again := [line for line, written in further.items() if written == names]:
        warnings.append(f"left out the repeat of the header on {numbered(unit, again)}")
        body = [row for row in body if further.get(row[0]) != names]
    if moved := [line for line, written in further.items() if written != names]:
        warnings.append(
            f"{numbered(unit, moved)}: the header in another order; "
            "the cells below it may be under the wrong headings"
        )
    repeats = Counter(names)
    warnings += (
        f"several columns are headed {name!r}; the first has that name"
        for name in wanted
        if repeats[folded(name)] > 1 and sum(cell.strip() == name for cell in header) > 1
    )
    return header, body, warnings


def _further_headers(header: Sequence[str], body: Sequence[Row]) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold just the header's names, folded."""
    names = sorted(map(folded, header))
    # Folding every row would take as long as reading it.
    spellings = {form(name) for name in header for form in (str, str.lower, str.upper, str.title)}
    for line, cells in body:
        if cells[0] in spellings and spellings.issuperset(cells):
            written = list(map(folded, cells))
            if sorted(written) == names:
                yield line, written


def table_under(header: list[str], body: Sequence[Row], warnings: list[str], unit: str) -> Table:
    check_size(rows=len(body), columns=len(header))
    columns = (
        cleaned([cells[at] if at < len(cells) else "" for _, cells in body])
        for at in range(len(header))
    )
    return Table(
        columns={
            name: cells
            for name, written, cells in zip(unique_names(header), header, columns, strict=True)
            if written.strip() or any(cells)
        },
        lines=[line for line, _ in body],
        unit=unit,
        warnings=warnings,
    )
