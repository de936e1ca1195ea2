import json
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from pytest_paperlab import run
from pytest_paperlab.cli.main import app
from pytest_paperlab.errors import PaperlabError

from support.data import saved, workbook
from support.scripted_results import Scripted


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def init(*arguments):
    return CliRunner().invoke(app, ["init", *map(str, arguments)], catch_exceptions=False).output


def written(name="run.yaml"):
    return yaml.safe_load(Path(name).read_text(encoding="utf-8"))


def test_from_a_bare_spreadsheet_to_a_result(pytester, server, monkeypatch):
    rows = [
        [f"Review {n}: {'good' if n % 2 else 'bad'}", n, "yes" if n % 2 else "no"] for n in range(6)
    ]
    workbook(Path("My reviews.xlsx"), Q3=[["Title"], [], ["Review", "Stars", "Recommend"], *rows])
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.answer = lambda request: "Yes." if "good" in request.prompt else "No."
    command = init("My reviews.xlsx", "--model", "openai/stand-in").splitlines()[-1].split()
    assert command == ["pytest", "run.yaml"]
    result = pytester.runpytest_subprocess(*command[1:])
    result.assert_outcomes(passed=2)
    scores = json.loads(Path("results-run/results.json").read_bytes())["scores"]["stand-in"]
    assert (scores["accuracy"]["value"], scores["accuracy"]["n_scored"]) == (1, 6)


LONG = "a sentence that is plainly much too long to be a label"


@pytest.mark.parametrize(
    ("columns", "mapping", "metric"),
    [
        (
            {"ID": [1, 2, 3], "lang": ["en"] * 3, "Text": list("abc"), "label": [0, 1, 1]},
            {"input": ["Text"], "expected": "label", "id": "ID"},
            "accuracy",
        ),
        (
            {"question": list("abc"), "source": ["web"] * 3, "GoldAnswer": ["$1,200", "3.5", "7"]},
            {"input": ["question"], "expected": "GoldAnswer"},
            "numeric",
        ),
        (
            {
                "context": list("abc"),
                "question": list("def"),
                "answers": [["x", "y"], ["z"], ["w"]],
            },
            {"input": ["context", "question"], "expected": "answers"},
            "exact_match",
        ),
        (
            {"question": ["q", "r"], "answer": ["UK|Britain", "Peru"], "explanation": [LONG] * 2},
            {"input": ["question"], "expected": "answer", "answer_delimiter": "|"},
            "exact_match",
        ),
        (
            {"question": list("qrs"), **{key: [1, 2, 3] for key in "ABC"}, "answer": list("ABA")},
            {"input": ["question", "A", "B", "C"], "expected": "answer"},
            "accuracy",
        ),
        (
            {"source": ["a", "b"], "translation": ["c", "d"]},
            {"input": ["source"], "expected": "translation"},
            "chrf",
        ),
        (
            {"input": ["a", "b"], "output": [{"n": 1}, {"n": 2}]},
            {"input": ["input"], "expected": "output"},
            "json_match",
        ),
        (
            {"文章": ["a", "b"], "摘要": [LONG, LONG + "!"]},
            {"input": ["文章"], "expected": "摘要"},
            "rougeL",
        ),
        (
            {"no": [LONG] * 3, "2024: #1": ["{a}, b", "null", "null"]},
            {"input": ["no"], "expected": "2024: #1"},
            "accuracy",
        ),
        (
            {"text": list("abcd"), "label": ["A", "A*", "Ａ", "B"]},
            {"input": ["text"], "expected": "label"},
            "accuracy",
        ),
        (
            {"question": ["q", "r"], "answer": ["|x|", "x + 1"]},
            {"input": ["question"], "expected": "answer"},
            "exact_match",
        ),
        (
            {"question": ["q", "r"], "answer": [f"{LONG}\n#### 72", f"{LONG}\n#### 1,000"]},
            {"input": ["question"], "expected": "answer"},
            "numeric",
        ),
        ({"id": [1, 2], "prompt": ["a", "b"]}, {"input": ["prompt"], "id": "id"}, None),
    ],
)
def test_guesses_give_a_config_that_runs(folder, columns, mapping, metric):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    init(saved(folder, json.dumps(rows), "data.json"))
    config = written()
    assert config["mapping"] == mapping
    assert config.get("metrics", [{}])[0].get("name") == metric
    assert run("run.yaml", backend=lambda _: Scripted(str)).passed


@pytest.mark.parametrize("top", ["Exported,today\nn,Ask,Truth", ",Ask,Truth"])
def test_the_header_is_found_with_no_name_to_look_for(folder, top):
    init(saved(folder, f"{top}\n0,first,a\n1,second,b\n"))
    assert written()["mapping"] == {"input": ["Ask"], "expected": "Truth"}


def test_options_override_the_guesses(folder):
    saved(folder, "question,answer,Mine\nq,a,m\n")
    init("data.csv", "--input", "answer", "--expected", "mine", "--output", "evals/a.run.yaml")
    config = written("evals/a.run.yaml")
    assert config["dataset"] == {"path": "../data.csv"}
    assert config["mapping"] == {"input": ["answer"], "expected": "mine"}


def test_the_key_picks_the_model(folder, monkeypatch):
    data = saved(folder, "text,label\na,b\n")
    assert "OPENAI_API_KEY" in init(data, "--output", "a.yaml")
    monkeypatch.setenv("GEMINI_API_KEY", "not-a-real-key")
    assert "API_KEY" not in init(data)
    assert written()["models"][0].startswith("gemini/")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--output", "mine.yaml"], "exists, and was left alone"),
        (["--model", "gpt"], "has no provider"),
        (["--expected", "lable"], "did you mean 'label'"),
        (["--input", "label", "--expected", "label"], "would show the answer"),
    ],
)
def test_a_refusal_writes_nothing(folder, arguments, message):
    saved(folder, "mine", "mine.yaml")
    with pytest.raises(PaperlabError, match=message):
        init(saved(folder, "text,label\na,b\n"), *arguments)
    assert sorted(path.name for path in folder.iterdir()) == ["data.csv", "mine.yaml"]
    assert Path("mine.yaml").read_text() == "mine"
