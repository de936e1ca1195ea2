"""Excel and OpenDocument workbooks."""

import io
import re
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
from pytest_paperlab.prompts.tables.grid import split_header, table_under
from pytest_paperlab.prompts.tables.table import Table, check_size, folded, malformed, too_large
from pytest_paperlab.prompts.tables.values import text_of

_UNIT = "sheet row"
# The address of a cell that holds something; one that is only formatted closes itself.
_FILLED_CELL = re.compile(rb"""c (?:[^<>]*? )??r=["']([A-Z]{1,9})(\d{1,12})["'][^<>/]*>""")
_SMALL_AREA = 5_000_000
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
            check_size(size=sum(member.file_size for member in archive.infolist()))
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
            _refuse_stray_cells(archive, name)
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


def _refuse_stray_cells(archive: zipfile.ZipFile, sheet: str) -> None:
    """The reader sets aside the whole rectangle, and ends the process if memory runs out."""
    member = _member_of(archive, sheet)
    if member is None:
        return
    columns: set[bytes] = set()
    last_row, tail = 0, b""
    with archive.open(member) as file:
        while chunk := file.read(1 << 20):
            if found := _FILLED_CELL.findall(tail + chunk):
                letters, rows = zip(*found, strict=True)
                columns.update(letters)
                last_row = max(last_row, *map(int, set(rows)))
            tail = chunk[-200:]
    last_column = max(columns, key=lambda letters: (len(letters), letters), default=b"")
    width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(last_column)))
    # A real cell takes some twenty bytes, so past this the rectangle is nearly all empty.
    if last_row * width > max(_SMALL_AREA, member.file_size):
        problem = f"sheet {sheet!r} reaches {last_column.decode()}{last_row} but is nearly empty"
        raise too_large(problem, "delete the stray cells far from the data")


def _member_of(archive: zipfile.ZipFile, sheet: str) -> zipfile.ZipInfo | None:
    """The part of an xlsx file that holds a sheet; None for another format."""
    members = {each.filename.lower().replace("\\", "/"): each for each in archive.infolist()}
    if "xl/workbook.xml" not in members:
        return None
    book, links = (
        ElementTree.fromstring(archive.read(members[name]))
        for name in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
    )
    ids = {
        value
        for entry in book.iterfind(".//{*}sheet")
        for key, value in entry.items()
        if entry.get("name") == sheet and key.endswith("}id")
    }
    target = next((link.get("Target", "") for link in links if link.get("Id") in ids), "")
    return members.get("xl/" + target.lower().removeprefix("/").removeprefix("xl/"))
