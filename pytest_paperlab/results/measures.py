"""What a gate holds to its limits: a score or a run measure, over all rows or some of them."""

import heapq
import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from pytest_paperlab.inference.messages import Reply
from pytest_paperlab.results.gate_config import RUN_MEASURES
from pytest_paperlab.results.resampling import Interval, quantiles
from pytest_paperlab.results.result import ModelResult, Outcome, Rows, Score, total_cost
from pytest_paperlab.results.statistics import intervals, normal_margin, wilson_interval
from pytest_paperlab.results.statistics_config import StatisticsConfig
from pytest_paperlab.results.subsets import row_scores
from pytest_paperlab.text import counted, one_line

#: How many rows a verdict points to.
WORST_ROWS = 20


class Measure(ABC):
    """Only ``value`` is worked out for every slice; the rest, for those that are shown."""

    value: float | None
    #: Whether the message gives the interval even if the gate has no ``bound``.
    shows_interval = False

    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        self.outcomes = outcomes

    @abstractmethod
    def interval(self, config: StatisticsConfig) -> Interval | None:
        """None if there is too little to bound the value."""

    @abstractmethod
    def basis(self, rows: Rows) -> str:
        """What the value rests on, or why there is none."""

    @abstractmethod
    def amounts(self) -> Iterator[tuple[float, int]]:
        """Each row's part in the value, with the row."""

    def extremes(self, highest: bool) -> list[int]:
        """The rows that pull the value up, or down, the most."""
        if self.value is None:
            return self.error_rows[:WORST_ROWS]
        sign = -1 if highest else 1
        ranked = [(sign * amount, row) for amount, row in self.amounts() if not math.isnan(amount)]
        mildest = max(ranked, default=(0.0, 0))[0]
        telling = [entry for entry in ranked if entry[0] < mildest] or ranked
        return list(dict.fromkeys(row for _, row in heapq.nsmallest(WORST_ROWS, telling)))

    @cached_property
    def rows(self) -> list[int]:
        return list(dict.fromkeys(outcome.row for outcome in self.outcomes))

    @cached_property
    def error_rows(self) -> list[int]:
        return list(dict.fromkeys(each.row for each in self.outcomes if each.error is not None))

    @cached_property
    def replies(self) -> list[Reply]:
        return [reply for outcome in self.outcomes for reply in outcome.replies]


class ScoreMeasure(Measure):
    shows_interval = True

    def __init__(self, outcomes: Sequence[Outcome], score: Score, covered: Sequence[int]) -> None:
        """``covered``: the dataset's row for each of the score's."""
        super().__init__(outcomes)
        self.score, self.covered, self.value = score, covered, score.value

    def interval(self, config: StatisticsConfig) -> Interval | None:
        if self.score.ci_low is not None and self.score.ci_high is not None:
            return self.score.ci_low, self.score.ci_high
        return intervals([self.score], config)[0]

    def basis(self, rows: Rows) -> str:
        if not self.rows:
            return "none of its rows was run"
        errors = f", {counted(len(self.error_rows), 'error')}" if self.error_rows else ""
        return f"{self.score.n_scored:,}/{len(self.rows):,} rows scored{errors}"

    def amounts(self) -> Iterator[tuple[float, int]]:
        return zip(row_scores(self.score).tolist(), self.covered, strict=True)


class _Rate(Measure):
    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        super().__init__(outcomes)
        self.value = len(self.affected()) / len(self.rows) if self.rows else None

    @abstractmethod
    def affected(self) -> list[int]: ...

    def interval(self, config: StatisticsConfig) -> Interval | None:
        return wilson_interval(len(self.affected()), len(self.rows), config.confidence)

    def amounts(self) -> Iterator[tuple[float, int]]:
        affected = set(self.affected())
        return ((row in affected, row) for row in self.rows)


class _ErrorRate(_Rate):
    def affected(self) -> list[int]:
        return self.error_rows

    def basis(self, rows: Rows) -> str:
        basis = f"{len(self.error_rows):,}/{len(self.rows):,} rows had an error"
        errors = {each.row: each.error for each in self.outcomes if each.error is not None}
        if not errors:
            return basis
        [(commonest, count)] = Counter(errors.values()).most_common(1)
        named = [one_line(rows.ids[row], 30) for row in errors if errors[row] == commonest][:3]
        more = f" and {count - len(named):,} more" if count > len(named) else ""
        where = f"{'row' if count == 1 else 'rows'} {', '.join(named)}{more}"
        return f"{basis}; {where}: {one_line(commonest, 300)}"


class _TruncatedRate(_Rate):
    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        super().__init__([outcome for outcome in outcomes if outcome.replies])

    def affected(self) -> list[int]:
        cut = (each.row for each in self.outcomes for reply in each.replies if reply.cut_short)
        return list(dict.fromkeys(cut))

    def basis(self, rows: Rows) -> str:
        if not self.rows:
            return "there was no reply"
        cut = len(self.affected())
        cause = " by the token limit (max_tokens) or a content filter" if cut else ""
        return f"{cut:,}/{len(self.rows):,} rows were cut short{cause}"


class _Latency(Measure):
    def __init__(self, outcomes: Sequence[Outcome], level: float) -> None:
        super().__init__(outcomes)
        self.level = level
        self.seconds = np.array([reply.latency_s for reply in self.replies], dtype=np.float64)
        self.value = quantiles(self.seconds, [level])[0] if self.replies else None

    def interval(self, config: StatisticsConfig) -> Interval | None:
        """The replies whose ranks enclose the percentile's, whatever the distribution."""
        count, ordered = len(self.seconds), np.sort(self.seconds)
        reach = normal_margin(config.confidence) * math.sqrt(count * self.level * (1 - self.level))
        low = math.floor(count * self.level - reach + 0.5) - 1
        high = math.ceil(count * self.level + reach - 0.5)
        return (float(ordered[low]), float(ordered[high])) if low >= 0 and high < count else None

    def basis(self, rows: Rows) -> str:
        if not self.replies:
            return "there was no reply"
        return _replies_text(self.replies, "with the latency they first had")

    def amounts(self) -> Iterator[tuple[float, int]]:
        return ((reply.latency_s, each.row) for each in self.outcomes for reply in each.replies)


class _Cost(Measure):
    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        super().__init__(outcomes)
        self.value = total_cost(outcomes)

    def interval(self, config: StatisticsConfig) -> Interval | None:
        # A sum that was paid, not an estimate.
        return None if self.value is None else (self.value, self.value)

    def basis(self, rows: Rows) -> str:
        if not self.replies:
            return "there was no reply"
        if self.value is not None:
            return _replies_text(self.replies, "at what they first cost")
        if any(None in (reply.input_tokens, reply.output_tokens) for reply in self.replies):
            return "replies came without token counts, so no price can give their cost"
        return (
            "the price is unknown; give the model `price: {input: ..., output: ...}`, "
            "in US dollars a million tokens"
        )

    def amounts(self) -> Iterator[tuple[float, int]]:
        return ((total_cost([each]) or 0.0, each.row) for each in self.outcomes)


def _replies_text(replies: Sequence[Reply], how_reused: str) -> str:
    reused = sum(reply.reused for reply in replies)
    note = f", {reused:,} of them reused, {how_reused}" if reused else ""
    return counted(len(replies), "reply", "replies") + note


def run_measure(name: str, outcomes: Sequence[Outcome]) -> Measure:
    """One of ``RUN_MEASURES`` over these outcomes."""
    if name.startswith("latency"):
        return _Latency(outcomes, 0.5 if name == "latency_p50_s" else 0.95)
    if name == "cost_usd":
        return _Cost(outcomes)
    return _ErrorRate(outcomes) if name == "error_rate" else _TruncatedRate(outcomes)


def run_measures(model: ModelResult) -> dict[str, float | None]:
    """What is measured on every run, whatever its metrics; None where it could not be."""
    return {
        name: run_measure(name, model.bought if name == "cost_usd" else model.outcomes).value
        for name in RUN_MEASURES
    }
