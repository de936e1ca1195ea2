"""How far a zipped workbook reaches, measured before it is read.

The reader sets aside a sheet's whole rectangle and ends the process if memory runs out, so one
stray cell in a far corner has to be found first. So does a long text that is stored once and
fills many cells, since each gets its own copy.
"""

import re
from collections.abc import Iterator
from xml.etree import ElementTree
from zipfile import ZipFile, ZipInfo

from pytest_paperlab.prompts.tables.table import MAX_BYTES, check_size, too_large

_SMALL_AREA = 5_000_000
# The address of a cell that holds something; one that is only formatted closes itself.
_XLSX_CELL = re.compile(rb"""c (?:[^<>]*? )??r=["']([A-Z]{1,9})(\d{1,12})["'][^<>/]*>""")
_SHARED_TEXT_END = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si/>")
_SHARED_TEXT_USE = re.compile(rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,12})""")
_SHORTEST_USE = len('<c t="s"><v>0</v></c>')
_ODS_TAG = re.compile(rb"<table:table(-row|-cell|)( [^<>]*|)>")
_ODS_REPEAT = re.compile(rb"""-repeated=["'](\d{1,12})""")


def check_archive(archive: ZipFile) -> None:
    """Before opening a workbook, which reads every sheet of an OpenDocument file."""
    check_size(size=sum(member.file_size for member in archive.infolist()))
    if "content.xml" in archive.namelist():
        member = archive.getinfo("content.xml")
        for rows, columns, size in _ods_extents(_chunks(archive, member)):
            _check_extent("a sheet", rows, columns, member)
            check_size(size=size)


def check_sheet(archive: ZipFile, sheet: str) -> None:
    """Before reading one sheet of an xlsx file."""
    if member := _xlsx_member(archive, sheet):
        _check_extent(f"sheet {sheet!r}", *_xlsx_extent(_chunks(archive, member)), member)
        _check_shared_texts(archive, member)


def _check_shared_texts(archive: ZipFile, sheet: ZipInfo) -> None:
    lengths = [0]
    if texts := _members(archive).get("xl/sharedstrings.xml"):
        for chunk in _chunks(archive, texts):
            continued, *others = map(len, _SHARED_TEXT_END.split(chunk))
            lengths[-1] += continued
            lengths += others
    if max(lengths) * sheet.file_size // _SHORTEST_USE > MAX_BYTES:
        size = 0
        for chunk in _chunks(archive, sheet):
            size += sum(lengths[int(index)] for index in _SHARED_TEXT_USE.findall(chunk))
            check_size(size=size)


def _check_extent(sheet: str, rows: int, columns: int, member: ZipInfo) -> None:
    # A real cell takes some twenty bytes, so past this the rectangle is nearly all empty.
    if rows * columns > max(_SMALL_AREA, member.file_size):
        problem = f"{sheet} reaches row {rows:,} and column {columns:,} but is nearly empty"
        raise too_large(problem, "delete the stray cells far from the data")


def _chunks(archive: ZipFile, member: ZipInfo) -> Iterator[bytes]:
    """Some XML in pieces, with no tag cut in two."""
    rest = b""
    with archive.open(member) as file:
        while more := file.read(1 << 20):
            data = rest + more
            last_tag = data.rfind(b"<", -(1 << 16))
            data, rest = (data, b"") if last_tag < 0 else (data[:last_tag], data[last_tag:])
            yield data
    yield rest


def _xlsx_extent(chunks: Iterator[bytes]) -> tuple[int, int]:
    last_row, columns = 0, {b""}
    for chunk in chunks:
        if found := _XLSX_CELL.findall(chunk):
            letters, rows = zip(*found, strict=True)
            columns.update(letters)
            last_row = max(last_row, *map(int, set(rows)))
    last = max(columns, key=lambda letters: (len(letters), letters))
    return last_row, sum((letter - 64) * 26**power for power, letter in enumerate(last[::-1]))


def _ods_extents(chunks: Iterator[bytes]) -> Iterator[tuple[int, int, int]]:
    """Each sheet's last row and column, and the size so far with repeated cells written out."""
    row = column = last_row = last_column = height = copies = size = 0
    for chunk in chunks:
        continued, *parts = _ODS_TAG.split(chunk)
        size += copies * len(continued)
        for kind, attributes, content in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            repeat = _ODS_REPEAT.search(attributes) if b"-repeated" in attributes else None
            count, copies = int(repeat[1]) if repeat else 1, 0
            if kind == b"-cell":
                column += count
                if b"value-type" in attributes:
                    last_row, last_column = row, max(last_column, column)
                    copies = count * height
                    size += copies * (len(attributes) + len(content))
            elif kind == b"-row":
                row, column, height = row + count, 0, count
            else:
                yield last_row, last_column, size
                row = last_row = last_column = 0
    yield last_row, last_column, size


def _members(archive: ZipFile) -> dict[str, ZipInfo]:
    return {each.filename.lower().replace("\\", "/"): each for each in archive.infolist()}


def _xlsx_member(archive: ZipFile, sheet: str) -> ZipInfo | None:
    """The part of an xlsx file that holds a sheet; None for another format."""
    members = _members(archive)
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
