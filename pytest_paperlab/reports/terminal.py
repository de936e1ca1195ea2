"""The text of a failing test, and the summary at the end of a run."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from pathlib import Path

from pytest_paperlab.inference.estimates import BYTES_PER_TOKEN, USUAL_LATENCY_S, Estimate
from pytest_paperlab.reports.figures import (
    comparison_text,
    cost_text,
    interval_text,
    reuse_text,
    score_text,
    verdict_text,
)
from pytest_paperlab.results.result import (
    Comparison,
    ModelResult,
    Outcome,
    Result,
    Rows,
    Score,
    total_cost,
)
from pytest_paperlab.text import counted, one_line, printable

Table = list[list[str]]
#: A line and its colour, if any.
Note = tuple[str, str]

SHOWN_VIOLATIONS = 10
SHOWN_ROWS = 3
SHOWN_COMPARISONS = 6
SHOWN_IDS = 20

ESTIMATE_NOTES: Sequence[Note] = (
    (
        f"Dry run: nothing was sent. A token is taken as {BYTES_PER_TOKEN} bytes. Without saved "
        f"replies to go by, a reply is taken to fill max_tokens and to take {USUAL_LATENCY_S:g} s.",
        "",
    ),
)


def failure_text(model: ModelResult, rows: Rows, report: Path | None) -> str:
    """The first line stands alone, since most dashboards show no other."""
    violations = [f"{model.label}: {one_line(each, 700)}" for each in model.violations]
    lines = violations[:SHOWN_VIOLATIONS]
    if hidden := len(violations) - len(lines):
        lines.append(f"... and {counted(hidden, 'more violation')}")
    lines += filter(None, [model.partial and f"Partial: {model.partial}.", reuse_text(model)])
    lines += _worst_rows(model, rows)
    if report is not None:
        lines += ["", f"Full report: {report}"]
    return printable("\n".join(lines))


def _worst_rows(model: ModelResult, rows: Rows) -> Iterator[str]:
    failed = [gate for gate in model.gates if not gate.passed and gate.rows]
    if model.stopped or not failed:
        return
    if flipped := list(dict.fromkeys(row for gate in failed if gate.flipped for row in gate.rows)):
        yield f"Worse than in the snapshot: {_ids(flipped, rows)}"
    # Each violation gets its worst row shown before any gets a second.
    ranked = (gate.rows[rank : rank + 1] for rank in range(SHOWN_ROWS) for gate in failed)
    shown = list(dict.fromkeys(row for one in ranked for row in one))[:SHOWN_ROWS]
    outcomes: dict[int, list[Outcome]] = {row: [] for row in shown}
    for outcome in model.outcomes:
        if outcome.row in outcomes:
            outcomes[outcome.row].append(outcome)
    for row, repeats in outcomes.items():
        yield ""
        yield f"row {one_line(rows.ids[row])}"
        replies = dict.fromkeys(each.output for each in repeats if each.output is not None)
        facts = [
            ("input", rows.inputs[row]),
            ("expected", rows.expected[row]),
            *(("reply", reply or "(empty)") for reply in list(replies)[:3]),
            ("error", next((each.error for each in repeats if each.error), "")),
        ]
        yield from (f"  {name + ':':<10}{one_line(text, 300)}" for name, text in facts if text)
        reason = next((each.reason for each in repeats if each.reason), "")
        for index, line in enumerate(reason.splitlines()[:8]):
            yield f"  {'' if index else 'why:':<10}{one_line(line, 400)}"


def summary_table(result: Result) -> Table:
    """It holds no timing, so that equal runs print equal tables."""
    keys = result.metric_keys
    table = [["model", "verdict", *keys, "rows", "errors", "requests", "cost"]]
    for label, model in result.models.items():
        verdict = verdict_text(model.verdict) if model.passed else "FAILED"
        verdict += ", partial" if model.partial else ""
        scores = [_score(model.scores[key], model) if key in model.scores else "" for key in keys]
        counts = [f"{n:,}" for n in (model.row_count, model.error_count, model.requests_sent)]
        table.append([label, verdict, *scores, *counts, cost_text(model.cost_usd)])
    return table


def _score(score: Score, model: ModelResult) -> str:
    if model.error_count == model.row_count:
        return "not measured"
    scored = f"{score.n_scored:,}/{model.row_count:,}" if score.n_scored != model.row_count else ""
    return " ".join(filter(None, (score_text(score), interval_text(score), scored)))


def summary_notes(result: Result, report: Path | None) -> list[Note]:
    notes: list[Note] = [(line, "") for line in _comparison_lines(result.comparisons)]
    notes += [(f"partial: {one_line(reason)}", "yellow") for reason in result.partial]
    notes += data_notes(result.rows)
    for label, model in result.models.items():
        notes += [(f"{label}: {text}", colour) for text, colour in _model_notes(model, result.rows)]
    if result.non_publication_reasons:
        notes.append((f"not publishable: {', '.join(result.non_publication_reasons)}", "yellow"))
    return [*notes, (f"report: {report}", "")] if report else notes


def data_notes(rows: Rows) -> list[Note]:
    return [(f"data: {one_line(warning, 400)}", "yellow") for warning in rows.warnings]


def _comparison_lines(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Of many, those of the first metric, significant ones first."""
    shown = list(comparisons)
    if len(shown) > SHOWN_COMPARISONS:
        shown = [each for each in comparisons if each.metric == comparisons[0].metric]
        shown = sorted(shown, key=lambda each: not each.significant)[:SHOWN_COMPARISONS]
    yield from map(comparison_text, shown)
    if others := len(comparisons) - len(shown):
        significant = sum(each.significant for each in comparisons if each not in shown)
        yield f"the report has {counted(others, 'more paired test')}, {significant} significant"


def _model_notes(model: ModelResult, rows: Rows) -> Iterator[Note]:
    if model.replies_reused:
        yield ("" if model.requests_sent else "replayed, not asked: ") + reuse_text(model), "cyan"
    for key, outcomes in model.judgments_bought.items():
        if cost := total_cost(outcomes):
            yield f"the judge of {key} cost another {cost_text(cost)}", ""
    yield from ((one_line(warning, 400), "yellow") for warning in model.warnings)
    for key, score in model.scores.items():
        yield from ((f"{key}: {one_line(warning, 400)}", "yellow") for warning in score.warnings)
        if score.varying_rows:
            yield f"{key} varies between repeats in {_ids(score.varying_rows, rows)}", "yellow"


def _ids(indexes: Sequence[int], rows: Rows) -> str:
    ids = ", ".join(one_line(rows.ids[row], 60) for row in indexes[:SHOWN_IDS])
    return f"{'row' if len(indexes) == 1 else 'rows'} {ids}" + ", ..." * (len(indexes) > SHOWN_IDS)


def estimates_table(estimates: Sequence[Estimate]) -> Table:
    table = [["model", "requests", "saved", "input tokens", "output tokens", "cost", "time"]]
    for each in estimates:
        counts = (each.requests, each.saved, each.input_tokens, each.output_tokens)
        duration = str(timedelta(seconds=round(each.seconds)))
        table.append([each.label, *(f"{n:,}" for n in counts), cost_text(each.cost_usd), duration])
    return table
