"""The result of an evaluation, whichever kind it was."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from pytest_paperlab.inference.messages import Reply
from pytest_paperlab.results.tally import Floats, Tally

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Rows:
    """The questions, as reports show them. Every sequence has one entry a row."""

    ids: Sequence[str]
    #: The row's own input, without the prompt around it. With ``expected`` it identifies the
    #: row's content, so that a snapshot notices an edited row but not an edited prompt.
    inputs: Sequence[str]
    expected: Sequence[str]
    #: The columns that gates and reports can slice by.
    columns: Mapping[str, Sequence[str | None]] = field(default_factory=dict)
    warnings: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True, slots=True)
class Step:
    """One line of a function-calling transcript."""

    role: Literal["system", "user", "assistant", "call", "tool", "expected"]
    text: str
    #: What is wrong with this step, if anything.
    problem: str | None = None
    #: The part of ``text`` to highlight, such as the differing argument.
    mark: str | None = None


@dataclass(slots=True)
class Outcome:
    """What one model did on one row, once."""

    #: Index into ``Rows``.
    row: int
    #: The raw reply; for an episode, its calls or last words. None if there was no reply.
    output: str | None
    #: Why there is no usable measurement. A wrong answer is not an error.
    error: str | None = None
    #: One reply for a prompt, one a turn for an episode.
    replies: Sequence[Reply] = ()
    attempts: int = 0
    repeat: int = 0
    #: Why the answer is wrong, where that can be said.
    reason: str | None = None
    transcript: Sequence[Step] = ()


@dataclass(kw_only=True)
class Score:
    """One metric of one model. ``per_row`` and ``tally`` cover every row of the dataset."""

    #: The metric's registered name; its key in ``ModelResult.scores`` may be a label instead.
    name: str
    tally: Tally
    #: NaN where a row has no score of its own. Repeats are averaged.
    per_row: Floats
    #: Rows that count towards the value.
    n_scored: int
    #: The column heading in papers' tables; empty means the key.
    heading: str = ""
    higher_is_better: bool = True
    #: Whether the value is a share from 0 to 1, which papers print as a percentage.
    is_share: bool = True
    #: The options that decide the score, as JSON values, so that a snapshot notices a change.
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    #: Filled in by the statistics, unless the metric brings its own interval.
    ci_low: float | None = None
    ci_high: float | None = None
    extra: dict[str, float | None] = field(default_factory=dict)
    info: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    #: For labels: how often each (expected, predicted) pair occurred; None is "no label".
    confusion: dict[tuple[str, str | None], int] = field(default_factory=dict)
    #: The rows whose score differs between repeats.
    varying_rows: list[int] = field(default_factory=list)

    @cached_property
    def value(self) -> float | None:
        """None if nothing was measured."""
        return self.value_over(np.ones(len(self.per_row)))

    def value_over(self, weights: Floats) -> float | None:
        """The score over the rows of weight 1."""
        value = float(self.tally.values(self.tally.totals(weights[np.newaxis]))[0])
        return value if math.isfinite(value) else None


@dataclass(frozen=True, kw_only=True)
class GateResult:
    """One gate's verdict on one model, or on one slice of its rows."""

    metric: str
    passed: bool
    #: Stands alone: ``accuracy 0.812 < min 0.85 (95% CI 0.78-0.84, 500/500 rows scored)``.
    message: str
    #: The rows that best explain a violation, worst first; a bounded number.
    rows: Sequence[int] = ()
    #: Whether those rows got worse since the snapshot.
    flipped: bool = False


@dataclass(kw_only=True)
class ModelResult:
    """Everything about one model or candidate. It travels between xdist workers by pickle."""

    label: str
    model_id: str
    #: By row, then repeat. Rows that were not visited have none.
    outcomes: list[Outcome]
    scores: dict[str, Score]
    #: The judge's outcomes, by metric key.
    judgments: dict[str, list[Outcome]] = field(default_factory=dict)
    #: What came in past an early stop: paid for, but not scored.
    surplus: list[Outcome] = field(default_factory=list)
    surplus_judgments: dict[str, list[Outcome]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    #: Why the model could not be measured to the end. It fails the test, whatever the gates say.
    stopped: str | None = None
    error_code: str | None = None
    #: Whatever its own kind of evaluation needs to write its files.
    details: Any = field(default=None, repr=False)

    # The engine fills in the rest.
    #: Why only some rows were visited: "stopped early after 150 of 5,000 rows".
    partial: str | None = None
    requests_sent: int = 0
    replies_reused: int = 0
    #: Whether asking again for only what is missing would save anything.
    resumable: bool = False
    gates: list[GateResult] = field(default_factory=list)
    #: False for a shard, whose scores are not held to the gates.
    is_gated: bool = True

    def replies(self) -> Iterator[Reply]:
        return (reply for outcome in self.outcomes for reply in outcome.replies)

    @property
    def bought(self) -> list[Outcome]:
        return self.outcomes + self.surplus

    @property
    def judgments_bought(self) -> dict[str, list[Outcome]]:
        surplus = self.surplus_judgments
        return {key: scored + surplus.get(key, []) for key, scored in self.judgments.items()}

    @property
    def judge_outcomes(self) -> list[Outcome]:
        return [outcome for each in self.judgments_bought.values() for outcome in each]

    @cached_property
    def row_count(self) -> int:
        return len({outcome.row for outcome in self.outcomes})

    @cached_property
    def error_count(self) -> int:
        """Rows with an error in any repeat."""
        return len({outcome.row for outcome in self.outcomes if outcome.error is not None})

    @cached_property
    def cost_usd(self) -> float | None:
        """What the model's replies cost when they were bought; None if any cost is unknown."""
        return total_cost(self.bought)

    @property
    def violations(self) -> list[str]:
        stopped = [self.stopped] if self.stopped else []
        return stopped + [gate.message for gate in self.gates if not gate.passed]

    @property
    def passed(self) -> bool:
        return not self.violations

    @property
    def verdict(self) -> bool | None:
        """``passed``, for reports: None if nothing failed but the gates were not applied."""
        return None if self.passed and not self.is_gated else self.passed


def by_row(outcomes: Iterable[Outcome]) -> dict[int, list[Outcome]]:
    """Each visited row's repeats."""
    repeats: dict[int, list[Outcome]] = {}
    for outcome in outcomes:
        repeats.setdefault(outcome.row, []).append(outcome)
    return repeats


def total_cost(outcomes: Sequence[Outcome]) -> float | None:
    costs = [reply.cost_usd for outcome in outcomes for reply in outcome.replies]
    known = [cost for cost in costs if cost is not None]
    return math.fsum(known) if known and len(known) == len(costs) else None


def total_tokens(outcomes: Iterable[Outcome]) -> list[int | None]:
    """Input, then output tokens; None if any reply's count is unknown."""
    replies = [reply for outcome in outcomes for reply in outcome.replies]
    sides = [each.input_tokens for each in replies], [each.output_tokens for each in replies]
    return [None if None in counts else sum(filter(None, counts)) for counts in sides]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A paired test of one metric between two models; the difference is a minus b."""

    metric: str
    model_a: str
    model_b: str
    difference: float | None
    p_value: float | None
    p_adjusted: float | None
    significant: bool
    method: str
    #: The test found a difference, but not on the rows without errors.
    may_come_from_errors: bool = False
    ci_low: float | None = None
    ci_high: float | None = None


@dataclass(kw_only=True)
class Result:
    #: The config file's name, or what a config made in Python was called.
    name: str
    rows: Rows = field(repr=False)
    #: By label, in the config's order.
    models: dict[str, ModelResult] = field(repr=False)
    comparisons: list[Comparison] = field(repr=False)
    confidence: float
    baseline: str | None
    started_at: datetime
    finished_at: datetime
    #: Why this is not the whole evaluation (models left out, rows not visited); else empty.
    partial: list[str] = field(default_factory=list)
    #: What identifies the evaluation, such as ``eval_config_hash``.
    facts: dict[str, str] = field(default_factory=dict)
    #: None where publication does not apply, as for a run.yaml.
    non_publication_reasons: list[str] | None = None
    output_dir: Path | None = None

    @property
    def passed(self) -> bool:
        return all(model.passed for model in self.models.values())

    @property
    def verdict(self) -> bool | None:
        verdicts = [model.verdict for model in self.models.values()]
        return None if self.passed and None in verdicts else self.passed

    @property
    def metric_keys(self) -> list[str]:
        return list(dict.fromkeys(key for model in self.models.values() for key in model.scores))

    def to_pandas(self, per: Literal["model", "row"] = "model") -> "pd.DataFrame":
        """A frame of scores with one line a model, or one line for each model, row and repeat."""
        from pytest_paperlab.results.frames import model_frame, row_frame

        return model_frame(self) if per == "model" else row_frame(self)
