from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pytest

from pytest_paperlab import PaperlabError, metric
from pytest_paperlab.prompts.metrics import available_metrics

from support.scoring import evaluate, samples


@metric
def is_short(sample: "Sample", limit: int = 3, strict=False):  # noqa: F821
    """Few characters."""
    return len(sample.output) <= limit - strict


def returning(result, **declared):
    return metric(name="mine", **declared)(lambda sample: result)()


def plugin(*offered):
    return SimpleNamespace(pytest_paperlab_metrics=lambda: offered)


def test_parameters_are_options_and_no_answer_is_needed():
    rows = [("abc", None), ("abcd", None), (None, None)]
    for options, expected in [({}, [1, 0, 0]), ({"limit": 4}, [1, 1, 0])]:
        entry = {"name": "is_short", **options}
        model = evaluate(entry, rows, metrics=[is_short], mapping={"input": "n"})
        assert model.scores["is_short"].per_row.tolist() == expected
    assert is_short.__doc__ == "Few characters."


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"limt": 1}, "did you mean 'limit'"),
        ({"limit": "x"}, "integer"),
        ({"strict": "no"}, "bool"),
    ],
)
def test_options_are_checked(options, complaint):
    with pytest.raises(PaperlabError, match=complaint):
        evaluate({"name": "is_short", **options}, [("a", "a")], metrics=[is_short])


def test_a_sample_shows_its_row():
    seen = []
    look = metric(name="look", needs_expected=True)(lambda sample: seen.append(sample))
    model = evaluate("look", [("x", None), ("<think>hm</think>y", "z")], metrics=[look])
    assert [(each.input, each.output, each.expected, each.fields) for each in seen] == [
        ("1", "y", ("z",), {"n": "1", "answer": "z"})
    ]
    assert model.scores["look"].value is None


@pytest.mark.parametrize("result", [Decimal(1), np.float32(1), np.int64(1), np.True_, True])
def test_any_kind_of_number_becomes_a_float(result):
    (sample,) = samples([("a", "a")])
    assert repr(returning(result).row_score(sample)) == "1.0"


@pytest.mark.parametrize(
    "result",
    [float("nan"), Decimal("NaN"), float("inf"), "1", np.str_("1"), [1], 7, -0.1],
    ids=repr,
)
def test_what_is_no_score_is_an_error_naming_the_row(result):
    with pytest.raises(PaperlabError, match="metric mine, row 2: returned"):
        returning(result).score(samples([(None, "a"), ("a", "a")]), 2)


def test_an_exception_is_an_error_naming_the_row():
    first = metric(name="first")(lambda sample: sample.output == sample.expected[0])
    with pytest.raises(PaperlabError, match=r"first, row 2: raised IndexError.*needs_expected"):
        evaluate("first", [("a", "a"), ("b", None)], metrics=[first])


def test_a_failed_request_never_improves_a_score():
    rows = samples([("a", "a"), (None, "a")])
    assert returning(0, higher_is_better=False).score(rows, 2).per_row.tolist() == [0, 1]
    unbounded = returning(70, bounded=False, higher_is_better=False)
    result = unbounded.score(rows, 2)
    assert (result.value, result.n_scored, result.is_share) == (70, 1, False)
    assert not unbounded.row_mean


async def waits(sample):
    return 1


@pytest.mark.parametrize(
    "function", [waits, lambda: 1, lambda sample, label="": 1, lambda sample, **options: 1]
)
def test_a_function_that_cannot_be_a_metric_is_refused(function):
    with pytest.raises(PaperlabError, match="metric mine"):
        metric(name="mine")(function)


def test_the_nearest_plugin_wins():
    outer, inner = (metric(name="f1")(lambda sample: 1) for _ in range(2))
    assert available_metrics([plugin(outer), plugin(inner, is_short)])["f1"] is inner


@pytest.mark.parametrize(
    ("offered", "complaint"),
    [(len, "decorated with @metric"), (metric(name="cost_usd")(lambda sample: 1), "rename")],
)
def test_what_a_plugin_may_not_offer(offered, complaint):
    with pytest.raises(PaperlabError, match=complaint):
        available_metrics([plugin(offered)])


def test_from_a_conftest(pytester, server, workers):
    pytester.makeconftest(
        """
        from decimal import Decimal
        from pytest_paperlab import metric

        @metric(bounded=False, higher_is_better=False)
        def length(sample):
            return Decimal(len(sample.output))

        def pytest_paperlab_metrics():
            return [length]
        """
    )
    pytester.makefile(".csv", data="q\nab\nabcde")
    pytester.makefile(
        ".yaml",
        run=f"""
        dataset: {{path: data.csv}}
        mapping: {{input: q}}
        prompt: "{{q}}"
        models: [{{id: openai/echo, params: {{api_base: "{server.url}", api_key: none}}}}]
        metrics: [length]
        gates: [{{metric: length, max: 3}}]
        """,
    )
    result = pytester.runpytest_subprocess(*workers)
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*echo: length 3.5* > max 3*"])
