"""Which reader a file or a Python object needs."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from pytest_paperlab.errors import PaperlabError, suggest
from pytest_paperlab.prompts.tables.delimited import read_delimited
from pytest_paperlab.prompts.tables.frames import read_frame, read_parquet
from pytest_paperlab.prompts.tables.records import read_json, read_records
from pytest_paperlab.prompts.tables.table import (
    MAX_CELL_LENGTH,
    Table,
    cell_too_large,
    check_size,
    malformed,
)
from pytest_paperlab.text import one_line

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "Path | pd.DataFrame | Sequence[Mapping[str, Any]]"

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_JSON = (".jsonl", ".ndjson", ".json")
_SUFFIXES = (".csv", ".tsv", ".txt", *_WORKBOOKS, *_JSON, ".parquet")
# These spell other scripts in ASCII, so a valid UTF-8 file could be taken for one of them.
_SEVEN_BIT = ("utf-7", "hz", "iso2022_jp_2", "iso2022_jp_2004", "iso2022_jp_ext", "iso2022_kr")


def source_name(source: Source) -> str:
    return source.name if isinstance(source, Path) else type(source).__name__


def read_table(
    source: Source,
    wanted: Collection[str] = (),
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> Table:
    """Read all columns; the ``wanted`` ones show where the header is. Raises PaperlabError."""
    try:
        if isinstance(source, Path):
            table = _read_file(source, wanted, sheet, encoding)
        elif isinstance(source, Sequence) and not isinstance(source, str | bytes):
            table = read_records(source)
        elif hasattr(source, "iloc") and hasattr(source, "columns"):
            table = read_frame(source)
        else:
            raise malformed("is not data; pass a path, a pandas DataFrame or a list of dicts")
        for cells in table.columns.values():
            longest = max(filter(None, cells), key=len, default="")
            if len(longest) > MAX_CELL_LENGTH:
                raise cell_too_large(table.locate([cells.index(longest)]))
    except PaperlabError as error:
        raise data_error(source, str(error).splitlines(), error.code) from None
    return _without_blank_rows(table)


def data_error(source: Source, problems: Sequence[str], code: str | None) -> PaperlabError:
    place = source if isinstance(source, Path) else source_name(source)
    return PaperlabError("\n".join(f"{place}: {one_line(each, 600)}" for each in problems), code)


def _read_file(
    path: Path, wanted: Collection[str], sheet: str | int | None, encoding: str | None
) -> Table:
    suffix = path.suffix.lower()
    if suffix not in _SUFFIXES:
        problem = f"is not a kind of file that can be read; use one of {', '.join(_SUFFIXES)}"
        raise PaperlabError(problem, "unknown_dataset_format")
    data = _bytes_of(path)
    if suffix in _WORKBOOKS:
        from pytest_paperlab.prompts.tables.sheets import read_workbook

        table = read_workbook(data, sheet, wanted)
    elif suffix == ".parquet":
        table = read_parquet(data)
    else:
        text, warnings = _decode(data, encoding)
        if suffix in _JSON:
            table = read_json(text, wanted)
        else:
            table = read_delimited(text, wanted, tabs=suffix == ".tsv")
        table.warnings += warnings
    table.sha256 = hashlib.sha256(data).hexdigest()
    return table


def _bytes_of(path: Path) -> bytes:
    try:
        check_size(size=path.stat().st_size)
        data = path.read_bytes()
    except FileNotFoundError:
        nearby = [each.name for each in path.parent.glob("*") if each.suffix.lower() in _SUFFIXES]
        remedy = suggest(path.name, sorted(nearby)) if nearby else "check the path"
        raise PaperlabError(f"does not exist; {remedy}", "unreadable_dataset") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise PaperlabError(f"cannot be read: {reason}", "unreadable_dataset") from None
    if data.startswith(b"version https://git-lfs."):
        raise malformed("is a Git LFS pointer, not the data; run `git lfs pull`")
    return data


def _decode(data: bytes, encoding: str | None) -> tuple[str, list[str]]:
    """The text, with every line ended by a newline, and a warning if its encoding is a guess."""
    warnings = []
    if encoding is None:
        import chardet

        guess = chardet.detect(
            data, max_bytes=len(data) + 1, compat_names=False, exclude_encodings=_SEVEN_BIT
        )
        encoding = guess["encoding"] or "utf-8"
        if not encoding.startswith(("utf", "ascii")):
            warnings.append(
                f"is not UTF-8, and was read as {encoding}, which is a guess; "
                "set dataset.encoding to confirm or correct it"
            )
    try:
        text = data.decode(encoding)
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        remedy = "save the file as UTF-8, or set dataset.encoding"
        raise malformed(f"line {line}: not {encoding} text; {remedy}") from None
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    # Files that were joined end to end have a byte-order mark at each joint.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n"), warnings


def _without_blank_rows(table: Table) -> Table:
    if any(map(all, table.columns.values())):
        return table
    kept = [at for at, row in enumerate(zip(*table.columns.values(), strict=True)) if any(row)]
    return replace(
        table,
        columns={name: [cells[at] for at in kept] for name, cells in table.columns.items()},
        lines=[table.lines[at] for at in kept] if table.lines else (),
    )
