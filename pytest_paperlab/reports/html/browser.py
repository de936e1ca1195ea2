"""The row browser: its controls, and the bounded data that ``report.js`` draws it from."""

import json
from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from pytest_paperlab.reports.html.breakdowns import slice_columns
from pytest_paperlab.reports.html.elements import section, tag
from pytest_paperlab.results.result import ModelResult, Outcome, Result, Step, by_row
from pytest_paperlab.results.subsets import has_row_scores, row_scores
from pytest_paperlab.text import counted, one_line, printable

MOST_ROWS = 5_000
MOST_CHARACTERS = 8_000_000
_LONGEST_TEXT = 4_000
_MOST_STEPS = 80
_MOST_REPEATS = 10
_BATCH = 50

# What a model did on a row, as bits that report.js knows by the same names.
_FAILED, _ERROR, _VARYING, _NAMED_BY_GATE = 1, 2, 4, 8

_to_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, check_circular=False).encode


class _Column:
    """One model's side of every row."""

    def __init__(self, model: ModelResult, size: int) -> None:
        self.model = model
        self.outcomes = by_row(model.outcomes)
        self.judgments = {key: by_row(each) for key, each in model.judgments.items()}
        self.scores = {key: s.per_row for key, s in model.scores.items() if has_row_scores(s)}
        self.flags = np.zeros(size, dtype=np.int8)
        for key, score in model.scores.items():
            self.flags[score.varying_rows] |= _VARYING
            if score.is_share and key in self.scores:
                half = score.per_row <= 0.5 if score.higher_is_better else score.per_row >= 0.5
                self.flags[half] |= _FAILED
            elif score.is_share and score.higher_is_better and not self.scores:
                self.flags[row_scores(score) == 0] |= _FAILED
        self.flags[[e.row for e in model.outcomes if e.reason is not None]] |= _FAILED
        self.flags[[e.row for e in model.outcomes if e.error is not None]] |= _FAILED | _ERROR
        self.flags[[row for gate in model.gates for row in gate.rows]] |= _NAMED_BY_GATE

    def describe(self) -> dict[str, Any]:
        metrics = [
            # The best score there is, if there is one.
            [one_line(key, 60), int(score.higher_is_better) if score.is_share else None]
            for key, score in self.model.scores.items()
            if key in self.scores
        ]
        return {"label": one_line(self.model.label, 60), "metrics": metrics}

    def cells(self, rows: list[int]) -> list[Any]:
        """For each row: its flags, scores and answers; None if the model did not visit it."""
        scores = np.array([each[rows] for each in self.scores.values()]).reshape(-1, len(rows)).T
        shown = np.where(np.isfinite(scores), scores.round(4), None).tolist()  # type: ignore[call-overload]
        return [
            (flags, values, [*map(self._answer, outcomes[:_MOST_REPEATS])])
            if (outcomes := self.outcomes.get(row))
            else None
            for row, flags, values in zip(rows, self.flags[rows].tolist(), shown, strict=True)
        ]

    def _answer(self, outcome: Outcome) -> dict[str, Any]:
        answer: dict[str, Any] = {}
        if outcome.output is not None:
            answer["reply"] = _text(outcome.output)
        if outcome.error is not None:
            answer["error"] = _text(outcome.error)
        if outcome.reason is not None:
            answer["reason"] = _text(outcome.reason)
        if outcome.transcript:
            answer["steps"] = _steps(outcome.transcript)
        if self.judgments:
            answer["judges"] = [
                (one_line(key, 60), _text(each.output or each.error or ""))
                for key, verdicts in self.judgments.items()
                for each in verdicts.get(outcome.row, ())
                if each.repeat == outcome.repeat
            ]
        return answer


def _text(text: str) -> str:
    if len(text) > _LONGEST_TEXT:
        # Both ends, since an answer or a verdict comes last.
        half = _LONGEST_TEXT // 2
        text = f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"
    return text if text.isprintable() else printable(text.replace("\r\n", "\n"))


def _steps(transcript: Sequence[Step]) -> list[tuple[str, str, str, str]]:
    # The last ones, since an episode ends where it goes wrong.
    steps: list[tuple[str, str, str, str]] = [
        (step.role, _text(step.text), _text(step.problem or ""), _text(step.mark or ""))
        for step in transcript[-_MOST_STEPS:]
    ]
    if left_out := len(transcript) - len(steps):
        steps.insert(0, ("", f"[{counted(left_out, 'earlier step')} left out]", "", ""))
    return steps


def _by_priority(columns: Sequence[_Column], size: int) -> tuple[list[int], int]:
    """The visited rows, those that a reader is likeliest to look for first; and how many failed."""
    flags, visited = np.zeros(size, dtype=np.int8), np.zeros(size, dtype=np.bool_)
    for column in columns:
        flags |= column.flags
        visited[list(column.outcomes)] = True
    keys = [flags & bit == 0 for bit in (_VARYING, _ERROR, _FAILED, _NAMED_BY_GATE)]
    order = np.lexsort(keys)
    return order[visited[order]].tolist(), int(np.count_nonzero(flags & _FAILED))


def rows_section(result: Result) -> Element | None:
    rows = result.rows
    columns = [_Column(model, len(rows)) for model in result.models.values()]
    order, failed = _by_priority(columns, len(rows))
    if not order:
        return None
    groups = {one_line(name, 40): rows.columns[name] for name in slice_columns(rows)}
    batches, characters, included = [], 0, 0
    while included < min(len(order), MOST_ROWS) and characters < MOST_CHARACTERS:
        batch = order[included : included + _BATCH]
        # Field by field, which is quicker than row by row; the script turns it round.
        fields = {
            "index": batch,
            "id": [_text(rows.ids[row]) for row in batch],
            "input": [_text(rows.inputs[row]) for row in batch],
            "expected": [_text(rows.expected[row]) for row in batch],
            "groups": [[_text(cells[row] or "") for row in batch] for cells in groups.values()],
            "cells": [column.cells(batch) for column in columns],
        }
        # With no "<", nothing in the data can end its element.
        batches.append(_to_json(fields).replace("<", "\\u003c"))
        characters += len(batches[-1])
        included += len(batch)
    head = _to_json({"models": [column.describe() for column in columns], "groups": [*groups]})
    data = tag("script", type="application/json", id="row-data")
    data.text = "[" + ",\n".join([head.replace("<", "\\u003c"), *batches]) + "]"
    lead = "A row counts as failed if it has an error, a fault, or a score of one half or worse."
    left_out = (
        f"This page holds {included:,} of the {len(order):,} rows, failed ones first "
        f"({failed:,} failed). The result files beside it hold them all."
    )
    notice = tag("p.notice", left_out) if included < len(order) else None
    no_script = tag("noscript", tag("p.notice", "Browsing the rows needs JavaScript."))
    return section("rows", "Rows", lead, notice, no_script, tag("div", id="browser"), data)
