"""Bootstrap and permutation draws over tallies, a bounded chunk of draws at a time."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pytest_paperlab.results.statistics_config import StatisticsConfig
from pytest_paperlab.results.tally import Floats, Tally

Interval = tuple[float, float]

# Small enough for the processor's cache.
_CHUNK_CELLS = 1 << 16
# A byte each.
_KEPT_CELLS = 1 << 25


def bootstrap(tallies: Sequence[Tally], size: int, config: StatisticsConfig) -> Floats:
    """Each tally's score on the same draws of ``size`` rows: (tallies, resamples)."""
    generator = _generator(config.seed)
    few = size * config.resamples <= _KEPT_CELLS
    kept = _all_counts(config.seed, size, config.resamples) if few else None
    scores = np.empty((len(tallies), config.resamples))
    for chunk, draws in _chunks(tallies, size, config.resamples):
        counts = _counts(generator, size, draws) if kept is None else kept[chunk]
        weights = counts.astype(np.float64)
        for index, tally in enumerate(tallies):
            scores[index, chunk] = tally.values(tally.totals(weights))
    return scores


def _counts(generator: "np.random.Generator", size: int, draws: int) -> NDArray[np.intp]:
    """How often each row is in each of the next draws: (draws, size)."""
    drawn = generator.integers(0, size, (draws, size))
    drawn += np.arange(0, draws * size, size)[:, np.newaxis]
    return np.bincount(drawn.ravel(), minlength=draws * size).reshape(draws, size)


@lru_cache(maxsize=1)
def _all_counts(seed: int | None, size: int, resamples: int) -> NDArray[np.uint8]:
    """Every model of an evaluation gets the same draws, and making them is most of the work."""
    generator, counts = _generator(seed), np.empty((resamples, size), np.uint8)
    for chunk, draws in _chunks((), size, resamples):
        counts[chunk] = _counts(generator, size, draws)
    return counts


def permuted_differences(
    tallies: Sequence[Tally], pairs: Sequence[tuple[int, int]], size: int, config: StatisticsConfig
) -> Floats:
    """First minus second, with each row swapped between them at random: (pairs, resamples)."""
    generator = _generator(config.seed)
    whole = [tally.totals(np.ones((1, size))) for tally in tallies]
    differences = np.empty((len(pairs), config.resamples))
    for chunk, draws in _chunks(tallies, size, config.resamples):
        swapped = generator.random((draws, size))
        np.less(swapped, 0.5, out=swapped)
        given = [tally.totals(swapped) for tally in tallies]
        for index, (a, b) in enumerate(pairs):
            gained, values = given[b] - given[a], tallies[a].values
            differences[index, chunk] = values(whole[a] + gained) - values(whole[b] - gained)
    return differences


def percentile_interval(draws: Floats, confidence: float) -> Interval | None:
    """Over the draws that have a score; None if none has."""
    scored = draws[np.isfinite(draws)]
    if not len(scored):
        return None
    low, high = quantiles(scored, [(1 - confidence) / 2, (1 + confidence) / 2])
    return low, high


def quantiles(values: Floats, levels: Sequence[float]) -> list[float]:
    # As np.quantile, whose first call imports numpy.ma, which outlasts a small run's draws.
    ranks = np.multiply(levels, len(values) - 1)
    return [float(each) for each in np.interp(ranks, np.arange(len(values)), np.sort(values))]


def tail_share(draws: Floats, observed: float) -> float:
    """The p-value: how often a draw reaches what was observed, which counts as one of them."""
    scored = draws[np.isfinite(draws)]
    return (1 + int(np.count_nonzero(scored >= observed - 1e-12))) / (1 + len(scored))


def _generator(seed: int | None) -> "np.random.Generator":
    return np.random.default_rng(abs(seed or 0))


def _chunks(tallies: Sequence[Tally], size: int, resamples: int) -> Iterator[tuple[slice, int]]:
    step = max(1, _CHUNK_CELLS // max([size, *(tally.width for tally in tallies)]))
    for start in range(0, resamples, step):
        draws = min(step, resamples - start)
        yield slice(start, start + draws), draws
