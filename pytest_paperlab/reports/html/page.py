"""The page's frame, and what a reader needs first: the verdict, the gates and the caveats."""

import base64
import hashlib
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from pytest_paperlab import __version__
from pytest_paperlab.files import write_text
from pytest_paperlab.reports.figures import all_warnings, caveats, reuse_text, verdict_text
from pytest_paperlab.reports.html.breakdowns import confusion_section, slices_section, usage_section
from pytest_paperlab.reports.html.browser import rows_section
from pytest_paperlab.reports.html.elements import badge, bullets, section, tag
from pytest_paperlab.reports.html.plots import comparisons_section, scores_section
from pytest_paperlab.results.result import ModelResult, Result
from pytest_paperlab.text import counted, one_line


def write_html(path: Path, result: Result) -> None:
    parts = [
        _gates_section(result),
        _publication_section(result),
        scores_section(result),
        comparisons_section(result),
        slices_section(result),
        confusion_section(result),
        usage_section(result),
        _warnings_section(result),
        rows_section(result),
    ]
    sections = [part for part in parts if part is not None]
    links = (tag("a", each.findtext("h2"), href=f"#{each.get('id')}") for each in sections)
    script, style = _asset("script", "report.js"), _asset("style", "report.css")
    # A second line of defence: whatever a reply holds, only our script runs, and nothing loads.
    checksum = base64.b64encode(hashlib.sha256((script.text or "").encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{checksum}'"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        Element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{verdict_text(result.verdict).capitalize()}: {result.name}"),
        style,
    )
    body = tag(
        "body",
        _header(result),
        tag("nav", tag("div", *links), aria_label="Sections"),
        tag("main", *sections),
        _footer(result),
        script,
    )
    page = tostring(tag("html", head, body, lang="en"), encoding="unicode", method="html")
    write_text(path, f"<!doctype html>\n{page}\n")


def _asset(element: str, name: str) -> Element:
    return tag(element, Path(__file__).with_name(name).read_text(encoding="utf-8"))


def _header(result: Result) -> Element:
    models = result.models.values()
    failed = sum(not model.passed for model in models)
    count = counted(len(models), "model")
    outcomes = {True: f"{count} passed", False: f"{failed:,} of {count} failed", None: count}
    seconds = (result.finished_at - result.started_at).total_seconds()
    facts = [
        outcomes[result.verdict],
        counted(len(result.rows), "row"),
        f"{result.started_at:%Y-%m-%d %H:%M %Z}",
        f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:,.0f} min",
    ]
    partial = tag("div.notice", tag("strong", "Not the whole evaluation"), bullets(result.partial))
    return tag(
        "header",
        tag(
            "h1",
            tag("span", result.name),
            badge(result.verdict),
            tag("span.badge.fair", "Partial") if result.partial else None,
        ),
        tag("p.lead", " · ".join(facts)),
        partial if result.partial else None,
    )


def _gates_section(result: Result) -> Element:
    models = sorted(enumerate(result.models.values()), key=lambda each: each[1].passed)
    return section("gates", "Gates", "", tag("div.card", *(_verdict(*each) for each in models)))


def _verdict(position: int, model: ModelResult) -> Element:
    notes = " · ".join(filter(None, [*caveats(model), reuse_text(model)]))
    name = tag(
        "div",
        tag("h3", model.label, badge(model.verdict)),
        tag("p.muted", model.model_id),
        tag("p.muted", notes) if notes else None,
    )
    return tag("article.verdict", name, tag("ul", *_gate_lines(position, model)))


def _gate_lines(position: int, model: ModelResult) -> Iterator[Element]:
    def line(passed: bool, message: str, link: Element | None = None) -> Element:
        claim, bracket, details = one_line(message, 2000).partition(" (")
        sign = tag(
            "span.sign",
            "✓" if passed else "✗",
            role="img",
            aria_label="passed" if passed else "failed",
        )
        text = tag("span", tag("strong", claim), tag("span.muted", bracket + details), " ", link)
        return tag("li.good" if passed else "li.bad", sign, text)

    if model.stopped:
        yield line(False, model.stopped)
    for gate in model.gates:
        link = tag(
            "a.to-rows",
            "Rows that got worse" if gate.flipped else "Worst rows",
            href="#rows",
            data_model=str(position),
            data_rows=",".join(map(str, gate.rows)),
        )
        yield line(gate.passed, gate.message, link if gate.rows else None)


def _publication_section(result: Result) -> Element | None:
    if (reasons := result.non_publication_reasons) is None:
        return None
    if not reasons:
        return section("publication", "Publication", "No reason stands against publication.")
    notice = tag("div.notice", tag("strong", "Not publishable"), bullets(reasons))
    return section("publication", "Publication", "", notice)


def _warnings_section(result: Result) -> Element | None:
    if not (warnings := all_warnings(result)):
        return None
    return section("warnings", "Warnings", "", tag("div.notice", bullets(warnings)))


def _footer(result: Result) -> Element:
    facts = dict(result.facts)
    for model in result.models.values():
        for key, score in model.scores.items():
            facts |= {f"{key} {name}": value for name, value in score.info.items()}
    facts["Written by"] = f"pytest-paperlab {__version__}"
    pairs = ((tag("dt", name), tag("dd", one_line(value, 500))) for name, value in facts.items())
    return tag("footer", tag("dl", *(each for pair in pairs for each in pair)))
