import re
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.reports.figures import cost_text, number_text
from pytest_paperlab.reports.markdown import (
    MAX_FILE_BYTES,
    append_summary,
    markdown_section,
    refusal_section,
)

from support.scripted_results import numbered_rows, right_below, scripted_result

GATES = [{"metric": "exact_match", "min": 0.7}]


def test_a_section_tells_the_whole_story():
    result = scripted_result({"a": right_below(15), "b": right_below(9)}, gates=GATES)
    result.models["b"].gates = [replace(gate, flipped=True) for gate in result.models["b"].gates]
    result.models["a"].replies_reused = 3
    result.partial, result.non_publication_reasons = ["c: not run"], ["debug_run"]
    section = markdown_section(result)
    title, _, violation, *_ = section.splitlines()
    assert title == "## ❌ Failed: `config` (partial)"
    assert violation.startswith("- `b: exact_match 0.450 < min 0.7")
    assert re.search(r"\| `a` \| passed \| 0.750 \[.*\] \| 20 \| \\\$0.2400 \| 3 saved", section)
    for part in (
        "c: not run",
        "debug_run",
        "a - b = +0.300",
        "got worse",
        "| `r9` | `9` | `yes` |",
    ):
        assert part in section


def test_hostile_text_is_only_ever_code():
    texts = [
        "@all #1 www.x.com",
        "</table><img src=x>",
        "a | b \\| c",
        "`` ` [x](y)",
        "\x1b\ud800\n# x",
    ]
    label = "@team | <b>`"
    result = scripted_result({label: lambda text: texts[int(text)]}, numbered_rows(5), gates=GATES)
    section = markdown_section(result) + refusal_section(label, "\n".join(texts))
    tokens = MarkdownIt().enable("table").parse(section.encode().decode())
    inline = [child for token in tokens for child in token.children or ()]
    assert {token.type for token in inline} == {
        "text",
        "code_inline",
        "strong_open",
        "strong_close",
    }
    assert not any(token.type == "html_block" for token in tokens)
    assert not re.search("[@<#]|www", "".join(t.content for t in inline if t.type == "text"))
    code = [token.content for token in inline if token.type == "code_inline"]
    assert all(code.count(text) == 2 for text in texts[:4])


def test_a_section_is_bounded():
    result = scripted_result({"a": lambda _: "x" * 100_000}, gates=GATES)
    result.models = dict.fromkeys(map(str, range(200)), result.models["a"])
    section = markdown_section(result)
    assert len(section) < 65_536
    assert section.endswith("the full report has it.\n")


def test_a_full_summary_keeps_failures_and_says_what_it_left_out(tmp_path):
    path = tmp_path / "summary.md"
    path.write_text("An earlier step's text.\n" * 10_000)
    passed = markdown_section(scripted_result({"a": right_below(20)})) + "é" * 50_000
    append_summary(path, [passed] * 10 + [refusal_section("last.yaml", "broken")])
    text = path.read_text(encoding="utf-8")
    assert path.stat().st_size < MAX_FILE_BYTES
    assert text.startswith("An earlier step's text.")
    assert "Failed: `last.yaml`" in text
    assert "2 evaluations, of which 0 failed" in text
    with pytest.raises(PaperlabError, match="cannot write"):
        append_summary(tmp_path, [passed])


def test_rounding_never_makes_a_figure_perfect_or_free():
    values = [1, 0.99996, 0.75, 0.00004, 0, None]
    assert list(map(number_text, values)) == [
        *("1.000", "0.99996", "0.750", "4e-05", "0.000", "not measured")
    ]
    assert list(map(cost_text, [None, 0, 0.00001, 1234.5])) == [
        *("unknown", "$0.00", "under $0.0001", "$1,234.50")
    ]


def test_a_worst_row_shows_the_repeat_that_was_wrong_too():
    replies = iter(["yes", "no"])
    result = scripted_result(
        {"m": lambda _: next(replies)}, numbered_rows(1), gates=GATES, repeats=2
    )
    assert "| `yes`, `no` |" in markdown_section(result)
