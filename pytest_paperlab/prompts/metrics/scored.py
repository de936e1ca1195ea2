"""From figures for each sample to a Score in which the row is the unit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pytest_paperlab.prompts.metrics.sample import Sample
from pytest_paperlab.results.result import Score
from pytest_paperlab.results.tally import Counts, Floats, Tally

if TYPE_CHECKING:
    from pytest_paperlab.prompts.metrics.base import Metric


class Scored:
    """The samples that count for one metric. Its methods take one value for each, in order."""

    def __init__(self, metric: "Metric", samples: Sequence[Sample], n_rows: int) -> None:
        self.metric = metric
        self.n_rows = n_rows
        #: Every row's answers, as far as they are known.
        self.answer_key = (samples and samples[0].answer_key) or [s.expected for s in samples]
        self.samples: list[Sample] = []
        #: Samples with an answer that the metric cannot use.
        self.passed_over: list[Sample] = []
        self.failed = 0
        applies_to, count_failed = metric.applies_to, metric.count_failed
        for sample in samples:
            if applies_to(sample):
                self.failed += sample.output is None
                if count_failed or sample.output is not None:
                    self.samples.append(sample)
            elif sample.expected:
                self.passed_over.append(sample)
        self.rows = np.array([sample.row for sample in self.samples], dtype=np.intp)

    def totals(self, tally: Tally) -> Floats:
        """The one draw that takes each row once."""
        return tally.totals(np.ones((1, self.n_rows)))

    def per_row(self, values: Sequence[float | None] | Floats) -> Floats:
        """The mean of each row's repeats, passing over None; NaN where there is no value."""
        rows, known = self._known(values)
        with np.errstate(invalid="ignore"):
            means = np.bincount(rows, known, self.n_rows) / np.bincount(rows, None, self.n_rows)
        return np.asarray(means, dtype=np.float64)

    def average(self, values: Sequence[float | None]) -> float | None:
        """The mean over the rows that have a value."""
        per_row = self.per_row(values)
        known = per_row[~np.isnan(per_row)]
        return float(known.mean()) if len(known) else None

    def counts(self, statistics: ArrayLike, width: int) -> Floats:
        """Each row's mean statistics, then a column that is 1 where the row was scored."""
        columns = np.array(statistics, dtype=np.float64).reshape(len(self.rows), width).T
        means = [self.per_row(column) for column in (*columns, np.ones(len(self.rows)))]
        return np.nan_to_num(np.column_stack(means))

    def mean(self, values: Sequence[float | None]) -> Score:
        """The score that is the mean of the row scores."""
        per_row = self.per_row(values)
        counts = np.column_stack([np.nan_to_num(per_row), ~np.isnan(per_row)])
        return self.score(Counts(counts), values)

    def score(self, tally: Tally, values: Sequence[float | None]) -> Score:
        """A score by the tally's formula; ``values`` are the samples' own scores."""
        per_row = self.per_row(values)
        rows, known = self._known(values)
        one_of_each = np.empty(self.n_rows)
        one_of_each[rows] = known
        return Score(
            name=self.metric.name,
            heading=self.metric.heading,
            higher_is_better=self.metric.higher_is_better,
            is_share=self.metric.bounded,
            options=self.metric.definition(),
            tally=tally,
            per_row=per_row,
            n_scored=int(np.count_nonzero(~np.isnan(per_row))),
            extra={"failed": self.failed},
            varying_rows=sorted(set(rows[known != one_of_each[rows]].tolist())),
        )

    def _known(self, values: Sequence[float | None] | Floats) -> tuple[NDArray[np.intp], Floats]:
        numbers = np.asarray(values, dtype=np.float64)
        known = ~np.isnan(numbers)
        return self.rows[known], numbers[known]
