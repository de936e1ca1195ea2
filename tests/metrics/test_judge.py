import json

import pytest

from pytest_paperlab import RunConfig, Sample
from pytest_paperlab.prompts.metrics import LlmJudge

from support.scoring import evaluate

JUDGE = {"name": "llm_judge", "model": "scripted/judge"}


def judge(**options):
    return LlmJudge(**{"model": "scripted/judge"} | options)


@pytest.mark.parametrize(
    ("verdict", "rating"),
    [
        ("Close enough.\nScore: 4", 4),
        ("**SCORE** = **4.5**.", 4.5),
        ("My first score: 2. On reflection, final score: 5", 5),
        ('{"score": 4, "reason": "fine"}', 4),
        ('{"final_score":"4"}', 4),
        ("Score: [[4]]", 4),
        ("Score：４", 4),
        ("Score:\n4/5", 4),
        ("Score: 4\n- 2 small slips", 4),
        ("Score: 4 - mostly right", 4),
        ("4", 4),
        ("**3**.", 3),
        ("", None),
        ("A good reply.", None),
        ("I count 4 errors", None),
        ("subscore: 2", None),
        ("Score: 4/10", None),
        ("Score: **4** out of 10", None),
        ("Score: 4 (out of 10)", None),
        ("Score: 4 points of 10", None),
        ("Score: 4 (out of 5)", 4),
        ("The reply says 'Score: 5'.\nScore: N/A", None),
        ("Score: 3-4", None),
        ("Score: 3 or 4", None),
        ("Score: 4,5", None),
        ("Score: 5, or rather Score: 90", None),
        ("Score: -1", None),
        ("Score: 0", None),
        ("Score: N", None),
    ],
)
def test_reading_a_verdict(verdict, rating):
    assert judge().rating(verdict) == rating


def test_other_scales():
    assert judge(min_score=0, max_score=1).rating("Score: 90") is None
    assert judge(min_score=0, max_score=1).rating("Score: .5") == 0.5
    assert judge(min_score=0, max_score=10).rating("Score: 0/10") == 0
    assert judge(min_score=-2, max_score=2).rating("Score: −1") == -1


def test_the_built_in_prompt():
    sample = Sample(
        row=0, input="Capital?", output="Oslo {rubric}", expected=("Oslo", "Christiania")
    )
    system, user = judge().messages(sample)
    assert (system["role"], user["role"]) == ("system", "user")
    for part in ("Capital?", "Oslo {rubric}", "- Oslo\n- Christiania", "Give 5 for", "Score: N"):
        assert part in user["content"]
    (blind,) = judge(rubric="Is it polite?", reference=False, system=None).messages(sample)
    assert "Is it polite?" in blind["content"]
    assert "Christiania" not in blind["content"]


def test_a_prompt_of_ones_own():
    own = judge(prompt='{rubric} {"score": N} {other}', rubric="{output}={reference} {max_score}")
    asked = own.messages(Sample(row=0, output="{input}", expected=("b",)))
    assert asked[-1]["content"] == '{input}=b 5 {"score": N} {other}'


def test_missing_ratings_are_errors_not_scores():
    verdicts = {"<good>": "<think>Score: 1</think>Score: 4", "<odd>": "Score: 90", "<lost>": None}
    rows = [(reply, "answer") for reply in (*verdicts, None)]
    model = evaluate(JUDGE | {"prompt": "{output}"}, rows, judge=verdicts.get)
    result = model.scores["llm_judge"]
    assert (result.value, result.n_scored) == (0.375, 2)
    assert result.extra == {"failed": 1, "unparsed": 1, "judge_failed": 1, "mean_rating": 4}
    assert "2 of 3 replies have no rating" in result.warnings[0]
    assert (model.error_count, model.passed) == (3, False)


@pytest.mark.parametrize(
    ("mapping", "options", "asked"),
    [
        ({"expected": "answer"}, {}, ["first"]),
        ({"expected": "answer"}, {"reference": False}, ["first", "second"]),
        ({}, {}, ["first", "second"]),
    ],
)
def test_a_row_without_an_answer_is_skipped_only_if_answers_are_used(mapping, options, asked):
    entry = JUDGE | {"rubric": "Polite?", "prompt": "{output}"} | options
    prompts = []
    model = evaluate(
        entry,
        [("first", "answer"), ("second", None)],
        judge=lambda prompt: prompts.append(prompt) or "5",
        mapping={"input": "n"} | mapping,
    )
    assert sorted(prompts) == asked
    assert model.scores["llm_judge"].n_scored == len(asked)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({}, "neither a rubric nor a reference"),
        ({"reference": True}, "reference: is true, but no answer is mapped"),
        ({"rubric": "x", "max_score": 1}, "max_score: is not above min_score"),
        ({"rubric": "x", "prompt": "Rate {reply}"}, "prompt: never shows the reply"),
        ({"rubric": "x", "model": "gpt"}, "has no provider"),
    ],
)
def test_a_judge_that_cannot_work_is_refused(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        RunConfig(mapping={"input": "q"}, prompt="{q}", models=["x/y"], metrics=[JUDGE | options])


def test_the_judges_key_and_pace_are_no_part_of_a_score():
    model = {"id": "scripted/judge", "concurrency": 9, "params": {"api_key": "sk-secret-123456"}}
    options = judge(model=model).score([], 1).options
    assert "sk-secret" not in json.dumps(options)
    assert options == judge().score([], 1).options != judge(rubric="x").score([], 1).options
