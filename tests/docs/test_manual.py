"""The manual's examples run, and its links and options exist."""

import json
import re
import sys
from pathlib import Path

import pytest
import yaml

from pytest_paperlab import RunConfig
from pytest_paperlab.plugin import options
from pytest_paperlab.results.gate_config import RUN_MEASURES

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page):
    """The language, file name (or nothing) and text of each example."""
    return BLOCK.findall(text_of(page))


def pages(condition=lambda page: True):
    return pytest.mark.parametrize("page", list(filter(condition, PAGES)), ids=lambda p: p.name)


@pages(lambda page: any(name for _, name, _ in blocks(page)))
def test_the_files_of_a_page_make_a_suite_that_passes(pytester, server, monkeypatch, page):
    glad = ("lasts", "schnell")
    server.answer = lambda r: "Positive." if any(word in r.prompt for word in glad) else "negative"
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    files = {name: text for _, name, text in blocks(page) if name}
    for name, text in files.items():
        (pytester.path / name).parent.mkdir(exist_ok=True)
        (pytester.path / name).write_text(text, encoding="utf-8")
    assert pytester.runpytest_subprocess().ret == pytest.ExitCode.OK
    if "script.py" in files:
        assert pytester.run(sys.executable, "script.py").outlines[0] == "True 1.0"


@pages(blocks)
def test_examples_parse_and_parts_of_a_run_yaml_are_valid(page):
    for language, name, text in blocks(page):
        if language == "python":
            compile(text, page.name, "exec")
        elif language == "json":
            json.loads(text)
        elif language == "yaml":
            part = yaml.safe_load(text)
            is_part = isinstance(part, dict) and set(part) <= set(RunConfig.model_fields)
            if is_part and not name:
                assert completed(part)


def completed(part):
    """A run.yaml around a part of one, with whatever its gates and prompt refer to."""
    mapping = part.get("mapping", {"input": "text", "expected": "answer"})
    gates = part.get("gates", [])
    labels = {label for gate in gates for label in gate.get("models", [])} or {"m"}
    named = {gate["metric"] for gate in gates} - set(RUN_MEASURES)
    rest = {
        "mapping": mapping,
        "prompt": f"{{{mapping['input']}}}",
        "models": [f"openai/{label}" for label in labels],
        "metrics": [{"name": "exact_match", "label": key} for key in named],
    }
    return RunConfig(**rest | part)


@pages()
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", text_of(page))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)$", text_of(path), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_manual_names_every_option_and_no_other():
    def named(text):
        return set(re.findall(r"--paperlab-[a-z-]+[a-z]", text))

    real = named(text_of(Path(options.__file__)))
    assert named(text_of(ROOT / "docs/pytest.md")) == real
    assert named("".join(map(text_of, PAGES))) == real
