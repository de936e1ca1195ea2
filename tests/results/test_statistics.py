import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pytest_paperlab.results.statistics import (
    add_intervals,
    adjusted,
    compare_models,
    intervals,
    is_significant,
    wilson_interval,
)
from pytest_paperlab.results.statistics_config import StatisticsConfig

from support.verdicts import DEFAULTS, mean_score, model_from_text, model_of, right

METHODS = ["permutation", "bootstrap"]


def interval_of(values, **config):
    return intervals([mean_score(values)], StatisticsConfig(**config))[0]


def compare(*models, **config):
    return compare_models(models, StatisticsConfig(**config))


def test_the_reference_values_of_the_format():
    assert interval_of(right(15, 20)) == pytest.approx((0.55, 0.90))
    [pair] = compare(model_of(right(15, 20), "a"), model_of(right(9, 20), "b"))
    assert pair.p_value == 38 / 1001
    assert (pair.difference, pair.significant) == (pytest.approx(0.3), True)


@pytest.mark.parametrize("size", [7, 333, 70_001])
def test_chunked_draws_equal_one_draw_at_a_time(size):
    values = np.random.default_rng(size).random(size)
    values[::3] = np.nan
    generator = np.random.default_rng(5)
    draws = (values[generator.integers(0, size, size)] for _ in range(100))
    means = [np.nanmean(draw) for draw in draws if not np.isnan(draw).all()]
    expected = np.quantile(means, [0.05, 0.95])
    assert interval_of(values, seed=5, resamples=100, confidence=0.9) == pytest.approx(expected)


def test_the_interval_agrees_with_scipy():
    values = np.random.default_rng(1).beta(2, 5, 150)
    theirs = stats.bootstrap((values,), np.mean, method="percentile", rng=2).confidence_interval
    assert interval_of(values, resamples=10_000) == pytest.approx(tuple(theirs), abs=0.002)


@pytest.mark.parametrize("seed", range(3))
def test_the_permutation_test_agrees_with_scipys_exact_one(seed):
    a, b = np.random.default_rng(seed).random((2, 9)) * [[1], [0.7]]
    exact = stats.permutation_test((a - b,), np.mean, permutation_type="samples").pvalue
    [pair] = compare(model_of(a, "a"), model_of(b, "b"), resamples=40_000)
    assert pair.p_value == pytest.approx(exact, abs=0.01)


@given(st.integers(1, 5000), st.floats(0, 1), st.sampled_from([0.5, 0.9, 0.95, 0.999]))
def test_wilson_agrees_with_scipy(count, share, confidence):
    successes = round(share * count)
    theirs = stats.binomtest(successes, count).proportion_ci(confidence, "wilson")
    assert wilson_interval(successes, count, confidence) == pytest.approx(tuple(theirs))


def test_rows_that_all_agree_give_no_certainty():
    assert interval_of([1, 1, None]) == pytest.approx((0.342, 1), abs=0.001)
    assert interval_of([0, 0]) == pytest.approx((0, 0.658), abs=0.001)
    assert interval_of([0.5, None]) == pytest.approx((0.055, 0.945), abs=0.001)
    perfect = model_from_text("f1", ["a", "b"], ["a", "b"]).scores["f1"]
    assert intervals([perfect], DEFAULTS) == [pytest.approx((0.342, 1), abs=0.001)]
    assert wilson_interval(0, 0) is None


def test_intervals_are_added_only_where_they_are_lacking_and_wanted():
    own, empty = mean_score(right(5, 9), ci_low=0.1, ci_high=0.2), mean_score([None] * 9)
    plain = mean_score(right(5, 9))
    add_intervals([plain], StatisticsConfig(intervals=False))
    assert plain.ci_low is None
    add_intervals([own, empty, plain], StatisticsConfig(seed=-3))
    assert (own.ci_low, own.ci_high, empty.ci_low) == (0.1, 0.2, None)
    assert plain.ci_low < 5 / 9 < plain.ci_high


def test_intervals_cover_the_truth():
    samples = np.random.default_rng(0).random((600, 200)) < 0.7
    found = intervals([mean_score(sample) for sample in samples], DEFAULTS)
    assert 0.92 <= np.mean([low <= 0.7 <= high for low, high in found]) <= 0.98


@pytest.mark.parametrize("method", METHODS)
def test_equal_models_rarely_differ_significantly(method):
    samples = np.random.default_rng(0).random((400, 2, 80))
    found = [
        compare(model_of(a, "a"), model_of(b, "b"), significance=method, resamples=200, seed=seed)
        for seed, (a, b) in enumerate(samples)
    ]
    assert 0.02 <= np.mean([pair.significant for [pair] in found]) <= 0.08


def test_three_wins_in_three_rows_prove_nothing():
    [pair] = compare(model_of([1] * 3, "a"), model_of([0] * 3, "b"), significance="bootstrap")
    assert (pair.p_value, pair.significant) == (0.25, False)


def test_corrections():
    p_values = [0.04, 0.01, 0.03, 0.6]
    assert adjusted(p_values, "holm") == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert adjusted(p_values, "bonferroni") == pytest.approx([0.16, 0.04, 0.12, 1])
    assert adjusted(p_values, "none") == p_values
    assert not is_significant(0.05, 0.95)


@pytest.mark.parametrize(
    ("baseline", "pairs"), [(None, "ab ac bc"), ("b", "ab cb"), ("deselected", "ab ac bc")]
)
def test_which_pairs_are_tested(baseline, pairs):
    models = [model_of(right(n, 30), label) for label, n in zip("abc", (30, 20, 5), strict=True)]
    found = compare(*models, baseline=baseline, correction="bonferroni")
    assert [pair.model_a + pair.model_b for pair in found] == pairs.split()
    assert [pair.p_adjusted for pair in found] == [pair.p_value * len(found) for pair in found]
    assert compare(*models, significance="none") == compare(models[0]) == []


def test_a_stopped_model_is_not_tested():
    stopped = model_of(right(0, 30), "b")
    stopped.stopped = "the key was refused"
    [pair] = compare(model_of(right(30, 30), "a"), stopped)
    assert (pair.difference, pair.p_value, pair.significant) == (1, None, False)


@pytest.mark.parametrize(("errors", "significant"), [(range(10, 30), False), ([29], True)])
def test_a_difference_must_not_come_from_errors(errors, significant):
    flaky = model_of(right(10, 30), "b", errors=dict.fromkeys(errors, "HTTP 500"))
    [pair] = compare(model_of(right(30, 30), "a"), flaky)
    assert pair.p_adjusted < 0.01
    assert (pair.significant, pair.may_come_from_errors) == (significant, not significant)


@pytest.mark.parametrize("method", METHODS)
def test_models_are_compared_on_the_rows_that_both_visited(method):
    values = right(20, 60)
    whole, start = model_of(values, "whole"), model_of(values, "start", visited=range(25))
    end = model_of(values, "end", visited=range(40, 60))
    found = compare(whole, start, end, significance=method)
    assert [(pair.difference, pair.p_value) for pair in found] == [(0, 1), (0, 1), (None, None)]


@pytest.mark.parametrize("metric", ["f1", "bleu"])
def test_corpus_scores_are_permuted_as_if_the_replies_were_swapped(metric):
    generator = np.random.default_rng(3)
    texts = ["the cat sat on the mat", "a dog ran to the park", "the cat ran to a mat"]
    gold, a, b = generator.choice(texts, (3, 12)).tolist()

    def difference(a, b):
        first, second = (model_from_text(metric, x, gold).scores[metric].value for x in (a, b))
        return abs(first - second)

    swaps = np.random.default_rng(0).random((100, 12)) < 0.5
    drawn = [difference(np.where(s, b, a).tolist(), np.where(s, a, b).tolist()) for s in swaps]
    expected = (1 + sum(each >= difference(a, b) - 1e-12 for each in drawn)) / 101
    models = (model_from_text(metric, a, gold, "a"), model_from_text(metric, b, gold, "b"))
    assert compare(*models, resamples=100)[0].p_value == expected


@given(
    st.lists(st.tuples(*[st.none() | st.floats(0, 1)] * 2), min_size=1), st.sampled_from(METHODS)
)
def test_the_order_of_two_models_changes_the_sign_only(rows, method):
    a, b = (model_of([row[side] for row in rows], "ab"[side]) for side in (0, 1))
    [[ab], [ba]] = (compare(*each, significance=method, resamples=100) for each in ((a, b), (b, a)))
    assert ab.p_value == ba.p_value
    assert ab.difference is None or (ab.difference == -ba.difference and 0 < ab.p_value <= 1)
