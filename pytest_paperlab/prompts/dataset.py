"""A table with its columns in their roles, checked before anything is paid for."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from pytest_paperlab.errors import suggest
from pytest_paperlab.prompts.dataset_config import ColumnMapping, DatasetConfig
from pytest_paperlab.prompts.tables.sources import Source, data_error, read_table, source_name
from pytest_paperlab.prompts.tables.table import Table, folded, tidy
from pytest_paperlab.prompts.tables.values import Listed
from pytest_paperlab.text import one_line

#: A stable code, and a message.
_Problem = tuple[str, str]

_MOST_PROBLEMS = 20
# What the bytes 0x80 to 0xBF, which continue a UTF-8 character, look like in Windows-1252.
_CONTINUATION = "[\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"
_SUSPECT_TEXT = {
    "garbled text, such as Ã© or \ufffd; export the data again as UTF-8": re.compile(
        f"\ufffd|[ÂÃÐÑ]{_CONTINUATION}|â€|ðŸ|[ä-é](?![\xa0»”’…]){_CONTINUATION}{{2}}"
    ),
    "invisible characters (a zero-width or no-break space)": re.compile("[\u200b\ufeff\xa0]"),
}
_SPREADSHEET_ERRORS = frozenset(
    {"#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!"}
)


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """Every list has one entry a row."""

    ids: list[str]
    #: All columns; a mapped one is under the name that the config uses. None is a blank cell.
    columns: dict[str, list[str | None]]
    #: The right answers; none where the cell is blank or no column is mapped.
    answers: list[tuple[str, ...]]
    warnings: list[str]
    #: The file's name, or the type of the Python object.
    source: str
    sheet: str | None
    sha256: str | None

    def __len__(self) -> int:
        return len(self.ids)


def load_dataset(
    source: Source,
    config: DatasetConfig | None,
    mapping: ColumnMapping,
    also: Collection[str] = (),
    *,
    json_answers: bool = False,
) -> Dataset:
    """Read and check the data. Raises one PaperlabError for all that is wrong with it.

    ``also`` names further columns to look for, whose absence is left to the caller.
    With ``json_answers`` a list in the answer column is one answer, not a choice of several.
    """
    table = read_table(
        source,
        mapping.columns,
        config.sheet if config else None,
        config.encoding if config else None,
    )
    found = {name: _matches(name, table) for name in (*mapping.columns, *also)}
    written = {name: matches[0] for name, matches in found.items() if len(matches) == 1}
    columns = _renamed(table, written)
    answers: list[tuple[str, ...]] = [()] * len(table)
    if mapping.expected in written:
        delimiter = mapping.answer_delimiter
        answers = [_answers(cell, delimiter, json_answers) for cell in columns[mapping.expected]]

    if not len(table):
        errors = [("empty_dataset", f"has no rows of data{_sheet_hint(table)}")]
        warnings = []
    else:
        errors = list(_column_errors(table, mapping, found))
        if mapping.id in written:
            errors += _id_errors(table, mapping.id, columns[mapping.id])
        blanks = list(_blanks(mapping, {name: columns[name] for name in written}, answers))
        errors += [
            (code, f"{what} in every row") for code, what, rows in blanks if len(rows) == len(table)
        ]
        warnings = [f"{what} in {table.locate(rows)}" for _, what, rows in blanks]
    if errors:
        problems = [message for _, message in errors]
        if len(problems) > _MOST_PROBLEMS:
            problems[_MOST_PROBLEMS:] = [f"and {len(problems) - _MOST_PROBLEMS:,} more errors"]
        raise data_error(source, problems, errors[0][0])

    for name in mapping.columns:
        warnings += _text_warnings(table, name, columns[name])
    ids = range(1, len(table) + 1) if mapping.id is None else columns[mapping.id]
    return Dataset(
        ids=list(map(str, ids)),
        columns=columns,
        answers=answers,
        warnings=[
            one_line(f"{source_name(source)}: {warning}", 600)
            for warning in (*table.warnings, *warnings)
        ],
        source=source_name(source),
        sheet=table.sheet,
        sha256=table.sha256,
    )


def _matches(name: str, table: Table) -> list[str]:
    """The column of that name, or else all that differ from it only in case."""
    if tidy(name) in table.columns:
        return [tidy(name)]
    return [column for column in table.columns if folded(column) == folded(name)]


def _renamed(table: Table, written: Mapping[str, str]) -> dict[str, list[str | None]]:
    return {
        name: cells
        for column, cells in table.columns.items()
        for name in [name for name in written if written[name] == column] or [column]
    }


def _answers(cell: str | None, delimiter: str | None, json_answers: bool) -> tuple[str, ...]:
    if cell is None:
        return ()
    if isinstance(cell, Listed):
        return (str(cell),) if json_answers else cell.items
    if delimiter is None:
        return (cell,)
    return tuple(filter(None, map(str.strip, cell.split(delimiter))))


def _sheet_hint(table: Table) -> str:
    if not table.other_sheets:
        return ""
    others = ", ".join(map(repr, table.other_sheets[:10]))
    return f" (this is sheet {table.sheet!r}; dataset.sheet can choose {others})"


def _column_errors(
    table: Table, mapping: ColumnMapping, found: Mapping[str, list[str]]
) -> Iterator[_Problem]:
    for name in mapping.columns:
        if not found[name]:
            remedy = suggest(name, [one_line(column, 40) for column in table.columns])
            yield "missing_column", f"has no column {name!r}; {remedy}{_sheet_hint(table)}"
        elif len(found[name]) > 1:
            choices = " or ".join(map(repr, found[name]))
            yield "missing_column", f"{name!r} could be {choices}; write the name exactly"
    if mapping.expected is not None and (answers := found[mapping.expected]):
        for name in mapping.prompt_columns:
            if found[name] == answers:
                problem = f"{name!r} and {mapping.expected!r} are the same column"
                yield "missing_column", f"{problem}, so the prompt would show the answer"


def _id_errors(table: Table, name: str, ids: Sequence[str | None]) -> Iterator[_Problem]:
    counts = Counter(ids)
    if counts.pop(None, 0):
        place = table.locate([row for row, each in enumerate(ids) if each is None])
        yield "empty_id", f"the ID column {name!r} is empty in {place}; give every row an ID"
    if repeated := [row for row, each in enumerate(ids) if counts[each] > 1]:
        example = one_line(str(ids[repeated[0]]), 40)
        problem = f"the ID column {name!r} repeats values, such as {example!r}"
        yield "duplicate_id", f"{problem}, in {table.locate(repeated)}; give each row its own"


def _blanks(
    mapping: ColumnMapping,
    columns: Mapping[str, Sequence[str | None]],
    answers: Sequence[tuple[str, ...]],
) -> Iterator[tuple[str, str, list[int]]]:
    """For each input or answer column with blanks: the code, what is wrong, and in which rows."""
    for name in mapping.input:
        if rows := [row for row, cell in enumerate(columns.get(name, ())) if cell is None]:
            yield "empty_input", f"the input column {name!r} is empty", rows
    if mapping.expected in columns and (rows := [at for at, a in enumerate(answers) if not a]):
        yield "empty_expected", f"the answer column {mapping.expected!r} is empty", rows


def _text_warnings(table: Table, name: str, cells: Sequence[str | None]) -> Iterator[str]:
    beyond_ascii = [(row, cell) for row, cell in enumerate(cells) if cell and not cell.isascii()]
    for what, pattern in _SUSPECT_TEXT.items():
        if rows := [row for row, cell in beyond_ascii if pattern.search(cell)]:
            yield f"column {name!r}, {table.locate(rows)}: {what}"
    if rows := [row for row, cell in enumerate(cells) if cell in _SPREADSHEET_ERRORS]:
        yield f"column {name!r}, {table.locate(rows)}: a formula's error, such as {cells[rows[0]]}"
