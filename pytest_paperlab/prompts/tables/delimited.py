"""CSV and its relatives."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.prompts.tables.grid import (
    HEADER_SEARCH,
    Row,
    count_named,
    filled,
    find_header,
    not_blank,
    split_header,
    table_under,
)
from pytest_paperlab.prompts.tables.table import (
    MAX_CELL_LENGTH,
    MAX_ROWS,
    Table,
    cell_too_large,
    check_size,
    folded,
    malformed,
    numbered,
)

_EXCEL_HINT = re.compile(r'"?sep=([^\n"])"?[^\w\n]*\n', re.IGNORECASE)
_LINE = re.compile(r".*\n|.+")
# Text never holds this noncharacter, so with it as the delimiter a line is one cell.
_NO_DELIMITER = "\uffff"


def read_delimited(text: str, wanted: Collection[str], tabs: bool) -> Table:
    """``tabs``: the file's name promises tabs."""
    # The limit belongs to the whole process, and other code may need it higher still.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    if hint := _EXCEL_HINT.match(text):
        text, delimiter = text[hint.end() - 1 :], hint[1]
    else:
        delimiter = _find_delimiter(text, wanted, "\t,;|" if tabs else ",;\t|")
    try:
        table = _read(text, wanted, delimiter, quoted=True)
    except PaperlabError as error:
        is_quoting = delimiter == "\t" and error.code == "malformed_dataset"
        if is_quoting and (unquoted := _read_unquoted(text, wanted)):
            return unquoted
        raise
    if delimiter == "\t" and '"' in text and _swallows_rows(table):
        return _read_unquoted(text, wanted) or table
    return table


def _read_unquoted(text: str, wanted: Collection[str]) -> Table | None:
    """Tab-separated files often have no quoting at all: a quote is then part of the text."""
    try:
        table = _read(text, wanted, "\t", quoted=False)
    except PaperlabError:
        return None
    table.warnings.append("its quotes do not pair up, so all were kept as text")
    return table


def _swallows_rows(table: Table) -> bool:
    """Whether a cell runs from a stray quote to another, over whole rows' worth of tabs."""
    tabs = len(table.columns) - 1
    cells = (cell for column in table.columns.values() for cell in column if cell and "\t" in cell)
    # A tab that starts a line is an indent.
    return any(cell.count("\t") == cell.count("\n") * tabs and "\n\t" not in cell for cell in cells)


def _read(text: str, wanted: Collection[str], delimiter: str, quoted: bool) -> Table:
    if text.count("\n") > MAX_ROWS:
        counted = islice(not_blank(_rows(text, delimiter, quoted)), MAX_ROWS + 2)
        check_size(rows=sum(1 for _ in counted) - 1)
    header, body, warnings = split_header(_rows(text, delimiter, quoted), wanted, "line")
    warnings += _check_widths(header, body, wanted, delimiter)
    return table_under(header, body, warnings, "line")


def _rows(text: str, delimiter: str, quoted: bool = True, strict: bool = True) -> Iterator[Row]:
    reader = csv.reader(
        map(re.Match.group, _LINE.finditer(text)),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=delimiter != " ",
        strict=strict,
    )
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise cell_too_large(f"line {line}") from None
        raise malformed(
            f"line {line}: a quoted cell is not closed where it should be; "
            'end it with a quote, and write a quote inside it as ""'
        ) from None


def _find_delimiter(text: str, wanted: Collection[str], candidates: str) -> str:
    """The one that gives the best header. Cells may be full of any of the others."""

    def merit(delimiter: str) -> tuple[int, bool, int, int]:
        rows = not_blank(_rows(text[: 1 << 18], delimiter, strict=False))
        top = [cells for _, cells in islice(rows, HEADER_SEARCH)] or [[]]
        at = find_header(top, wanted)
        header = top[at]
        fitting = sum(len(cells) == len(header) for cells in top[at:])
        return count_named(header, wanted), len(header) > 1, fitting, filled(header)

    merits = {delimiter: merit(delimiter) for delimiter in candidates}
    best = max(merits, key=merits.__getitem__)
    return best if merits[best][1] else _NO_DELIMITER


def _check_widths(
    header: Sequence[str], body: Sequence[Row], wanted: Collection[str], delimiter: str
) -> list[str]:
    """Refuse rows whose cells may be under the wrong headings; return warnings about the rest."""
    width = len(header)
    uneven = [(line, cells) for line, cells in body if len(cells) != width]
    if not uneven:
        return []
    # Blank cells past the end are harmless, unless they may be the last column's, pushed out.
    may_end_blank = any(len(cells) == width and not cells[-1].strip() for _, cells in body)
    long = [
        line
        for line, cells in uneven
        if len(cells) > width and (may_end_blank or filled(cells[width:]))
    ]
    names = set(map(folded, wanted))
    needed = max((at for at, name in enumerate(header, 1) if folded(name) in names), default=0)
    short = [line for line, cells in uneven if len(cells) < needed]
    problems = []
    if long:
        problems.append(
            f"{numbered('line', long)}: more cells than the header's {width}; "
            f"put quotes around text that holds {delimiter!r}"
        )
    if short:
        problems.append(
            f"{numbered('line', short)}: fewer cells than the header's {width}; put quotes "
            f"around text that holds a line break, and keep the {delimiter!r} of an empty cell"
        )
    if problems:
        raise malformed(*problems)
    named = max(at for at, name in enumerate(header, 1) if name.strip())
    if unfinished := [line for line, cells in uneven if len(cells) < named]:
        return [f"{numbered('line', unfinished)}: fewer cells than the header's {width}"]
    return []
