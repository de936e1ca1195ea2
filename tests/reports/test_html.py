import json
from html.parser import HTMLParser

import pytest

from pytest_paperlab.reports.html import browser, write_html
from pytest_paperlab.results.result import Rows

from support.hostile_result import SHOWN, hostile_result
from support.verdicts import judge, model_from_text, model_of, result_of, right, rows_of


class Page(HTMLParser):
    """What a reader gets without scripts, and the data that the script would get."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.data = [], [], [None]
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        tag, attributes = self.tags[-1] if self.tags else ("", {})
        if attributes.get("id") == "row-data":
            self.data = json.loads(data)
        elif tag not in ("script", "style"):
            self.texts.append(data)

    def field(self, name):
        return [value for batch in self.data[1:] for value in batch[name]]


@pytest.fixture
def page_of(tmp_path):
    def page_of(result):
        write_html(tmp_path / "report.html", result)
        return Page(tmp_path / "report.html")

    return page_of


def test_the_verdict_comes_first_and_needs_no_script(page_of):
    rows = rows_of(40, language=["en", "de"] * 20)
    good, poor = (judge(model_of(right(n, 40), f"m{n}"), {"min": 0.8}) for n in (38, 21))
    page = page_of(result_of(rows, good, poor))
    in_order = [
        "Failed: run.yaml",
        "accuracy 0.525 < min 0.8",
        "accuracy 0.950 >= min 0.8",
        "+0.425",
        "significant",
        "de 20 0.950 0.500",
        "unknown",
    ]
    places = [page.text.index(text) for text in in_order]
    assert places == sorted(places)


def test_hostile_text_stays_text_and_nothing_is_loaded(page_of):
    page = page_of(hostile_result())
    assert [tag for tag, _ in page.tags if tag in ("script", "img", "link")] == ["script"] * 2
    assert not any("src" in each or each.get("href", "#")[0] != "#" for _, each in page.tags)
    assert f"Not publishable {SHOWN}" in page.text
    assert page.field("input") == [SHOWN] * 4
    assert "".join(page.texts).replace("\n", "").isprintable()


def test_a_large_run_keeps_its_failures_and_says_what_is_left_out(page_of):
    model = model_of(right(11_990, 12_000))
    page = page_of(result_of(rows_of(12_000), model))
    assert page.field("index")[:10] == list(range(11_990, 12_000))
    assert len(page.field("index")) == 5000
    assert "holds 5,000 of the 12,000 rows, failed ones first (10 failed)" in page.text


def test_long_texts_are_bounded_and_keep_their_ends(page_of, monkeypatch):
    monkeypatch.setattr(browser, "MOST_CHARACTERS", 300_000)
    rows = Rows(rows_of(500).ids, ["start" + "x" * 50_000 + "end"] * 500, [""] * 500)
    inputs = page_of(result_of(rows, model_of([1] * 500))).field("input")
    assert len(inputs) == 100
    assert inputs[0].replace("x", "") == "start\n[46,008 characters left out]\nend"


def test_wrong_rows_are_known_with_f1_alone(page_of):
    page = page_of(result_of(rows_of(4), model_from_text("f1", "abab", "abaa")))
    assert page.field("index")[0] == 3


def test_a_confusion_matrix_of_many_labels_loses_no_row(page_of):
    gold = [f"c{row % 20:02}" for row in range(40)]
    model = model_from_text("accuracy", [*gold[:-1], "?"], gold)
    page = page_of(result_of(rows_of(40), model))
    assert f"(8 others) {'0 ' * 12}15 1" in page.text


@pytest.mark.parametrize(
    "model",
    [
        model_of([1, 1], visited=[]),
        model_of([None, None]),
        model_of([1, 1]),
        model_of([-3e9, -3e9], is_share=False),
    ],
    ids=["no outcomes", "unmeasured", "perfect", "unbounded"],
)
def test_degenerate_results_have_a_report(page_of, model):
    verdict = "Passed" if judge(model, {"min": 0}).passed else "Failed"
    assert page_of(result_of(rows_of(2), model)).texts[1] == f"{verdict}: run.yaml"
