"""Scores, costs and caveats as every report words them. Escaping is left to each report."""

from pytest_paperlab.results.result import Comparison, ModelResult, Result, Score
from pytest_paperlab.text import counted


def verdict_text(verdict: bool | None) -> str:
    return {True: "passed", False: "failed", None: "no verdict"}[verdict]


def number_text(value: float | None, sign: str = "-") -> str:
    """Three decimals, or more where they would make a score look perfect or nil."""
    if value is None:
        return "not measured"
    if 0 < abs(value) < 0.0005:
        return f"{value:{sign}.1g}"
    if 0.9995 <= value < 1:
        return f"{min(value, 0.999999):{sign}.6f}".rstrip("0")
    return f"{value:{sign},.3f}"


def score_text(score: Score) -> str:
    return number_text(score.value)


def interval_text(score: Score | Comparison) -> str:
    """``[0.780, 0.840]``; empty if there is no interval."""
    if score.ci_low is None or score.ci_high is None:
        return ""
    return f"[{number_text(score.ci_low)}, {number_text(score.ci_high)}]"


def confidence_text(confidence: float) -> str:
    return f"{confidence * 100:g}%"


def cost_text(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    if 0 < cost < 0.0001:
        return "under $0.0001"
    return f"${cost:.4f}" if 0 < cost < 1 else f"${cost:,.2f}"


def p_text(p: float | None) -> str:
    return "not tested" if p is None else "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def comparison_text(comparison: Comparison) -> str:
    """``accuracy: large - small = +0.120 (p = 0.004, significant)``, with the adjusted p."""
    pair = f"{comparison.metric}: {comparison.model_a} - {comparison.model_b}"
    difference = f"{number_text(comparison.difference, '+')} {interval_text(comparison)}".strip()
    verdict = p_text(comparison.p_adjusted)
    if comparison.may_come_from_errors:
        verdict += ", but it may come from errors"
    elif comparison.p_adjusted is not None:
        verdict += ", significant" if comparison.significant else ", not significant"
    return f"{pair} = {difference} ({verdict})"


def caveats(model: ModelResult) -> list[str]:
    """What a reader must know before trusting a model's scores."""
    notes = [
        "stopped before the end" if model.stopped else None,
        model.partial,
        f"errors in {counted(model.error_count, 'row')}" if model.error_count else None,
    ]
    return [note for note in notes if note]


def reuse_text(model: ModelResult) -> str:
    """Empty if every reply was asked for in this run."""
    reused = model.replies_reused
    return f"{counted(reused, 'saved reply', 'saved replies')} reused" if reused else ""


def all_warnings(result: Result) -> list[str]:
    """About the data, then about each model's replies and scores."""
    warnings = list(result.rows.warnings)
    for model in result.models.values():
        warnings += [f"{model.label}: {warning}" for warning in model.warnings]
        for key, score in model.scores.items():
            warnings += [f"{model.label}, {key}: {warning}" for warning in score.warnings]
    return warnings
