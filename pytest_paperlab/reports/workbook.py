"""``results.xlsx``: the scores, and every reply beside its row."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from pytest_paperlab.files import replacing
from pytest_paperlab.reports.figures import caveats, confidence_text, verdict_text
from pytest_paperlab.results.result import (
    Comparison,
    ModelResult,
    Outcome,
    Result,
    total_cost,
    total_tokens,
)
from pytest_paperlab.text import printable

#: Excel's limit, less the header and a closing note.
MAX_ROWS = 1_048_574
_MAX_DATA_COLUMNS = 1000
_MAX_CELL_LENGTH = 32_767

_Cell = str | float | None
#: A heading, a width in characters, and the cells under it.
_Column = tuple[str, int, Iterable[_Cell]]
#: One line of the Outputs sheet: a row, and which repeat of it.
_Line = tuple[int, int]


def write_workbook(path: Path, result: Result, config: Mapping[str, Any]) -> None:
    """``config`` is resolved, and holds no credential."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    sheets = {
        "Summary": _summary(result),
        "Outputs": _outputs(result, config.get("mapping", {})),
        "Significance": _significance(result),
        "Config": _config(config),
    }
    with replacing(path) as draft:
        # Each row is written out as the next begins, so memory does not grow with the rows.
        book = Workbook(draft, {"constant_memory": True, "use_zip64": True})
        heading = book.add_format({"bold": True, "bottom": 1})
        for name, columns in sheets.items():
            if columns:
                _write_sheet(book.add_worksheet(name), columns, heading)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None


def _write_sheet(sheet: Any, columns: Sequence[_Column], heading: Any) -> None:
    for at, (name, width, _) in enumerate(columns):
        sheet.set_column(at, at, min(max(width, len(name) + 4), 60))
        sheet.write_string(0, at, _cell_text(name), heading)
    sheet.freeze_panes(1, 1)
    # Typed calls, since the general `write` turns text into formulas and links.
    write_string, write_number = sheet.write_string, sheet.write_number
    lines = zip(*(cells for _, _, cells in columns), strict=True)
    number = 0
    for number, line in enumerate(islice(lines, MAX_ROWS), 1):
        for at, cell in enumerate(line):
            if isinstance(cell, str):
                write_string(number, at, _cell_text(cell))
            elif cell is not None and math.isfinite(cell):
                write_number(number, at, cell)
    sheet.autofilter(0, 0, number, len(columns) - 1)
    if next(lines, None):
        write_string(number + 1, 0, "A sheet holds no more rows; results.json has them all.")


def _cell_text(text: str) -> str:
    if not text.isprintable():
        text = printable(text[: _MAX_CELL_LENGTH + 1].replace("\r\n", "\n"))
    # Excel counts UTF-16 units, of which an emoji takes two.
    if len(text) > _MAX_CELL_LENGTH // 2:
        units = text.encode("utf-16-le")
        if len(units) > 2 * _MAX_CELL_LENGTH:
            return units[: 2 * _MAX_CELL_LENGTH - 2].decode("utf-16-le", "ignore") + "…"
    return text


def _summary(result: Result) -> list[_Column]:
    models = list(result.models.values())

    def column(name: str, cell: Callable[[ModelResult], _Cell], width: int = 10) -> _Column:
        return name, width, list(map(cell, models))

    def of_scores(key: str, field: str) -> list[_Cell]:
        return [getattr(model.scores.get(key), field, None) for model in models]

    columns = [
        column("Model", lambda model: model.label, 28),
        column("Verdict", lambda model: verdict_text(model.verdict)),
        column("Caveats", lambda model: "; ".join(_caveats(result, model)) or None),
    ]
    tokens = {model.label: total_tokens(model.bought) for model in models}
    level = confidence_text(result.confidence)
    for key in result.metric_keys:
        columns += [
            (key, 10, of_scores(key, "value")),
            (f"{key} {level} CI low", 10, of_scores(key, "ci_low")),
            (f"{key} {level} CI high", 10, of_scores(key, "ci_high")),
            (f"{key} rows scored", 10, of_scores(key, "n_scored")),
        ]
    columns += [
        column("Rows", lambda model: model.row_count),
        column("Errors", lambda model: model.error_count),
        column("Requests sent", lambda model: model.requests_sent),
        column("Replies reused", lambda model: model.replies_reused),
        column("Input tokens", lambda model: _known(tokens[model.label][0])),
        column("Output tokens", lambda model: _known(tokens[model.label][1])),
        column("Cost (USD)", lambda model: _known(model.cost_usd)),
    ]
    if any(model.judgments for model in models):
        columns.append(column("Judge cost (USD)", lambda m: _known(total_cost(m.judge_outcomes))))
    return [
        *columns,
        column("Model ID", lambda model: model.model_id, 40),
        column("Violations", lambda model: "\n".join(model.violations) or None, 60),
    ]


def _caveats(result: Result, model: ModelResult) -> list[str]:
    if result.partial and not model.partial:
        return [*caveats(model), f"partial run ({'; '.join(result.partial)})"]
    return caveats(model)


def _known(value: float | None) -> _Cell:
    return "unknown" if value is None else value


def _outputs(result: Result, mapping: Mapping[str, Any]) -> list[_Column]:
    rows = result.rows
    lines = sorted({(o.row, o.repeat) for model in result.models.values() for o in model.outcomes})
    repeated = any(repeat for _, repeat in lines)

    def of_rows(cells: Sequence[_Cell]) -> Iterator[_Cell]:
        return (cells[row] for row, _ in lines)

    columns: list[_Column] = [("ID", 8, of_rows(rows.ids))]
    if repeated:
        columns.append(("Repeat", 8, (repeat + 1 for _, repeat in lines)))
    inputs = mapping.get("input", ())
    elsewhere = {mapping.get("id"), mapping.get("expected")}.difference(inputs)
    fields = [(name, cells) for name, cells in rows.columns.items() if name not in elsewhere]
    for name, cells in fields[:_MAX_DATA_COLUMNS] or [("Input", rows.inputs)]:
        columns.append((name, 50 if name in inputs else 12, of_rows(cells)))
    if any(rows.expected):
        columns.append(("Expected", 24, of_rows(rows.expected)))
    for label, model in result.models.items():
        outcomes = _by_line(model.outcomes, lines)
        columns.append((f"{label}: reply", 30, _field(outcomes, "output")))
        for key, score in model.scores.items():
            # Such as F1, which exists only over many rows.
            if not all(map(math.isnan, per_row := score.per_row.tolist())):
                mean = " (mean of repeats)" if repeated else ""
                columns.append((f"{label}: {key}{mean}", 10, of_rows(per_row)))
        for key, judged in model.judgments.items():
            verdicts = _field(_by_line(judged, lines), "output")
            columns.append((f"{label}: {key} verdict", 40, verdicts))
        columns.append((f"{label}: error", 20, _field(outcomes, "error")))
        if any(notes := list(map(_note, outcomes))):
            columns.append((f"{label}: note", 12, notes))
    return columns


def _by_line(outcomes: Iterable[Outcome], lines: Sequence[_Line]) -> list[Outcome | None]:
    found = {(outcome.row, outcome.repeat): outcome for outcome in outcomes}
    return list(map(found.get, lines))


def _field(outcomes: Iterable[Outcome | None], name: str) -> Iterator[_Cell]:
    return (getattr(outcome, name, None) for outcome in outcomes)


def _note(outcome: Outcome | None) -> str | None:
    if outcome is None:
        return "not asked"
    if not outcome.replies:
        return None
    reply = outcome.replies[-1]
    if reply.cut_short:
        return f"cut short ({reply.finish_reason})" + (", reused" if reply.reused else "")
    return "reused" if reply.reused else None


def _significance(result: Result) -> list[_Column]:
    if not result.comparisons:
        return []
    fields = {
        "Metric": "metric",
        "Model A": "model_a",
        "Model B": "model_b",
        "Difference (A - B)": "difference",
        "CI low": "ci_low",
        "CI high": "ci_high",
        "p": "p_value",
        "Adjusted p": "p_adjusted",
        "Method": "method",
    }
    columns: list[_Column] = [
        (name, 18, [getattr(each, field) for each in result.comparisons])
        for name, field in fields.items()
    ]
    return [*columns, ("Significant", 12, map(_is_significant, result.comparisons))]


def _is_significant(comparison: Comparison) -> str:
    if comparison.p_adjusted is None:
        return "not tested"
    if comparison.may_come_from_errors:
        return "may come from errors"
    return "yes" if comparison.significant else "no"


def _config(config: Mapping[str, Any]) -> list[_Column]:
    settings = dict(_flattened(config, ""))
    return [("Setting", 36, settings), ("Value", 60, settings.values())]


def _flattened(value: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping) and value:
        for key, item in value.items():
            yield from _flattened(item, f"{name}.{key}" if name else str(key))
    elif isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
        for index, item in enumerate(value):
            yield from _flattened(item, f"{name}[{index}]")
    else:
        yield name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
