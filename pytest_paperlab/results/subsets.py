"""A score over some of its rows: a slice, the rows that two runs share, or each row alone."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from pytest_paperlab.results.result import Score
from pytest_paperlab.results.tally import Floats, Tally

BLANK = "(blank)"


class Subsets:
    """Cuts many subsets from one score, each at a cost that depends on its own size only."""

    def __init__(self, score: Score) -> None:
        self.score = score

    @cached_property
    def statistics(self) -> list[Any]:
        return self.score.tally.to_rows()

    def of(self, rows: Sequence[int]) -> Score:
        """The score over these distinct rows, which are in ascending order."""
        if len(rows) == len(self.score.per_row):
            return self.score
        statistics = [self.statistics[row] for row in rows]
        return from_statistics(self.score, statistics, self.score.per_row[list(rows)])


def from_statistics(
    score: Score, statistics: Sequence[Any], per_row: Floats | None = None
) -> Score:
    """The same metric over other rows, given as ``Tally.to_rows`` gives them."""
    return replace(
        score,
        tally=score.tally.with_rows(statistics),
        per_row=np.full(len(statistics), np.nan) if per_row is None else per_row,
        n_scored=sum(row is not None for row in statistics),
        ci_low=None,
        ci_high=None,
    )


def has_row_scores(score: Score) -> bool:
    return not np.isnan(score.per_row).all()


def row_scores(score: Score) -> Floats:
    """Something to rank rows by: for a metric without row scores, its value on each row alone."""
    return (
        score.per_row if has_row_scores(score) else each_alone(score.tally, score.tally.to_rows())
    )


def each_alone(tally: Tally, statistics: Sequence[Any]) -> Floats:
    keys = [repr(row) for row in statistics]
    distinct = dict(zip(keys, statistics, strict=True))
    rows, values = list(distinct.values()), list[float]()
    for start in range(0, len(rows), 128):
        block = rows[start : start + 128]
        part = tally.with_rows(block)
        values += part.values(part.totals(np.eye(len(block)))).tolist()
    by_key = dict(zip(distinct, values, strict=True))
    return np.array([by_key[key] for key in keys], dtype=np.float64)


def slices(column: Sequence[str | None], rows: Iterable[int]) -> dict[str, list[int]]:
    """These rows by their value in a column. Blank cells form a slice too."""
    by_value: dict[str, list[int]] = {}
    for row in rows:
        by_value.setdefault((column[row] or "").strip() or BLANK, []).append(row)
    return by_value
