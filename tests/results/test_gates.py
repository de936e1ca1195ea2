import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_paperlab.results.limits import figure
from pytest_paperlab.results.measures import run_measures

from support.verdicts import judge, model_from_text, model_of, right, rows_of


def with_replies(size, **fields):
    """A model whose replies have these values, each given as a list with one entry a row."""
    model = model_of([1] * size)
    for name, values in fields.items():
        for reply, value in zip(model.replies(), values, strict=True):
            setattr(reply, name, value)
    return model


def test_a_violation_stands_alone_and_points_to_wrong_rows():
    model = judge(model_of(right(406, 500)), {"min": 0.85})
    assert model.violations == ["accuracy 0.812 < min 0.85 (95% CI 0.78-0.85, 500/500 rows scored)"]
    assert model.gates[0].rows == list(range(406, 426))


@pytest.mark.parametrize(
    ("values", "gate", "passed"),
    [
        (right(17, 20), {"min": 0.85, "max": 0.85}, True),
        ([0.1] * 3, {"max": 0.1}, True),
        ([0.7, 0.1], {"min": 0.4}, True),
        ([0, 0], {"min": 0}, True),
        ([0, 1], {"max": 0}, False),
        ([1, 1], {"min": 0.2, "max": 0.9}, False),
        ([0, 0], {"min": 0.2, "max": 0.9}, False),
        ([None, None], {"min": 0}, False),
        ([None, None], {"max": 1, "bound": "upper"}, False),
        ([1, 1], {"min": 0.5, "bound": "lower"}, False),
        (right(15, 20), {"min": 0.85, "bound": "upper"}, True),
        (right(15, 20), {"max": 0.85, "bound": "upper"}, False),
        ([1], {"metric": "absent", "min": 0}, False),
        ([1], {"min": 0, "by": "absent"}, False),
    ],
)
def test_verdicts(values, gate, passed):
    assert judge(model_of(values), gate).passed is passed


def test_a_near_miss_shows_the_miss():
    [violation] = judge(model_of([0.849996]), {"min": 0.85}).violations
    assert violation.startswith("accuracy 0.849996 < min 0.85 ")


@given(st.floats(-100, 100), st.floats(1e-7, 1), st.sampled_from([-1, 1]))
def test_a_printed_value_is_on_its_own_side_of_the_limit(limit, distance, side):
    assert (float(figure(limit + side * distance, limit)) - limit) * side > 0


def test_a_bound_works_without_reported_intervals():
    gate = {"min": 0.6, "bound": "lower"}
    assert judge(model_of(right(15, 20)), gate, intervals=False).violations == [
        "accuracy lower bound 0.550 < min 0.6 (estimate 0.750, 95% CI 0.55-0.90, 20/20 rows scored)"
    ]


def test_a_max_points_to_the_highest_rows():
    model = judge(model_of([0.1, 0.9, 0.5], higher_is_better=False), {"max": 0.2})
    assert model.gates[0].rows == [1, 2]


def test_a_score_without_row_scores_still_points_to_wrong_rows():
    model = judge(model_from_text("f1", "abab", "abba"), {"metric": "f1", "min": 0.9})
    assert model.gates[0].rows == [2, 3]


def test_a_model_with_no_outcomes_never_passes():
    assert not judge(model_of([1], visited=[]), {"metric": "error_rate", "max": 1}).passed


def test_errors_fail_by_default_and_come_first_if_they_explain_the_score():
    errors = {5: "timed out"} | dict.fromkeys(range(6, 10), "HTTP 500:\n\x1b[31mdown")
    model = judge(model_of(right(5, 10), errors=errors), {"min": 0.9})
    assert model.violations[0] == (
        "error_rate 0.500 > max 0 (5/10 rows had an error; "
        r"rows r6, r7, r8 and 1 more: HTTP 500: \x1b[31mdown)"
    )
    assert model.gates[0].rows == [5, 6, 7, 8, 9]
    assert model.violations[1].endswith("10/10 rows scored, 5 errors)")


def test_a_score_that_errors_cannot_explain_comes_first():
    model = judge(model_of(right(5, 10), errors={9: "timed out"}), {"min": 0.9})
    assert [gate.metric for gate in model.gates] == ["accuracy", "error_rate"]


@pytest.mark.parametrize(
    ("limits", "passed"), [({"max": 0.1}, True), ({"max": 0.09}, False), ({"min": 0}, False)]
)
def test_only_a_max_replaces_the_default_error_gate(limits, passed):
    model = model_of(right(9, 10), errors={9: "timed out"})
    assert judge(model, {"metric": "error_rate", **limits}).passed is passed


def test_every_slice_is_held_to_the_gate_and_blanks_form_one():
    rows = rows_of(8, language=["en", "en ", "de", "de", None, " ", "fr", "fr"])
    model = model_of([1, 1, 1, 0, 0, 0, None, None])
    judge(model, {"min": 0.7, "by": "language"}, rows=rows, intervals=False)
    assert model.violations == [
        "accuracy was not measured for language=fr, so it cannot meet min 0.7 (0/2 rows scored)",
        "accuracy 0.000 < min 0.7 for language=(blank) (2/2 rows scored)",
        "accuracy 0.500 < min 0.7 for language=de (2/2 rows scored)",
    ]
    assert model.gates[2].rows == [3]


def test_a_corpus_score_is_recomputed_for_each_slice():
    rows = rows_of(6, part=list("xxxyyy"))
    gate = {"metric": "f1", "min": 0.9, "by": "part"}
    [violation] = judge(model_from_text("f1", "abaaaa", "abaaab"), gate, rows=rows).violations
    assert violation.startswith("f1 0.400 < min 0.9 for part=y ")


def test_thousands_of_slices_give_a_few_lines():
    rows = rows_of(2000, user=[f"u{row}" for row in range(2000)])
    model = judge(model_of(right(500, 2000)), {"min": 0.5, "by": "user"}, rows=rows, resamples=100)
    assert model.violations[10:] == [
        "accuracy also fails for 1,490 more of the 2,000 values of user"
    ]
    judge(model, {"min": 0, "by": "user"}, rows=rows)
    assert model.passed
    assert model.gates[0].message.endswith("closest of 2,000 slices")


@pytest.mark.parametrize("partial", [None, "a sample of 2 of 4 rows"])
def test_only_a_sample_may_miss_a_slice(partial):
    model = model_of([1] * 4, visited=[0, 1])
    model.partial = partial
    judge(model, {"min": 0.5, "by": "part"}, rows=rows_of(4, part=list("aabb")))
    assert model.passed is bool(partial)


def test_run_measures():
    latencies = np.random.default_rng(0).random(8).tolist()
    model = with_replies(
        8, latency_s=latencies, cost_usd=[0.25] * 8, finish_reason=["length"] * 2 + ["stop"] * 6
    )
    assert run_measures(model) == pytest.approx(
        {
            "error_rate": 0,
            "truncated_rate": 0.25,
            "latency_p50_s": np.median(latencies),
            "latency_p95_s": np.quantile(latencies, 0.95),
            "cost_usd": 2,
        }
    )
    nothing = run_measures(model_of([0], errors={0: "refused"}))
    assert nothing == dict.fromkeys(nothing) | {"error_rate": 1}


def test_latency_by_slice_marks_reused_replies():
    model = with_replies(4, latency_s=[1, 1, 3, 5], reused=[False, False, True, False])
    gate = {"metric": "latency_p50_s", "max": 2, "by": "part"}
    assert judge(model, gate, rows=rows_of(4, part=list("aabb"))).violations == [
        "latency_p50_s 4.000 > max 2 for part=b "
        "(2 replies, 1 of them reused, with the latency they first had)"
    ]


def test_the_bound_of_a_percentile_needs_enough_replies():
    gate = {"metric": "latency_p95_s", "max": 196, "bound": "upper"}
    [violation] = judge(with_replies(10, latency_s=[1] * 10), gate).violations
    assert "too few for an interval" in violation
    [violation] = judge(with_replies(200, latency_s=range(1, 201)), gate).violations
    assert violation.startswith("latency_p95_s upper bound 197.000 > max 196 (estimate 190.050, ")


def test_the_bound_of_a_rate_is_wilsons():
    gate = {"metric": "error_rate", "max": 0.01, "bound": "upper"}
    assert judge(model_of([1] * 100), gate).violations[0].startswith("error_rate upper bound 0.037")
    assert judge(model_of([1] * 400), gate).passed


@pytest.mark.parametrize(
    ("tokens", "why"), [(5, "`price: {input:"), (None, "without token counts")]
)
def test_an_unknown_cost_fails_and_says_why(tokens, why):
    model = with_replies(2, cost_usd=[0, None], input_tokens=[tokens] * 2, output_tokens=[1, 1])
    [violation] = judge(model, {"metric": "cost_usd", "max": 100}).violations
    assert violation.startswith("cost_usd was not measured")
    assert why in violation
