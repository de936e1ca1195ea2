"""A summary for a pull request or a CI job's page."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pytest_paperlab.files import writing
from pytest_paperlab.reports.figures import (
    all_warnings,
    caveats,
    comparison_text,
    confidence_text,
    cost_text,
    interval_text,
    reuse_text,
    score_text,
    verdict_text,
)
from pytest_paperlab.results.result import ModelResult, Result, by_row, total_cost
from pytest_paperlab.text import counted, one_line

#: GitHub drops a step's whole summary past this.
MAX_FILE_BYTES = 1 << 20
#: A pull request comment holds 65,536 characters.
_MAX_SECTION_BYTES = 60_000
_MOST_ITEMS = 20
_MOST_ROWS = 5
_NOTE_BYTES = 200


def markdown_section(result: Result) -> str:
    lines, size = [], 0
    for line in _lines(result):
        size += len(line.encode()) + 1
        if size > _MAX_SECTION_BYTES:
            lines += ["", "The rest is left out here; the full report has it."]
            break
        lines.append(line)
    return "\n".join(lines).rstrip() + "\n"


def append_summary(path: Path, sections: Sequence[str]) -> None:
    """Add the sections that fit. Where not all do, failures are the last to be left out."""
    encoded = [b"\n" + section.encode() for section in sections]
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            room = MAX_FILE_BYTES - path.stat().st_size - _NOTE_BYTES
            left_out = set()
            for at in sorted(range(len(sections)), key=lambda at: not _failed(sections[at])):
                if len(encoded[at]) <= room:
                    room -= len(encoded[at])
                else:
                    left_out.add(at)
            file.writelines(each for at, each in enumerate(encoded) if at not in left_out)
            if left_out and room >= 0:
                failures = sum(_failed(sections[at]) for at in left_out)
                file.write(
                    f"\n**Left out to keep this file under 1 MiB: "
                    f"{counted(len(left_out), 'evaluation')}, of which {failures:,} failed.** "
                    "See the test log.\n".encode()
                )


def refusal_section(name: str, message: str) -> str:
    """For an evaluation that was refused, and so has no result."""
    return "\n".join([_title(name, False), "", *_bullets(message.splitlines())]).rstrip() + "\n"


def _title(name: str, verdict: bool | None) -> str:
    sign = {True: "✅ ", False: "❌ ", None: ""}[verdict]
    return f"## {sign}{verdict_text(verdict).capitalize()}: {_code(name)}"


def _failed(section: str) -> bool:
    return section.startswith("## ❌")


def _code(text: str, width: int = 300) -> str:
    """Only in a code span are mentions, issue numbers and addresses safe from becoming links."""
    line = one_line(text, width)
    if not line:
        return "(empty)"
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    for cells in (header, ["---"] * len(header), *rows):
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
    yield ""


def _bullets(items: Sequence[str], heading: str = "") -> Iterator[str]:
    if not items:
        return
    if heading:
        yield from (f"**{heading}**", "")
    yield from (f"- {_code(item)}" for item in items[:_MOST_ITEMS])
    if len(items) > _MOST_ITEMS:
        yield f"- and {len(items) - _MOST_ITEMS:,} more"
    yield ""


def _lines(result: Result) -> Iterator[str]:
    models = result.models.values()
    yield _title(result.name, result.verdict) + (" (partial)" if result.partial else "")
    yield ""
    # Each model's first violation comes before any model's second.
    violations = sorted(
        (
            (at, f"{model.label}: {text}")
            for model in models
            for at, text in enumerate(model.violations)
        ),
        key=lambda violation: violation[0],
    )
    yield from _bullets([text for _, text in violations])
    yield from _bullets(result.partial, "Not the whole evaluation")
    yield from _scores(result)
    yield from _bullets(result.non_publication_reasons or (), "Not publishable")
    comparisons = sorted(result.comparisons, key=lambda each: not each.significant)
    yield from _bullets(list(map(comparison_text, comparisons)), "Paired comparisons")
    for model in models:
        yield from _rows_behind_gates(result, model)
    yield from _bullets(all_warnings(result), "Warnings")
    yield from _bullets([f"{name}: {value}" for name, value in result.facts.items()])


def _scores(result: Result) -> Iterator[str]:
    keys = result.metric_keys
    header = ["Model", "Verdict", *map(_code, keys), "Rows", "Cost", "Notes"]
    rows = (
        [
            _code(label),
            verdict_text(model.verdict) if model.passed else "**failed**",
            *(_score(model, key) for key in keys),
            f"{model.row_count:,}",
            _cost(model),
            "; ".join(filter(None, [*caveats(model), reuse_text(model)])),
        ]
        for label, model in result.models.items()
    )
    yield from _table(header, rows)
    if any(interval_text(s) for model in result.models.values() for s in model.scores.values()):
        yield from (f"In brackets: {confidence_text(result.confidence)} confidence intervals.", "")


def _score(model: ModelResult, key: str) -> str:
    if (score := model.scores.get(key)) is None:
        return ""
    scored = f"({score.n_scored:,} scored)" if score.n_scored < model.row_count else ""
    return " ".join(filter(None, [score_text(score), interval_text(score), scored]))


def _cost(model: ModelResult) -> str:
    text = cost_text(model.cost_usd)
    if judged := model.judge_outcomes:
        text += f"; judging {cost_text(total_cost(judged))}"
    # Two dollar signs would start a formula.
    return text.replace("$", r"\$")


def _rows_behind_gates(result: Result, model: ModelResult) -> Iterator[str]:
    gates = [gate for gate in model.gates if gate.rows and not gate.passed]
    if not gates:
        return
    gate = max(gates, key=lambda gate: gate.flipped)
    shown = gate.rows[:_MOST_ROWS]
    repeats = by_row(each for each in model.outcomes if each.row in shown)
    what = "Rows that got worse since the snapshot" if gate.flipped else "Worst rows"
    yield from (f"**{what}:** {_code(model.label)}, {_code(gate.metric)}", "")
    data = result.rows
    rows = []
    for row in shown:
        # Every different one, since the first repeat may be the one that was right.
        said = (each.error or each.reason or each.output or "" for each in repeats.get(row, ()))
        texts = (data.ids[row], data.inputs[row], data.expected[row])
        replies = ", ".join(_code(text, 120) for text in list(dict.fromkeys(said))[:3])
        rows.append([*(_code(text, 120) for text in texts), replies])
    yield from _table(["ID", "Input", "Expected", "Reply or fault"], rows)
