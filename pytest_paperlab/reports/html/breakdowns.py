"""Where scores come from and what they cost: slices, confusion matrices, latency and tokens."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from xml.etree.ElementTree import Element

import numpy as np

from pytest_paperlab.reports.figures import cost_text, number_text
from pytest_paperlab.reports.html.elements import row_heading, section, table, tag
from pytest_paperlab.reports.html.plots import folded
from pytest_paperlab.results.measures import run_measure
from pytest_paperlab.results.result import Outcome, Result, Rows, Score, total_cost, total_tokens
from pytest_paperlab.results.subsets import slices
from pytest_paperlab.results.tally import Floats
from pytest_paperlab.text import one_line

_MOST_COLUMNS = 6
_MOST_VALUES = 30
_MOST_LABELS = 12


def slice_columns(rows: Rows) -> list[str]:
    """The columns that sort the rows into a few groups."""

    def has_few_values(column: Sequence[str | None]) -> bool:
        most = min(_MOST_VALUES, len(column) // 2)
        return len(set(column[:200])) <= most and 2 <= len(set(column)) <= most

    fitting = (name for name, column in rows.columns.items() if has_few_values(column))
    return list(islice(fitting, _MOST_COLUMNS))


def slices_section(result: Result) -> Element | None:
    rows = result.rows
    visited = sorted({each.row for model in result.models.values() for each in model.outcomes})
    groups = {name: slices(rows.columns[name], visited) for name in slice_columns(rows)}
    if not groups or not visited or not result.metric_keys:
        return None
    width = f"--width:{200 + 116 * len(result.models)}px"
    blocks = [
        tag(
            "div.cards", *(_slice_table(result, key, *each) for each in groups.items()), style=width
        )
        for key in result.metric_keys
    ]
    lead = f"Scores by each column that has at most {_MOST_VALUES} values. Small slices are noisy."
    if any(model.partial for model in result.models.values()):
        lead += " A model that saw only some of a slice's rows is scored on those."
    return section("slices", "Slices", lead, *folded(blocks, 1, "metric"))


def _slice_table(result: Result, key: str, column: str, groups: Mapping[str, list[int]]) -> Element:
    models = [model for model in result.models.values() if key in model.scores]
    header = [
        tag("th.title", one_line(key, 40), tag("small", " by "), one_line(column, 40)),
        tag("th.number", "Rows"),
        *(tag("th.number", one_line(model.label, 40)) for model in models),
    ]
    lines = []
    for value, members in sorted(groups.items()):
        weights = np.zeros(len(result.rows))
        weights[members] = 1
        cells = (_slice_cell(model.scores[key], weights) for model in models)
        lines.append(
            tag("tr", row_heading(value), tag("td.number.muted", f"{len(members):,}"), *cells)
        )
    return tag("div.card", table("slices", f"{key} by {column}", header, lines))


def _slice_cell(score: Score, weights: Floats) -> Element:
    if (value := score.value_over(weights)) is None:
        return tag("td.number.muted", "–", title="not measured")
    bar = tag("span.bar", tag("i", style=f"width:{value:.1%}")) if score.is_share else None
    return tag("td.number", bar, number_text(value))


def confusion_section(result: Result) -> Element | None:
    matrices = []
    for model in result.models.values():
        # Accuracy and F1 over the same labels have the same matrix.
        seen = []
        for key, score in model.scores.items():
            if score.confusion and score.confusion not in seen:
                seen.append(score.confusion)
                matrices.append(_matrix(model.label, key, score.confusion))
    if not matrices:
        return None
    lead = "Expected labels down, predicted labels across."
    widest = max(len(matrix.findall(".//thead//th")) for matrix in matrices)
    cards = tag("div.cards", *matrices, style=f"--width:{140 + 80 * widest}px")
    return section("labels", "Confusion", lead, cards)


def _matrix(label: str, key: str, confusion: Mapping[tuple[str, str | None], int]) -> Element:
    frequency = Counter[str]()
    for (expected, predicted), count in confusion.items():
        frequency[expected] += count
        if predicted is not None:
            frequency[predicted] += 0
    labels = sorted(name for name, _ in frequency.most_common(_MOST_LABELS))
    place: dict[str | None, int] = {name: index for index, name in enumerate(labels)}
    other = len(labels)
    place[None] = other + 1
    counts = np.zeros((other + 1, other + 2), dtype=np.int64)
    for (expected, predicted), count in confusion.items():
        counts[place.get(expected, other), place.get(predicted, other)] += count
    names = [*labels, f"({len(frequency) - other:,} others)", "(no label)"]
    across = [at for at in range(other + 2) if at < other or counts[:, at].any()]

    def cell(down: int, at: int) -> Element:
        kind = (
            "muted"
            if not counts[down, at] or down == at == other
            else "hit"
            if down == at
            else "miss"
        )
        share = counts[down, at] / counts[down].sum()
        return tag(f"td.{kind}", f"{counts[down, at]:,}", style=f"--share:{share:.2f}")

    lines = (
        tag("tr", row_heading(names[down]), *(cell(down, at) for at in across))
        for down in range(other + 1)
        if counts[down].any()
    )
    header = [tag("td"), *(tag("th", one_line(names[at], 24)) for at in across)]
    title = tag("h3", one_line(label, 60), tag("small", key))
    return tag("div.card", title, table("matrix", f"Confusion of {label}", header, lines))


def usage_section(result: Result) -> Element:
    names = ["Replies", "Reused", "Latency p50", "Latency p95", "Tokens in", "Tokens out", "Cost"]
    lines = []
    for model in result.models.values():
        lines.append(_usage(row_heading(model.label), model.bought))
        for key, outcomes in model.judgments_bought.items():
            lines.append(
                _usage(row_heading(model.label, tag("small", f" judge of {key}")), outcomes)
            )
    reused = any(model.replies_reused for model in result.models.values())
    lead = "A reused reply keeps the latency and the cost that it first had." if reused else ""
    header = [tag("th", "Model"), *(tag("th.number", name) for name in names)]
    card = tag("div.card", table("usage", "Latency and cost", header, lines))
    return section("usage", "Latency and cost", lead, card)


def _usage(heading: Element, outcomes: Sequence[Outcome]) -> Element:
    replies = [reply for outcome in outcomes for reply in outcome.replies]
    cells = [
        f"{len(replies):,}",
        f"{sum(reply.reused for reply in replies):,}",
        _seconds(run_measure("latency_p50_s", outcomes).value),
        _seconds(run_measure("latency_p95_s", outcomes).value),
        *("unknown" if count is None else f"{count:,}" for count in total_tokens(outcomes)),
        cost_text(total_cost(outcomes)),
    ]
    kinds = ("td.number.muted" if cell in ("unknown", "0") else "td.number" for cell in cells)
    return tag("tr", heading, *map(tag, kinds, cells))


def _seconds(seconds: float | None) -> str:
    if seconds is None:
        return "unknown"
    if seconds < 0.001:
        return "under 1 ms"
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:,.2f} s"
