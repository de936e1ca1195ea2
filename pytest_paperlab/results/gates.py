"""Holds one model's results to its gates."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_paperlab.results.findings import Finding, slice_name, verdicts
from pytest_paperlab.results.gate_config import RUN_MEASURES, Gate
from pytest_paperlab.results.limits import excess, figure, interval_text, limit_text
from pytest_paperlab.results.measures import Measure, ScoreMeasure, run_measure
from pytest_paperlab.results.regression import SnapshotGates
from pytest_paperlab.results.result import GateResult, ModelResult, Outcome, Rows, by_row
from pytest_paperlab.results.statistics_config import StatisticsConfig
from pytest_paperlab.results.subsets import Subsets, slices
from pytest_paperlab.text import one_line


def check_gates(
    gates: Sequence[Gate],
    model: ModelResult,
    rows: Rows,
    statistics: StatisticsConfig,
    snapshot: Path | None,
    updating: bool,
) -> list[GateResult]:
    """The verdicts of this model's gates and of the error gate, the most telling one first."""
    if not model.outcomes:
        return [_unmeasured("error_rate", "no row was run")]
    if not any(gate.metric == "error_rate" and gate.max is not None for gate in gates):
        gates = [*gates, Gate.model_construct(metric="error_rate", max=0.0)]
    against_snapshot = SnapshotGates(snapshot, updating, model, rows, statistics)
    results: list[GateResult] = []
    beyond_errors: list[GateResult] = []
    for gate in gates:
        if gate.metric not in (*model.scores, *RUN_MEASURES):
            results.append(_unmeasured(gate.metric, "this run has no such metric"))
        elif gate.by is not None and gate.by not in rows.columns:
            results.append(_unmeasured(gate.metric, f"there is no column {one_line(gate.by)!r}"))
        else:
            if gate.min is not None or gate.max is not None:
                findings = [
                    _hold(gate, measure, slice_name(gate, value), model, rows, statistics)
                    for value, measure in _measures(gate, model, rows)
                ]
                results += (found := verdicts(gate, findings))
                if _is_beyond_errors(gate, findings, model):
                    beyond_errors += found
            if gate.needs_snapshot:
                results += against_snapshot.check(gate)
    failed = [each for each in results if not each.passed]
    failed.sort(key=lambda each: (each not in beyond_errors, each.metric != "error_rate"))
    return failed + [each for each in results if each.passed]


def _is_beyond_errors(gate: Gate, findings: Sequence[Finding], model: ModelResult) -> bool:
    """Whether a score would miss its limit even if every row with an error had been right."""
    score = model.scores.get(gate.metric)
    if not model.error_count or gate.by is not None or score is None or not score.is_share:
        return False
    return model.error_count / model.row_count < findings[0].miss < math.inf


def _unmeasured(metric: str, why: str) -> GateResult:
    return GateResult(metric=metric, passed=False, message=f"{metric} was not measured ({why})")


def _measures(gate: Gate, model: ModelResult, rows: Rows) -> Iterator[tuple[str | None, Measure]]:
    """The gate's measure for each value of its column, or once for all rows."""
    subsets = None if gate.metric in RUN_MEASURES else Subsets(model.scores[gate.metric])

    def measure(outcomes: Sequence[Outcome], covered: Sequence[int]) -> Measure:
        if subsets is None:
            return run_measure(gate.metric, outcomes)
        return ScoreMeasure(outcomes, subsets.of(covered), covered)

    if gate.by is None:
        yield None, measure(model.outcomes, range(len(rows)))
        return
    repeats = by_row(model.outcomes)
    # A sample is not held to the slices that it missed; it is marked as a sample anyway.
    covered = sorted(repeats) if model.partial else range(len(rows))
    for value, members in slices(rows.columns[gate.by], covered).items():
        yield value, measure([each for row in members for each in repeats.get(row, ())], members)


def _hold(
    gate: Gate,
    measure: Measure,
    where: str,
    model: ModelResult,
    rows: Rows,
    config: StatisticsConfig,
) -> Finding:
    held = estimate = measure.value
    bounds = measure.interval(config) if gate.bound and estimate is not None else None
    if gate.bound:
        held = bounds[gate.bound == "upper"] if bounds else None
    subject = f"{gate.metric} {gate.bound} bound" if gate.bound else gate.metric
    limits = {"min": gate.min, "max": gate.max}

    def basis() -> str:
        return "; ".join(filter(None, [measure.basis(rows), model.partial]))

    def describe_unmeasured() -> GateResult:
        wanted = " and ".join(f"{k} {limit_text(v)}" for k, v in limits.items() if v is not None)
        why = basis() if estimate is None else f"too few for an interval: {basis()}"
        message = f"{subject} was not measured{where}, so it cannot meet {wanted} ({why})"
        worst = measure.extremes(highest=gate.min is None)
        return GateResult(metric=gate.metric, passed=False, message=message, rows=worst)

    if held is None or estimate is None:
        return Finding(False, math.inf, describe_unmeasured)
    under = -math.inf if gate.min is None else gate.min - held
    over = -math.inf if gate.max is None else held - gate.max
    # Of two limits, the message names the one that is missed, or else the nearer.
    name, limit = ("min", gate.min) if under >= over else ("max", gate.max)
    assert limit is not None
    passed = not (excess(limit, held) if name == "min" else excess(held, limit))

    def describe() -> GateResult:
        sign = {"min": ("<", ">="), "max": (">", "<=")}[name][passed]
        notes = [f"estimate {figure(estimate)}"] if gate.bound else []
        shown = measure.shows_interval and config.intervals
        if interval := bounds or (measure.interval(config) if shown else None):
            notes.append(interval_text(interval, config.confidence))
        comparison = f"{figure(held, limit)} {sign} {name} {limit_text(limit)}"
        return GateResult(
            metric=gate.metric,
            passed=passed,
            message=f"{subject} {comparison}{where} ({', '.join([*notes, basis()])})",
            rows=() if passed else measure.extremes(highest=name == "max"),
        )

    return Finding(passed, max(under, over), describe)
