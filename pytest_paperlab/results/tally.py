"""Per-row sufficient statistics: a score can be recomputed for any sample without its text."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# OpenBLAS hands a product of more multiplications to threads, whose waiting for each other on a
# busy machine takes many times as long as the sums.
_ONE_THREAD = 1 << 18


class Tally(ABC):
    """Covers every row of the dataset; a row that was not scored adds nothing.

    Tallies travel between xdist workers by pickle, so they hold data and named functions only.
    Two models' tallies of one metric have the same columns, so their totals can be added.
    """

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of columns in ``totals``."""

    @abstractmethod
    def totals(self, weights: Floats) -> Floats:
        """Sum the rows once for each draw: (draws, rows) -> (draws, width)."""

    @abstractmethod
    def values(self, totals: Floats) -> Floats:
        """The score of each draw, NaN where nothing was scored: (draws, width) -> (draws,)."""

    @abstractmethod
    def to_rows(self) -> list[Any]:
        """Each row's statistics as compact JSON values, None where it was not scored."""

    @abstractmethod
    def with_rows(self, rows: Sequence[Any]) -> Self:
        """The same formula over rows from ``to_rows``. Raises ValueError for any other shape."""


def ratio(totals: Floats) -> Floats:
    """The first column over the second."""
    ratios = np.full(len(totals), np.nan)
    np.divide(totals[:, 0], totals[:, 1], out=ratios, where=totals[:, 1] > 0)
    return ratios


@dataclass(frozen=True)
class Counts(Tally):
    """A few numbers a row, and the formula that turns their sums into the score."""

    counts: Floats
    formula: Callable[[Floats], Floats] = ratio

    @property
    def width(self) -> int:
        return int(self.counts.shape[1])

    def totals(self, weights: Floats) -> Floats:
        totals = np.zeros((len(weights), self.width))
        step = max(1, _ONE_THREAD // totals.size)
        for start in range(0, len(self.counts), step):
            totals += weights[:, start : start + step] @ self.counts[start : start + step]
        return totals

    def values(self, totals: Floats) -> Floats:
        return self.formula(totals)

    def to_rows(self) -> list[Any]:
        return [
            [int(count) if count.is_integer() else count for count in row] if any(row) else None
            for row in self.counts.tolist()
        ]

    def with_rows(self, rows: Sequence[Any]) -> Self:
        filled = [[0] * self.width if row is None else row for row in rows]
        counts = np.array(filled, dtype=np.float64).reshape(len(rows), self.width)
        return replace(self, counts=counts)
