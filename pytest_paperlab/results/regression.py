"""The gates that compare a run with the snapshot: ``max_drop`` and ``no_regression``."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.results.findings import Finding, slice_name, verdicts
from pytest_paperlab.results.gate_config import Gate
from pytest_paperlab.results.limits import excess, figure, interval_text, limit_text
from pytest_paperlab.results.measures import WORST_ROWS
from pytest_paperlab.results.pairing import Pairing, pair_rows
from pytest_paperlab.results.resampling import (
    Interval,
    bootstrap,
    percentile_interval,
    permuted_differences,
    tail_share,
)
from pytest_paperlab.results.result import GateResult, ModelResult, Rows, Score
from pytest_paperlab.results.snapshots import UPDATE, Entry, damaged, metric_digest, read_snapshot
from pytest_paperlab.results.statistics import adjusted, is_significant
from pytest_paperlab.results.statistics_config import StatisticsConfig
from pytest_paperlab.results.subsets import each_alone, from_statistics, slices
from pytest_paperlab.text import counted, one_line

#: The share of the rows, now and in the snapshot, that must be paired.
LEAST_OVERLAP = 0.5


class _Change:
    """One metric then and now, on the paired rows of a slice. A drop is a change for the worse."""

    def __init__(self, score: Score, rows: Sequence[int], then: list[Any], now: list[Any]) -> None:
        self.rows = rows
        self.sign = 1 if score.higher_is_better else -1
        self.then, self.now = from_statistics(score, then), from_statistics(score, now)
        self._changed = [each for each in zip(rows, then, now, strict=True) if each[1] != each[2]]
        before, after = (self.then.value, self.now.value) if rows else (None, None)
        self.drop = None if before is None or after is None else self.sign * (before - after)

    @cached_property
    def row_drops(self) -> dict[int, float]:
        rows, then, now = ([each[part] for each in self._changed] for part in range(3))
        tally = self.now.tally
        drops = self.sign * (each_alone(tally, then) - each_alone(tally, now))
        return dict(zip(rows, drops.tolist(), strict=True))

    def interval(self, config: StatisticsConfig) -> Interval | None:
        """Of now minus then."""
        now, then = bootstrap([self.now.tally, self.then.tally], len(self.rows), config)
        return percentile_interval(now - then, config.confidence)

    def p_value(self, config: StatisticsConfig) -> float:
        """One-sided, by permutation: the chance of such a drop if the runs differ by noise only."""
        if self.drop is None or not self._changed:
            return 1.0
        tallies = [self.then.tally, self.now.tally]
        drops = self.sign * permuted_differences(tallies, [(0, 1)], len(self.rows), config)[0]
        drops = drops[np.isfinite(drops)]
        p = tail_share(drops, self.drop)
        if self.drop > 0 and p == 1 / (1 + len(drops)) and drops.any():
            # No draw got as far. Without Hoeffding's bound on the tail beyond them, a gate that is
            # corrected for 50 slices could never fail on 1,000 draws.
            tail = math.exp(-(self.drop**2) / (2 * float(np.mean(drops**2))))
            p = min(p, max(tail, 0.5 ** len(self._changed)))
        return p


@dataclass
class SnapshotGates:
    """One model against its entry. The file is read once, and only if a gate needs it."""

    path: Path | None
    updating: bool
    model: ModelResult
    rows: Rows
    config: StatisticsConfig

    def check(self, gate: Gate) -> list[GateResult]:
        if self.updating and self.path is not None:
            message = f"{gate.metric} was not compared: the snapshot is being updated"
            return [GateResult(metric=gate.metric, passed=True, message=message)]
        try:
            changes = self._changes(gate)
        except PaperlabError as error:
            message = f"{gate.metric} cannot be compared: {error}"
            return [GateResult(metric=gate.metric, passed=False, message=message)]
        results = []
        if gate.max_drop is not None:
            findings = [self._hold_drop(gate, gate.max_drop, *each) for each in changes.items()]
            results += verdicts(gate, findings)
        if gate.no_regression:
            raw = [change.p_value(self.config) for change in changes.values()]
            tests = zip(adjusted(raw, self.config.correction), changes.items(), strict=True)
            results += verdicts(gate, [self._hold_p(gate, p, *each) for p, each in tests])
        return results

    @cached_property
    def _entry(self) -> Entry:
        if self.path is None:
            raise PaperlabError("a snapshot lies beside its config file, and this config has none")
        if entry := read_snapshot(self.path).get(self.model.label):
            return entry
        lack = f"has no entry for {self.model.label!r}" if self.path.exists() else "does not exist"
        raise PaperlabError(f"the snapshot {self.path.name} {lack}; run {UPDATE} and commit it")

    @cached_property
    def _visited(self) -> list[int]:
        return sorted({outcome.row for outcome in self.model.outcomes})

    @cached_property
    def _pairing(self) -> Pairing:
        pairing = pair_rows(self.rows, self._visited, self._entry)
        whole = max(len(self._visited), 0 if self.model.partial else len(self._entry.rows))
        if len(pairing.partners) < LEAST_OVERLAP * whole:
            counts = "; ".join(filter(None, [f"fewer than {LEAST_OVERLAP:.0%}", pairing.left_out]))
            raise PaperlabError(
                f"only {len(pairing.partners):,} of {whole:,} rows pair with the snapshot "
                f"({counts}); run {UPDATE}"
            )
        return pairing

    def _saved(self, key: str, score: Score) -> dict[int, Any]:
        """The metric's statistics in the snapshot, for each paired row."""
        entry = self._entry
        assert self.path is not None
        if (definition := (key, metric_digest(score))) not in entry.metrics:
            is_new = key not in dict(entry.metrics)
            problem = "it is not in" if is_new else "its options have changed since"
            raise PaperlabError(f"{problem} the snapshot {self.path.name}; run {UPDATE}")
        column = entry.metrics.index(definition)
        saved = {row: entry.rows[then][1][column] for row, then in self._pairing.partners.items()}
        try:
            totals = score.tally.with_rows([*saved.values()]).totals(np.ones((1, len(saved))))
        except (ValueError, TypeError, OverflowError) as error:
            raise damaged(self.path, f"{key} has statistics of the wrong shape") from error
        if not np.isfinite(totals).all():
            raise damaged(self.path, f"{key} has statistics that are not numbers")
        return saved

    def _changes(self, gate: Gate) -> dict[str | None, _Change]:
        score = self.model.scores[gate.metric]
        saved, now = self._saved(gate.metric, score), score.tally.to_rows()
        lost = {e.row for e in self.model.outcomes if e.error is not None and now[e.row] is None}

        def change(value: str | None, rows: Sequence[int]) -> _Change:
            scored = [row for row in rows if saved.get(row) is not None]
            if (still := sum(now[row] is not None for row in scored)) < LEAST_OVERLAP * len(scored):
                raise PaperlabError(
                    f"only {still:,} of the {len(scored):,} rows with a score in the snapshot have "
                    f"one now{slice_name(gate, value)} (fewer than {LEAST_OVERLAP:.0%}); "
                    f"if that is intended, run {UPDATE}"
                )
            paired = [row for row in rows if row in saved and row not in lost]
            return _Change(score, paired, *([side[row] for row in paired] for side in (saved, now)))

        if gate.by is None:
            return {None: change(None, self._visited)}
        by_value = slices(self.rows.columns[gate.by], self._visited)
        return {value: change(value, rows) for value, rows in by_value.items()}

    def _hold_drop(self, gate: Gate, limit: float, value: str | None, change: _Change) -> Finding:
        bounds = change.interval(self.config) if gate.bound and change.drop is not None else None
        drop = -change.sign * bounds[gate.bound == "upper"] if bounds else change.drop
        if drop is None:
            return self._unpaired(gate, value)
        passed = not excess(drop, limit)
        subject = f"drop at the {gate.bound} bound" if bounds else "drop"
        claim = f"{subject} {figure(drop, limit)} {'<=' if passed else '>'} max_drop"
        claim += f" {limit_text(limit)}"
        note = f"change {interval_text(bounds, self.config.confidence)}" if bounds else ""
        return self._finding(gate, value, change, passed, drop - limit, claim, note)

    def _hold_p(self, gate: Gate, p: float, value: str | None, change: _Change) -> Finding:
        if change.drop is None:
            return self._unpaired(gate, value)
        level = round(1 - self.config.confidence, 15)
        passed = not (change.drop > 0 and is_significant(p, self.config.confidence))
        claim = "shows no significant regression" if passed else "regressed significantly"
        note = "p < 0.0001" if p < 0.0001 else f"p = {figure(p, level)}"
        return self._finding(gate, value, change, passed, level - p, claim, note)

    def _unpaired(self, gate: Gate, value: str | None) -> Finding:
        message = (
            f"{gate.metric} cannot be compared{slice_name(gate, value)}: no row has a score both "
            f"now and in the snapshot; if the rows are new, run {UPDATE}"
        )
        return Finding(
            False, math.inf, lambda: GateResult(metric=gate.metric, passed=False, message=message)
        )

    def _finding(
        self,
        gate: Gate,
        value: str | None,
        change: _Change,
        passed: bool,
        miss: float,
        claim: str,
        note: str,
    ) -> Finding:
        def describe() -> GateResult:
            then, now = change.then.value, change.now.value
            assert then is not None
            assert now is not None
            drops = change.row_drops
            worse = [row for row, drop in drops.items() if drop > 0]
            better = sum(drop < 0 for drop in drops.values())
            worst = [] if passed else heapq.nlargest(WORST_ROWS, worse, key=drops.__getitem__)
            named = ", ".join(one_line(self.rows.ids[row], 30) for row in worst[:5])
            named += ", ..." if len(worse) > 5 else ""
            notes = [
                f"{figure(then, now)} in the snapshot, {figure(now, then)} now",
                note,
                f"{len(worse):,} worse and {better:,} better "
                f"of {counted(len(change.rows), 'paired row')}",
                f"worse: {named}" if worst else "",
                self._pairing.left_out,
                self.model.partial,
            ]
            details = "; ".join(filter(None, notes))
            message = f"{gate.metric} {claim}{slice_name(gate, value)} ({details})"
            return GateResult(
                metric=gate.metric, passed=passed, message=message, rows=worst, flipped=bool(worst)
            )

        return Finding(passed, miss, describe)
