"""Confidence intervals for scores, and paired tests between models."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from pytest_paperlab.results.resampling import (
    Interval,
    bootstrap,
    percentile_interval,
    permuted_differences,
    tail_share,
)
from pytest_paperlab.results.result import Comparison, ModelResult, Score
from pytest_paperlab.results.statistics_config import StatisticsConfig
from pytest_paperlab.results.subsets import Subsets
from pytest_paperlab.results.tally import Floats


def normal_margin(confidence: float) -> float:
    """How many standard errors a two-sided interval reaches to each side."""
    from statistics import NormalDist

    return -NormalDist().inv_cdf((1 - confidence) / 2)


def wilson_interval(successes: float, count: int, confidence: float = 0.95) -> Interval | None:
    """Wilson's score interval for a share; None for a share of nothing."""
    if not count:
        return None
    z, share = normal_margin(confidence), successes / count
    centre = share + z * z / (2 * count)
    margin = z * math.sqrt(share * (1 - share) / count + z * z / (4 * count * count))
    scale = 1 + z * z / count
    low = 0.0 if successes == 0 else (centre - margin) / scale
    high = 1.0 if successes == count else (centre + margin) / scale
    return low, high


def add_intervals(scores: Iterable[Score], config: StatisticsConfig) -> None:
    """Give each of one model's scores its interval, unless it brings its own."""
    if config.intervals:
        lacking = [score for score in scores if score.ci_low is None and score.value is not None]
        for score, interval in zip(lacking, intervals(lacking, config), strict=True):
            score.ci_low, score.ci_high = interval or (None, None)


def intervals(scores: Sequence[Score], config: StatisticsConfig) -> list[Interval | None]:
    """Percentile bootstrap intervals of scores over the same rows, from one pass of draws."""
    if not scores:
        return []
    draws = bootstrap([score.tally for score in scores], len(scores[0].per_row), config)
    return [_interval(*each, config.confidence) for each in zip(scores, draws, strict=True)]


def _interval(score: Score, draws: Floats, confidence: float) -> Interval | None:
    interval = percentile_interval(draws, confidence)
    if interval is None or score.value is None or not score.is_share:
        return interval
    # Resampling a single row, or rows that are all right or all wrong, would claim certainty.
    value, count = round(score.value, 12), score.n_scored
    if (value in (0, 1) or count == 1) and (
        wilson := wilson_interval(value * count, count, confidence)
    ):
        return min(interval[0], wilson[0]), max(interval[1], wilson[1])
    return interval


def adjusted(p_values: Sequence[float], correction: str) -> list[float]:
    """The p-values of one family of tests, corrected for their number."""
    count = len(p_values)
    if correction != "holm":
        return [min(1.0, p * (count if correction == "bonferroni" else 1)) for p in p_values]
    result, highest = [1.0] * count, 0.0
    for rank, index in enumerate(sorted(range(count), key=p_values.__getitem__)):
        highest = max(highest, p_values[index] * (count - rank))
        result[index] = min(1.0, highest)
    return result


def is_significant(p_adjusted: float, confidence: float) -> bool:
    # Rounded, since 1 - 0.95 is a little above 0.05.
    return p_adjusted < round(1 - confidence, 15)


@dataclass(frozen=True)
class _Pair:
    metric: str
    a: ModelResult
    b: ModelResult


def compare_models(models: Sequence[ModelResult], config: StatisticsConfig) -> list[Comparison]:
    """Every pair, or each model against the baseline if that is among them; by metric."""
    if config.significance == "none":
        return []
    base = next((model for model in models if model.label == config.baseline), None)
    matches = (
        [(model, base) for model in models if model is not base]
        if base
        else list(combinations(models, 2))
    )
    pairs = [
        _Pair(metric, a, b)
        for metric in dict.fromkeys(key for model in models for key in model.scores)
        for a, b in matches
        if metric in a.scores and metric in b.scores
    ]
    if not pairs:
        return []
    visited = {model.label: frozenset(each.row for each in model.outcomes) for model in models}
    comparisons = _compare(pairs, visited, config)
    if not any(model.error_count for model in models if not model.stopped):
        return comparisons
    # A failed request scores 0, so a difference must also show on the rows without errors.
    answered = {
        model.label: visited[model.label]
        - {each.row for each in model.outcomes if each.error is not None}
        for model in models
    }
    return [
        replace(whole, significant=False, may_come_from_errors=True)
        if whole.significant and not _confirms(clean, whole)
        else whole
        for whole, clean in zip(comparisons, _compare(pairs, answered, config), strict=True)
    ]


def _confirms(clean: Comparison, whole: Comparison) -> bool:
    return clean.significant and (clean.difference or 0) * (whole.difference or 0) > 0


def _compare(
    pairs: Sequence[_Pair], usable: dict[str, frozenset[int]], config: StatisticsConfig
) -> list[Comparison]:
    """Test each pair on the rows that are usable for both, then correct within each metric."""
    by_rows: dict[frozenset[int], list[int]] = {}
    for index, pair in enumerate(pairs):
        by_rows.setdefault(usable[pair.a.label] & usable[pair.b.label], []).append(index)
    tested: dict[int, Comparison] = {}
    for rows, indices in by_rows.items():
        group = _test([pairs[index] for index in indices], sorted(rows), config)
        tested.update(zip(indices, group, strict=True))
    for metric in {pair.metric for pair in pairs}:
        family = {
            index: each.p_value
            for index, each in tested.items()
            if each.metric == metric and each.p_value is not None
        }
        for index, p in zip(family, adjusted([*family.values()], config.correction), strict=True):
            significant = is_significant(p, config.confidence)
            tested[index] = replace(tested[index], p_adjusted=p, significant=significant)
    return [tested[index] for index in range(len(pairs))]


def _test(
    pairs: Sequence[_Pair], rows: Sequence[int], config: StatisticsConfig
) -> list[Comparison]:
    """Uncorrected tests of pairs that share their rows, and so one pass of draws."""
    whole = {(p.metric, m.label): m.scores[p.metric] for p in pairs for m in (p.a, p.b)}
    place = {key: index for index, key in enumerate(whole)}
    places = [(place[p.metric, p.a.label], place[p.metric, p.b.label]) for p in pairs]
    scores = [Subsets(score).of(rows) for score in whole.values()]
    tallies = [score.tally for score in scores]
    if not rows:
        draws = np.empty((len(pairs), 0))
    elif config.significance == "permutation":
        draws = permuted_differences(tallies, places, len(rows), config)
    else:
        drawn = bootstrap(tallies, len(rows), config)
        draws = np.array([drawn[a] - drawn[b] for a, b in places])
    return [
        _comparison(pair, scores[a], scores[b], differences, config)
        for pair, (a, b), differences in zip(pairs, places, draws, strict=True)
    ]


def _comparison(
    pair: _Pair, a: Score, b: Score, draws: Floats, config: StatisticsConfig
) -> Comparison:
    draws = draws[np.isfinite(draws)]
    difference = p_value = interval = None
    if len(draws) and a.value is not None and b.value is not None:
        difference = a.value - b.value
    if difference is not None and not (pair.a.stopped or pair.b.stopped):
        if config.significance == "permutation":
            p_value = tail_share(np.abs(draws), abs(difference))
        else:
            interval = percentile_interval(draws, config.confidence)
            # No test can be surer than all the differing rows falling one way by chance.
            differing = sum(
                x != y for x, y in zip(a.tally.to_rows(), b.tally.to_rows(), strict=True)
            )
            floor = min(1.0, 2.0 ** (1 - differing))
            p_value = max(floor, tail_share(np.abs(draws - draws.mean()), abs(difference)))
    low, high = interval or (None, None)
    return Comparison(
        metric=pair.metric,
        model_a=pair.a.label,
        model_b=pair.b.label,
        difference=difference,
        p_value=p_value,
        p_adjusted=None,
        significant=False,
        method=config.significance,
        ci_low=low,
        ci_high=high,
    )
