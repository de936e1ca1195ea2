"""A Result as pandas frames."""

from typing import Any

import pandas as pd

from pytest_paperlab.results.measures import run_measures
from pytest_paperlab.results.result import Result


def model_frame(result: Result) -> pd.DataFrame:
    lines = {}
    for label, model in result.models.items():
        line: dict[str, Any] = {}
        for key, score in model.scores.items():
            line |= {
                key: score.value,
                f"{key}.ci_low": score.ci_low,
                f"{key}.ci_high": score.ci_high,
            }
        counts = {"rows": model.row_count, "errors": model.error_count}
        verdict = {"passed": model.passed, "partial": model.partial}
        lines[label] = line | counts | run_measures(model) | verdict
    return pd.DataFrame.from_dict(lines, orient="index").rename_axis("model")


def row_frame(result: Result) -> pd.DataFrame:
    rows = result.rows
    return pd.DataFrame(
        {
            "model": label,
            "id": rows.ids[outcome.row],
            "repeat": outcome.repeat,
            "input": rows.inputs[outcome.row],
            "expected": rows.expected[outcome.row],
            "output": outcome.output,
            "error": outcome.error,
            "reason": outcome.reason,
            **{f"score.{key}": score.per_row[outcome.row] for key, score in model.scores.items()},
            **{f"data.{name}": cells[outcome.row] for name, cells in rows.columns.items()},
        }
        for label, model in result.models.items()
        for outcome in model.outcomes
    )
