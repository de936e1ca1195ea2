"""Scores and paired differences, each a dot with its interval on a shared axis."""

import math
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from pytest_paperlab.reports.figures import confidence_text, interval_text, number_text, p_text
from pytest_paperlab.reports.html.elements import row_heading, section, table, tag
from pytest_paperlab.results.result import Comparison, ModelResult, Result, Score
from pytest_paperlab.text import counted, one_line

_MOST_PAIRS = 30
_METRICS_OPEN = 4


class _Axis:
    """From round number to round number, around all the points."""

    def __init__(self, points: Sequence[float | None], least_span: float = 0.1) -> None:
        known = [point for point in points if point is not None] or [0.0]
        low, high = min(known), max(known)
        rough = max(high - low, least_span, abs(high) * 1e-6) / 4
        unit = 10 ** math.floor(math.log10(rough))
        step = next(unit * each for each in (1, 2, 5, 10) if unit * each >= rough)
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        if first == last:
            first, last = (first - 1, last) if first > 0 else (first, last + 1)
        self.ticks = [index * step for index in range(first, last + 1)]

    def _at(self, value: float) -> str:
        return f"{(value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]):.2%}"

    def heading(self) -> Element:
        ticks = (tag("span", f"{at:z.6g}", style=f"left:{self._at(at)}") for at in self.ticks)
        return tag("th.plot", tag("div.axis", *ticks, aria_hidden="true"))

    def cell(self, value: float | None, of: Score | Comparison, kind: str, zero: bool) -> Element:
        marks = [
            tag("i.zero" if zero and not at else "i.tick", style=f"left:{self._at(at)}")
            for at in self.ticks
        ]
        if of.ci_low is not None and of.ci_high is not None:
            reach = f"left:{self._at(of.ci_low)};right:calc(100% - {self._at(of.ci_high)})"
            marks.append(tag("i.range", style=reach))
        if value is not None:
            marks.append(tag("i.dot", style=f"left:{self._at(value)}"))
        return tag("td.plot", tag(f"div.track.{kind}", *marks, aria_hidden="true"))


def folded(blocks: Sequence[Element], shown: int, noun: str) -> list[Element]:
    """The first few blocks, and the rest behind a click."""
    if len(blocks) <= shown:
        return list(blocks)
    rest = tag("summary", counted(len(blocks) - shown, f"more {noun}"))
    return [*blocks[:shown], tag("details.more", rest, *blocks[shown:])]


def scores_section(result: Result) -> Element | None:
    if not (blocks := [_metric(result, key) for key in result.metric_keys]):
        return None
    lead = f"The dot is the score, the bar its {confidence_text(result.confidence)} interval."
    scores = (score for model in result.models.values() for score in model.scores.values())
    lead = lead if any(map(interval_text, scores)) else ""
    return section("scores", "Scores", lead, *folded(blocks, _METRICS_OPEN, "metric"))


def _metric(result: Result, key: str) -> Element:
    scored = [(m, m.scores[key]) for m in result.models.values() if key in m.scores]
    axis = _Axis([x for _, score in scored for x in (score.value, score.ci_low, score.ci_high)])
    direction = None if scored[0][1].higher_is_better else tag("small", " lower is better")
    header = [
        tag("th.title", one_line(key, 60), direction),
        tag("th.number", "Score"),
        tag("th.number.wide", "Interval"),
        axis.heading(),
        tag("th.note", "Rows scored"),
    ]
    lines = (
        tag(
            "tr",
            row_heading(model.label),
            tag("td.number.value", number_text(score.value)),
            tag("td.number.muted", interval_text(score)),
            axis.cell(score.value, score, "bad" if _misses(model, key) else "plain", zero=False),
            tag("td.note.muted", _basis(model, score)),
        )
        for model, score in scored
    )
    return tag("div.card", table("plots", key, header, lines), _extras(scored))


def _misses(model: ModelResult, key: str) -> bool:
    return any(gate.metric == key and not gate.passed for gate in model.gates)


def _basis(model: ModelResult, score: Score) -> str:
    notes = [
        f"{score.n_scored:,} of {model.row_count:,}",
        counted(model.error_count, "error") if model.error_count else "",
        f"{len(score.varying_rows):,} varying" if score.varying_rows else "",
        "stopped" if model.stopped else "partial" if model.partial else "",
    ]
    return ", ".join(filter(None, notes))


def _extras(scored: Sequence[tuple[ModelResult, Score]]) -> Element | None:
    names = list(dict.fromkeys(k for _, score in scored for k in score.extra if k != "failed"))
    if not names:
        return None

    def cell(value: float | None) -> Element:
        return tag("td.number", f"{value:,}" if isinstance(value, int) else number_text(value))

    header = [tag("td"), *(tag("th.number", one_line(model.label, 40)) for model, _ in scored)]
    lines = (
        tag("tr", row_heading(name), *(cell(score.extra.get(name)) for _, score in scored))
        for name in names
    )
    return tag("details", tag("summary", "Details"), table("compact", "Details", header, lines))


def comparisons_section(result: Result) -> Element | None:
    by_metric: dict[str, list[Comparison]] = {}
    for comparison in result.comparisons:
        by_metric.setdefault(comparison.metric, []).append(comparison)
    if not by_metric:
        return None
    lead = (
        f"Paired {result.comparisons[0].method} tests on the rows that both models saw. "
        "Each p is after the configured correction for the number of pairs."
    )
    blocks = [_pairs(key, pairs) for key, pairs in by_metric.items()]
    return section("differences", "Differences", lead, *folded(blocks, 2, "metric"))


def _pairs(key: str, pairs: Sequence[Comparison]) -> Element:
    shown = pairs
    if len(pairs) > _MOST_PAIRS:
        shown = sorted(pairs, key=lambda pair: not pair.significant)[:_MOST_PAIRS]
    axis = _Axis([0, *(x for pair in shown for x in (pair.difference, pair.ci_low, pair.ci_high))])
    header = [
        tag("th.title", one_line(key, 60)),
        tag("th.number", "Difference"),
        tag("th.number.wide", "Test"),
        axis.heading(),
        tag("th.note", "Finding"),
    ]
    lines = (
        tag(
            "tr",
            row_heading(pair.model_a, tag("span.muted", " − "), one_line(pair.model_b, 60)),
            tag(
                "td.number.value",
                number_text(pair.difference, "+"),
                tag("small", interval_text(pair)),
            ),
            tag("td.number.muted", p_text(pair.p_adjusted)),
            axis.cell(pair.difference, pair, "plain" if pair.significant else "faint", zero=True),
            tag("td.note" if pair.significant else "td.note.muted", _finding(pair)),
        )
        for pair in shown
    )
    left_out = len(pairs) - len(shown)
    note = tag("p.muted", f"Left out: {counted(left_out, 'more pair')}.") if left_out else None
    return tag("div.card", table("plots", key, header, lines), note)


def _finding(pair: Comparison) -> str:
    if pair.p_adjusted is None:
        return "not measured in full"
    if pair.significant:
        return "significant"
    return "may come from errors" if pair.may_come_from_errors else "within noise"
