"""Results made from plain numbers or texts, for testing what comes after scoring."""

from datetime import UTC, datetime

import numpy as np

from pytest_paperlab.inference.messages import Reply
from pytest_paperlab.prompts.metrics import Sample, available_metrics
from pytest_paperlab.results.gate_config import Gate
from pytest_paperlab.results.gates import check_gates
from pytest_paperlab.results.result import ModelResult, Outcome, Result, Rows, Score
from pytest_paperlab.results.statistics import add_intervals, compare_models
from pytest_paperlab.results.statistics_config import StatisticsConfig
from pytest_paperlab.results.tally import Counts

DEFAULTS = StatisticsConfig()


def right(count, of):
    return [1] * count + [0] * (of - count)


def rows_of(size, **columns):
    ids = [f"r{row}" for row in range(size)]
    return Rows(ids, [f"question {row}" for row in range(size)], ["answer"] * size, columns)


def mean_score(values, **fields):
    """The mean of these row scores; None is a row without one."""
    per_row = np.array(values, dtype=float)
    scored = ~np.isnan(per_row)
    tally = Counts(np.column_stack([np.nan_to_num(per_row), scored]))
    return Score(
        name="accuracy", tally=tally, per_row=per_row, n_scored=int(scored.sum()), **fields
    )


def model_of(values, label="m", errors=None, visited=None, **score_fields):
    """A model with this accuracy on each row, and these ``errors`` by row."""
    errors = errors or {}
    visited = range(len(values)) if visited is None else visited
    outcomes = [
        Outcome(row, None, errors[row]) if row in errors else Outcome(row, "x", None, [Reply("x")])
        for row in visited
    ]
    values = [value if row in visited else None for row, value in enumerate(values)]
    scores = {"accuracy": mean_score(values, **score_fields)}
    return ModelResult(label=label, model_id=f"scripted/{label}", outcomes=outcomes, scores=scores)


def model_from_text(metric, replies, expected, label="m", **options):
    """A model whose replies are scored by a built-in metric."""
    key = [(answer,) for answer in expected]
    samples = [
        Sample(row=row, output=reply, expected=key[row], answer_key=key)
        for row, reply in enumerate(replies)
    ]
    score = available_metrics(())[metric](**options).score(samples, len(samples))
    outcomes = [Outcome(row, reply, None, [Reply(reply)]) for row, reply in enumerate(replies)]
    return ModelResult(
        label=label, model_id="scripted/m", outcomes=outcomes, scores={metric: score}
    )


def judge(model, *gates, rows=None, snapshot=None, updating=False, **statistics):
    """Hold the model to gates given as dicts, on accuracy unless they say otherwise."""
    config = StatisticsConfig(**statistics)
    rows = rows or rows_of(len(next(iter(model.scores.values())).per_row))
    add_intervals(model.scores.values(), config)
    gates = [Gate(**{"metric": "accuracy", **gate}) for gate in gates]
    model.gates = check_gates(gates, model, rows, config, snapshot, updating)
    return model


def result_of(rows, *models, **fields):
    at = datetime(2027, 1, 1, tzinfo=UTC)
    usual = {"name": "run.yaml", "confidence": 0.95, "baseline": None}
    return Result(
        rows=rows,
        models={model.label: model for model in models},
        comparisons=compare_models(models, DEFAULTS),
        started_at=at,
        finished_at=at,
        **usual | fields,
    )
