"""report.html in real Chromium. Needs playwright, and chromium on PATH or in $CHROMIUM."""

import os
import shutil

import pytest

from pytest_paperlab.reports.html import write_html
from pytest_paperlab.results.result import Outcome, Step

from support.hostile_result import SHOWN, hostile_result
from support.verdicts import judge, model_of, result_of, right, rows_of

pytestmark = pytest.mark.opt_in

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "install Chromium, or name its program in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def show(chromium, tmp_path):
    """Open a result's report. A script error or a request for anything else fails the test."""
    path, problems, pages = tmp_path / "report.html", [], []

    def show(result, **options):
        write_html(path, result)
        pages.append(page := chromium.new_page(**options))
        page.set_default_timeout(10_000)
        page.on("pageerror", problems.append)
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda each: each.url == path.as_uri() or problems.append(each.url))
        page.goto(path.as_uri())
        return page

    yield show
    for page in pages:
        page.close()
    assert problems == []


def two_models():
    large = model_of(right(58, 60), "large")
    small = model_of(right(50, 60), "small", errors={59: "HTTP 500"}, varying_rows=[7])
    small.outcomes[50].output = "a Needle in the reply"
    small.outcomes[50].transcript = [
        Step("user", "Book me a seat to Oslo"),
        Step("call", 'book({"to": "Bergen"})', "to should be Oslo", '"to": "Bergen"'),
    ]
    small.judgments = {"llm_judge": [Outcome(50, "Wrong city. Score: 1")]}
    rows = rows_of(60, language=["en", "de"] * 30)
    return result_of(rows, *(judge(model, {"min": 0.9}) for model in (large, small)))


def ids(page):
    return page.locator(".rows tbody th").all_inner_texts()


def span(start, stop):
    return [f"r{row}" for row in range(start, stop)]


def test_filters_search_and_pages(show):
    page = show(two_models())
    assert page.locator(".rows thead th").all_inner_texts()[-2:] == ["large", "small"]
    assert ids(page) == span(0, 25)
    page.get_by_role("button", name="Next").click()
    assert ids(page) == span(25, 50)
    for label, expected in {
        "Failed only": span(50, 60),
        "Errors": ["r59"],
        "Models disagree": span(50, 58),
        "Varies between repeats": ["r7"],
    }.items():
        page.get_by_label(label).check()
        assert ids(page) == expected
        page.get_by_label(label).uncheck()
    page.get_by_label("Order").select_option("Worst first")
    assert ids(page)[:3] == ["r59", "r58", "r50"]
    page.get_by_label("Search").fill("needle language=en")
    assert ids(page) == ["r50"]
    page.get_by_label("Model", exact=True).select_option("large")
    assert page.get_by_role("status").inner_text() == "No row matches"


def test_a_gate_leads_to_its_rows(show):
    page = show(two_models())
    page.locator("li", has_text="accuracy 0.833").get_by_role("link").click()
    assert ids(page) == span(50, 60)
    page.get_by_role("button", name="Show all rows").click()
    assert ids(page) == span(0, 25)


def test_a_transcript_opens_by_keyboard_with_the_argument_marked(show):
    page = show(two_models())
    page.keyboard.press("/")
    page.keyboard.type("needle")
    assert not page.locator("mark").is_visible()
    for _ in range(15):
        page.keyboard.press("Tab")
        if page.locator(".toggle:focus").count():
            break
    page.keyboard.press("Enter")
    assert page.locator("mark:visible").inner_text() == '"to": "Bergen"'
    assert page.get_by_text("to should be Oslo").is_visible()
    assert page.get_by_text("Wrong city. Score: 1").is_visible()


@pytest.mark.parametrize("bypass_csp", [False, True], ids=["as written", "without its policy"])
def test_hostile_replies_stay_text(show, bypass_csp):
    page = show(hostile_result(), bypass_csp=bypass_csp)
    page.locator(".toggle").first.click()
    assert page.evaluate("window.ran") is None
    assert page.locator("img").count() == 0
    assert page.locator("mark").inner_text() == SHOWN
    assert page.locator("blockquote .text").inner_text() == SHOWN


def test_the_verdict_shows_with_scripts_blocked(show):
    page = show(two_models(), java_script_enabled=False)
    assert page.get_by_text("accuracy 0.833 < min 0.9").is_visible()
    assert not page.get_by_text("Worst rows").first.is_visible()


def test_light_and_dark(show):
    def brightness(scheme):
        page = show(two_models(), color_scheme=scheme)
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").partition(",")[0])

    assert brightness("dark") < 50 < 200 < brightness("light")


@pytest.mark.parametrize("result", [two_models, hostile_result])
def test_a_phone_scrolls_tables_and_not_the_page(show, result):
    page = show(result(), viewport={"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_100_000_rows_of_three_models(show):
    models = [model_of(right(99_000 + n, 100_000), f"m{n}") for n in range(3)]
    page = show(result_of(rows_of(100_000), *models))
    assert page.get_by_text("This page holds 5,000 of the 100,000 rows").is_visible()
    page.get_by_label("Failed only").check()
    assert page.get_by_role("status").inner_text() == "1–25 of 1,000"
