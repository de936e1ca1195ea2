"""From a gate's findings on each slice to a bounded number of verdicts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pytest_paperlab.results.gate_config import Gate
from pytest_paperlab.results.result import GateResult
from pytest_paperlab.text import one_line

_SLICES_NAMED = 10


@dataclass(frozen=True)
class Finding:
    """A gate on one slice, or on all rows."""

    passed: bool
    #: How far the value is beyond the limit, negative when inside; infinite if unmeasured.
    miss: float
    #: Called only if the finding is shown, since intervals and worst rows take time.
    describe: Callable[[], GateResult]


def slice_name(gate: Gate, value: str | None) -> str:
    """What follows the comparison in a message; nothing for all rows."""
    return "" if value is None else f" for {one_line(f'{gate.by}={value}', 80)}"


def verdicts(gate: Gate, findings: Sequence[Finding]) -> list[GateResult]:
    """The worst violations and a count of the rest; or, if all passed, the closest call."""
    ranked = sorted(findings, key=lambda finding: -finding.miss)
    failed = [finding for finding in ranked if not finding.passed]
    if not failed:
        closest = ranked[0].describe()
        if len(findings) == 1:
            return [closest]
        message = f"{closest.message}; closest of {len(findings):,} slices"
        return [GateResult(metric=gate.metric, passed=True, message=message)]
    results = [finding.describe() for finding in failed[:_SLICES_NAMED]]
    if unnamed := len(failed) - len(results):
        values = f"{len(findings):,} values of {one_line(gate.by or '', 40)}"
        message = f"{gate.metric} also fails for {unnamed:,} more of the {values}"
        results.append(GateResult(metric=gate.metric, passed=False, message=message))
    return results
