import random
from statistics import median

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_paperlab.results.early_stop import EarlyStop, why_not_early
from pytest_paperlab.results.gate_config import Gate

from support.verdicts import judge, model_of, right


def gates_of(*gates):
    return [Gate(**{"metric": "accuracy", **gate}) for gate in gates]


def visit(values, gates, seed, errors=()):
    """The scores seen, in a random order, before the test decided."""
    stop, seen = EarlyStop(gates, len(values)), []
    for row in random.Random(seed).sample(range(len(values)), len(values)):
        seen.append(values[row])
        stop.observe({"accuracy": values[row]}, row in errors)
        if stop.decided:
            break
    return seen


def mean(values):
    scored = [value for value in values if value is not None]
    return sum(scored) / len(scored)


@pytest.mark.parametrize("limit", ["min", "max"])
@pytest.mark.parametrize("correct", [4500, 3500])
def test_a_clear_gate_is_decided_on_few_rows(correct, limit):
    runs = [visit(right(correct, 5000), gates_of({limit: 0.8}), seed) for seed in range(21)]
    assert median(map(len, runs)) < 250
    assert all((mean(seen) > 0.8) == (correct > 4000) for seen in runs)


@pytest.mark.parametrize(
    "values",
    [right(80, 100), right(79, 100), right(48, 60) + [None] * 40, [1] * 79 + [0.04] * 21],
    ids=["at the limit", "just under", "unscored rows", "fractions"],
)
def test_the_boundary_rarely_gets_the_wrong_verdict(values):
    gates, truth = gates_of({"min": 0.8}), mean(values) >= 0.8
    wrong = sum((mean(visit(values, gates, seed)) >= 0.8) != truth for seed in range(400))
    assert wrong <= 6


def test_every_gate_must_be_decided():
    values = right(450, 500)
    assert len(visit(values, gates_of({"min": 0.5}), 0)) < 40
    assert len(visit(values, gates_of({"min": 0.5}, {"min": 0.9}), 0)) > 400
    assert len(visit(values, gates_of({"min": 0.5}, {"metric": "unscored", "min": 0}), 0)) == 500


def test_perfection_takes_every_row_and_one_miss_settles_it():
    assert len(visit([1] * 50, gates_of({"min": 1}), 0)) == 50
    assert visit(right(49, 50), gates_of({"min": 1}), 0)[-1] == 0


def test_unlucky_errors_do_not_fail_a_run_that_allows_some():
    stop = EarlyStop(gates_of({"min": 0.5}, {"metric": "error_rate", "max": 0.01}), 5000)
    seen = 0
    while not stop.decided:
        stop.observe({"accuracy": 1}, seen == 0)
        seen += 1
    assert seen == 100
    gates = gates_of({"min": 0.5}, {"metric": "error_rate", "max": 0.01})
    assert len(visit([1] * 5000, gates, 0, errors=range(2500))) < 40


def test_a_score_outside_its_range_voids_the_test():
    assert len(visit([7] * 100, gates_of({"min": 0.5}), 0)) == 100


@given(
    st.lists(st.none() | st.floats(0, 1), min_size=1, max_size=7),
    st.sampled_from(["min", "max"]),
    st.floats(-0.5, 1.5),
)
def test_what_the_remaining_rows_cannot_change_is_decided_rightly(values, name, limit):
    seen = visit(values, gates_of({name: limit}), 0)
    early, full = (judge(model_of(x), {name: limit}, intervals=False) for x in (seen, values))
    assert early.passed == full.passed


@pytest.mark.parametrize(
    ("gate", "why"),
    [
        ({"max_drop": 0.1}, "snapshot"),
        ({"min": 0.5, "no_regression": True}, "snapshot"),
        ({"min": 0.5, "by": "language"}, "`by`"),
        ({"min": 0.5, "bound": "lower"}, "`bound`"),
        ({"metric": "bleu", "min": 0.5}, "bleu is not a mean"),
        ({"metric": "cost_usd", "max": 1}, "cost_usd is not a mean"),
    ],
)
def test_other_gates_run_in_full_and_say_why(gate, why):
    assert why in why_not_early(gates_of({"min": 0.5}, gate), ["accuracy"])


def test_there_must_be_a_score_to_decide():
    errors = {"metric": "error_rate", "max": 0.1}
    assert "no gate" in why_not_early([], ["accuracy"])
    assert "no gate" in why_not_early(gates_of(errors), ["accuracy"])
    assert why_not_early(gates_of(errors, {"min": 0.5}), ["accuracy"]) is None
