"""A result without its rows, as plain values: for JSON, junit and the way between workers."""

from dataclasses import asdict
from typing import Any

from pytest_paperlab.results.measures import run_measures
from pytest_paperlab.results.result import ModelResult, Result, total_cost


def model_summary(model: ModelResult) -> dict[str, Any]:
    return {
        "model": model.model_id,
        "passed": model.verdict,
        "gate_violations": [f"{model.label}: {violation}" for violation in model.violations],
        "error_code": model.error_code,
        "partial": model.partial,
        "rows": model.row_count,
        "errors": model.error_count,
        "requests_sent": model.requests_sent,
        "replies_reused": model.replies_reused,
        "metrics": {
            key: {
                "value": score.value,
                "ci_low": score.ci_low,
                "ci_high": score.ci_high,
                "n_scored": score.n_scored,
            }
            for key, score in model.scores.items()
        },
        "measures": run_measures(model),
        "judge_cost_usd": {key: total_cost(each) for key, each in model.judgments_bought.items()},
        "warnings": model.warnings,
    }


def result_summary(result: Result) -> dict[str, Any]:
    return {
        "passed": result.verdict,
        "partial": result.partial,
        **result.facts,
        "non_publication_reasons": result.non_publication_reasons,
        "output_dir": result.output_dir and str(result.output_dir),
        "models": {label: model_summary(model) for label, model in result.models.items()},
        "comparisons": [asdict(comparison) for comparison in result.comparisons],
    }
