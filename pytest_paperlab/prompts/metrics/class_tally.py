"""Precision, recall and F1 for any sample of rows, in memory that does not grow with classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pytest_paperlab.canonical import digest
from pytest_paperlab.results.tally import Floats, Tally

Indices = NDArray[np.intp]
Average = Literal["macro", "micro", "weighted"]

#: An (expected, predicted) pair of classes; None is no class.
Pair = tuple[str | None, str | None]


class _ByPair(NamedTuple):
    """The samples sorted by their pair, so that a draw is summed in one pass."""

    rows: Indices
    #: Where each distinct pair begins.
    starts: Indices
    #: Each sample's part of its row; None without repeats.
    shares: Floats | None
    #: Side by side: a distinct pair, and a column of the totals that it adds to.
    pairs: Indices
    columns: Indices


@dataclass(frozen=True)
class ClassTally(Tally):
    """Totals are each class's hits, support and predictions, then the number of scored rows."""

    classes: Sequence[str]
    #: Whether every class counts, or only those that are expected within a draw.
    fixed: bool
    average: Average
    n_rows: int
    #: For each sample: its row, and the index of its two classes, which is -1 for none.
    samples: Indices

    @classmethod
    def empty(cls, classes: Sequence[str], fixed: bool, average: Average) -> Self:
        return cls(classes, fixed, average, 0, np.empty((0, 3), dtype=np.intp))

    def with_pairs(self, rows: Sequence[int], pairs: Sequence[Pair], n_rows: int) -> Self:
        index: dict[str | None, int] = {name: at for at, name in enumerate(self.classes)}
        sides = ([index.get(pair[side], -1) for pair in pairs] for side in (0, 1))
        return replace(self, n_rows=n_rows, samples=np.array([rows, *sides], dtype=np.intp).T)

    @property
    def width(self) -> int:
        return 3 * len(self.classes) + 1

    def totals(self, weights: Floats) -> Floats:
        rows, starts, shares, pairs, columns = self._by_pair
        by_sample = weights.take(rows, axis=1)
        if shares is not None:
            by_sample *= shares
        by_pair = np.add.reduceat(by_sample, starts, axis=1)
        cells = columns + self.width * np.arange(len(weights))[:, np.newaxis]
        sums = np.bincount(cells.ravel(), by_pair[:, pairs].ravel(), len(weights) * self.width)
        return sums.astype(np.float64, copy=False).reshape(len(weights), self.width)

    @cached_property
    def _by_pair(self) -> _ByPair:
        rows, gold, predicted = self.samples.T
        order = np.lexsort((gold, predicted))
        rows, gold, predicted = rows[order], gold[order], predicted[order]
        starts = np.flatnonzero(np.diff(gold, prepend=-2) | np.diff(predicted, prepend=-2))
        gold, predicted, size = gold[starts], predicted[starts], len(self.classes)
        columns = np.array([gold, gold + size, predicted + 2 * size, np.full_like(gold, 3 * size)])
        adds = np.array([(gold == predicted) & (gold >= 0), gold >= 0, predicted >= 0, gold > -2])
        repeats = np.bincount(rows)[rows]
        shares = 1 / repeats if (repeats > 1).any() else None
        return _ByPair(rows, starts, shares, np.nonzero(adds)[1], columns[adds])

    def values(self, totals: Floats) -> Floats:
        return self.averaged(totals, self.average)

    def averaged(self, totals: Floats, average: Average, recall_weight: float = 0.5) -> Floats:
        """F1 of each draw; with a ``recall_weight`` of 0 it is precision, and of 1 recall."""
        hits, support, predicted = totals[:, :-1].reshape(len(totals), 3, -1).swapaxes(0, 1)
        # Totals that were added and subtracted hold rounding errors where they should hold 0.
        counts = (support > 1e-9) | self.fixed
        sizes = (recall_weight * support + (1 - recall_weight) * predicted) * counts
        if average == "micro":
            values = _share(hits.sum(axis=1), sizes.sum(axis=1))
        else:
            weights = support if average == "weighted" else counts
            values = _share((_share(hits, sizes) * weights).sum(axis=1), weights.sum(axis=1))
        return np.where(totals[:, -1] > 1e-9, values, np.nan)

    def by_class(self, totals: Floats) -> dict[str, float]:
        """The F1 of each class that counts, given one draw's totals."""
        hits, support, predicted = np.split(totals[:-1], 3)
        scores = _share(2 * hits, support + predicted).tolist()
        counted = np.flatnonzero((support > 0) | self.fixed).tolist()
        return {self.classes[at]: scores[at] for at in counted}

    def to_rows(self) -> list[Any]:
        """The expected and the predicted class of each repeat, in one flat list a row."""
        names = [*self._by_digest, None]
        listed: list[list[str | None]] = [[] for _ in range(self.n_rows)]
        for row, gold, predicted in self.samples.tolist():
            listed[row] += (names[gold], names[predicted])
        return [row or None for row in listed]

    def with_rows(self, rows: Sequence[Any]) -> Self:
        at: list[int] = []
        pairs: list[Pair] = []
        for index, row in enumerate(rows):
            if row is None:
                continue
            if not isinstance(row, list) or not all(isinstance(x, str | None) for x in row):
                raise ValueError("not a list of classes")
            pairs += zip(row[::2], row[1::2], strict=True)
            at += [index] * (len(row) // 2)
        names: dict[str | None, str | None] = {None: None, **self._by_digest}
        if not {gold for gold, _ in pairs} <= names.keys():
            raise ValueError("the classes have changed")
        return self.with_pairs(at, [(names[a], names.get(b)) for a, b in pairs], len(rows))

    @cached_property
    def _by_digest(self) -> dict[str | None, str]:
        # Snapshots are committed, and without `labels` the classes are the dataset's answers.
        return {digest(name)[:6].hex(): name for name in self.classes}


def _share(part: Floats, whole: Floats) -> Floats:
    return np.divide(part, whole, out=np.zeros(part.shape), where=whole > 1e-9)
