"""How often the statistics give the wrong verdict, in seeded simulations with a known truth.

    python benchmarks/verdicts.py [--simulations 1000]

Exits with 1 if a rate misses its target.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pytest_paperlab.engine.options import RunOptions
from pytest_paperlab.engine.sampling import chosen_rows
from pytest_paperlab.results.early_stop import EarlyStop
from pytest_paperlab.results.gate_config import Gate
from pytest_paperlab.results.gates import check_gates
from pytest_paperlab.results.result import ModelResult, Outcome, Rows, Score
from pytest_paperlab.results.snapshots import update_snapshot
from pytest_paperlab.results.statistics import compare_models, intervals
from pytest_paperlab.results.statistics_config import StatisticsConfig
from pytest_paperlab.results.tally import Counts, Floats

#: What was simulated, what was found, and whether that meets the target; None if it has none.
Line = tuple[str, str, bool | None]


def model_of(values: Floats, label: str = "model") -> ModelResult:
    values = np.asarray(values, dtype=np.float64)
    tally = Counts(np.column_stack([values, np.ones(len(values))]))
    score = Score(name="accuracy", tally=tally, per_row=values, n_scored=len(values))
    outcomes = [Outcome(row, "") for row in range(len(values))]
    return ModelResult(label=label, model_id=label, outcomes=outcomes, scores={"accuracy": score})


def regressed(before: Floats, after: Floats, simulations: int) -> list[bool]:
    """Whether ``no_regression`` fails, given each row's chance of being right then and now."""
    ids = [str(row) for row in range(len(before))]
    rows, gates = Rows(ids, ids, ids), [Gate(metric="accuracy", no_regression=True)]
    failures = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.snapshot.json")
        for seed in range(simulations):
            luck = np.random.default_rng([1, seed]).random((2, len(rows)))
            update_snapshot(path, model_of(luck[0] < before), rows, ["model"])
            now = model_of(luck[1] < after)
            verdicts = check_gates(gates, now, rows, StatisticsConfig(), path, updating=False)
            failures.append(not all(verdict.passed for verdict in verdicts))
    return failures


def regressions(simulations: int) -> Iterator[Line]:
    # Most rows are easy or hard for good; a fifth are a toss-up.
    mixed = np.repeat([0.98, 0.5, 0.14], [700, 200, 100])
    for name, chances in (("rows differ in difficulty", mixed), ("all noise", np.full(1000, 0.8))):
        # The true rate is just under 5%, and 1,000 simulations measure it to 1.3 points only.
        alarms = regressed(chances, chances, 10 * simulations)
        rate, first = np.mean(alarms), np.mean(alarms[:simulations])
        found = f"fails {rate:.1%} of {len(alarms):,} ({first:.1%} of the first {simulations:,})"
        yield f"no_regression, unchanged at 0.80, {name}", found, bool(rate <= 0.05)
        rate = np.mean(regressed(chances, chances * 0.75 / 0.8, simulations))
        yield f"no_regression, 0.80 to 0.75, {name}", f"fails {rate:.1%}", bool(rate >= 0.8)
    rate = np.mean(regressed(np.full(1000, 0.55), np.full(1000, 0.5), simulations))
    yield "no_regression, 0.55 to 0.50, all noise (the hardest case)", f"fails {rate:.1%}", None


def early_stop(name: str, values: list[float | None], limit: float, simulations: int) -> Line:
    def passes(scores: list[float | None]) -> bool:
        return float(np.nanmean(np.array(scores, dtype=np.float64))) >= limit - 1e-12

    truth, gates = passes(values), [Gate(metric="accuracy", min=limit)]
    lengths, wrong = [], 0
    for seed in range(simulations):
        stop, seen = EarlyStop(gates, len(values)), []
        for row in chosen_rows(range(len(values)), RunOptions(), seed, shuffled=True)[0]:
            seen.append(values[row])
            stop.observe({"accuracy": values[row]}, error=False)
            if stop.decided:
                break
        lengths.append(len(seen))
        wrong += passes(seen) != truth
    # With 16 requests in flight, 15 more rows are sent than are looked at.
    within = np.mean(np.add(lengths, 15) <= 500)
    found = (
        f"wrong {wrong / simulations:.1%}, median {np.median(lengths):,.0f} rows, "
        f"{within:.1%} within 500 requests"
    )
    return f"early stop, {name}", found, wrong / simulations <= 0.01


def early_stops(simulations: int) -> Iterator[Line]:
    def sorted_file(right: int, size: int) -> list[float | None]:
        return [float(row < right) for row in range(size)]

    for right, limit in ((4500, 0.8), (3500, 0.8), (3000, 0.5)):
        name = f"{right / 5000} against {limit}, 5,000 sorted rows"
        yield early_stop(name, sorted_file(right, 5000), limit, simulations)
    boundaries = {
        "exactly at 0.8, 1,000 sorted rows": sorted_file(800, 1000),
        "one row under 0.8, 1,000 sorted rows": sorted_file(799, 1000),
        "exactly at 0.8, half of 1,000 rows unscored": sorted_file(400, 500) + [None] * 500,
        "exactly at 0.8, 1,000 rising scores": np.linspace(0.6, 1, 1000).tolist(),
    }
    for name, values in boundaries.items():
        yield early_stop(name, values, 0.8, simulations)


def intervals_and_tests(simulations: int) -> Iterator[Line]:
    generator = np.random.default_rng(2)
    for truth, size in ((0.7, 500), (0.8, 100), (0.9, 20)):
        samples = generator.random((simulations, size)) < truth
        found = intervals([model_of(x).scores["accuracy"] for x in samples], StatisticsConfig())
        covered = np.mean([each is not None and each[0] <= truth <= each[1] for each in found])
        yield f"95% interval, {truth} on {size} rows", f"covers {covered:.1%}", None
    samples = generator.random((simulations, 2, 200)) < 0.7
    for config in (StatisticsConfig(), StatisticsConfig(significance="bootstrap")):
        tests = (compare_models([model_of(a, "a"), model_of(b, "b")], config) for a, b in samples)
        rate = np.mean([test.significant for [test] in tests])
        yield (
            f"{config.significance} test, equal models on 200 rows",
            f"significant {rate:.1%}",
            None,
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=1000)
    simulations = parser.parse_args().simulations
    missed = False
    for family in (regressions, early_stops, intervals_and_tests):
        for name, found, met in family(simulations):
            print(f"{name:<62}{found}{'  MISSED' if met is False else ''}", flush=True)
            missed |= met is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
