"""Excel and OpenDocument workbooks."""

import io
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import count, islice
from typing import Any
from xml.etree import ElementTree

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from pytest_paperlab.errors import PaperlabError, suggest
from pytest_paperlab.prompts.tables.extents import check_archive, check_sheet
from pytest_paperlab.prompts.tables.grid import split_header, table_under
from pytest_paperlab.prompts.tables.table import Table, check_size, folded, malformed
from pytest_paperlab.prompts.tables.values import text_of

_UNIT = "sheet row"
_DAMAGE = (
    *(CalamineError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError),
    *(EOFError, OSError, ValueError, LookupError, OverflowError, RuntimeError),
)


def read_workbook(data: bytes, sheet: str | int | None, wanted: Collection[str]) -> Table:
    """With no ``sheet``: the first visible one, unless just one other has the wanted columns."""
    with _reading():
        # The format comes from the content, since exporters put any of them under any name.
        archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
        if archive:
            check_archive(archive)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    first, *others = _visible(book) if sheet is None else [_named(book, sheet)]
    table = _read_sheet(book, archive, first, wanted)
    if _holds(table, wanted):
        return table
    tables = (_read_sheet(book, archive, name, wanted) for name in others)
    holding = list(islice((each for each in tables if _holds(each, wanted)), 2))
    if len(holding) != 1:
        return table
    (found,) = holding
    found.warnings.append(
        f"sheet {first!r} lacks the data, so {found.sheet!r} was read; name it in dataset.sheet"
    )
    return found


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except PasswordError:
        raise malformed("is protected by a password; save a copy without one") from None
    except BaseException as error:
        # On some damage the reader panics, with an exception that cannot be imported.
        if not isinstance(error, _DAMAGE) and type(error).__name__ != "PanicException":
            raise
        remedy = "open it in a spreadsheet program and save it as .xlsx"
        raise malformed(f"is not a readable workbook ({error}); {remedy}") from None


def _read_sheet(
    book: CalamineWorkbook, archive: zipfile.ZipFile | None, name: str, wanted: Collection[str]
) -> Table:
    with _reading():
        if archive:
            check_sheet(archive, name)
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        check_size(rows=sheet.height, columns=sheet.width)
        values: list[list[Any]] = sheet.to_python(preserve_errors=True)
    top, left = sheet.start or (0, 0)
    rows = (
        (number, [""] * left + [cell if type(cell) is str else _text(cell) for cell in row])
        for number, row in zip(count(top + 1), values)
    )
    table = table_under(*split_header(rows, wanted, _UNIT), _UNIT)
    table.sheet = name
    table.other_sheets = [other for other in book.sheet_names if other != name]
    return table


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    # Spreadsheets show 15 digits, which hides the error in a formula's 3.3000000000000003.
    if isinstance(value, float) and value % 1 and (shown := f"{value:.15g}") == f"{value:.12g}":
        value = float(shown)
    return value.value if isinstance(value, CellError) else text_of(value)


def _holds(table: Table, wanted: Collection[str]) -> bool:
    names = set(map(folded, table.columns))
    # With nothing to look for, a single column is more likely a page of notes.
    return len(table) > 0 and (names.issuperset(map(folded, wanted)) if wanted else len(names) > 1)


def _visible(book: CalamineWorkbook) -> list[str]:
    names = [
        each.name
        for each in book.sheets_metadata
        if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
    ]
    return names or [_named(book, 0)]


def _named(book: CalamineWorkbook, sheet: str | int) -> str:
    names = book.sheet_names
    if isinstance(sheet, int) and sheet < len(names):
        return names[sheet]
    # YAML reads the name 2024 as a number.
    for name in sorted(names, key=lambda name: name != sheet):
        if folded(name) == folded(str(sheet)):
            return name
    raise PaperlabError(f"has no sheet {sheet!r}; {suggest(str(sheet), names)}", "unknown_sheet")
