"""Decides gates from a random prefix of the rows, by a test that may be looked at after each row.

The test bets against "the full run would give the other verdict". While that is true no bettor
can expect to gain, so by Ville's inequality the stake grows 1/risk-fold with a chance of at most
risk, however long the betting goes on. Rows are drawn without replacement, so each bet is against
the mean that the *remaining* rows would need.
"""

import math
from collections.abc import Collection, Mapping, Sequence

from pytest_paperlab.results.gate_config import Gate
from pytest_paperlab.results.limits import excess

#: The chance that any of a model's gates gets a verdict other than the full run's. Half the 1%
#: that is promised: at a limit the bound is all but reached, and the margin costs some 20 rows.
RISK = 0.005

# The stake is split among bettors who each risk one share of their wealth on every row. The timid
# ones decide close calls and the bold ones clear cases.
_SHARES = (0.02, 0.05, 0.1, 0.15, 0.22, 0.3, 0.4, 0.5, 0.65, 0.85)


def why_not_early(gates: Sequence[Gate], row_means: Collection[str]) -> str | None:
    """Why these gates of one model need every row; None if they do not."""
    for gate in gates:
        if gate.needs_snapshot:
            return f"the gate on {gate.metric} compares with the snapshot"
        if gate.by is not None or gate.bound is not None:
            return f"the gate on {gate.metric} has `{'bound' if gate.by is None else 'by'}`"
        if gate.metric not in row_means and (gate.metric != "error_rate" or gate.min is not None):
            return f"{gate.metric} is not a mean of row scores from 0 to 1"
    if all(gate.metric == "error_rate" for gate in gates):
        return "there is no gate on a score to decide"
    return None


class _Bet:
    """Tries to show that ``population`` numbers from ``lowest`` up add up to more than 0."""

    def __init__(self, lowest: float, population: int, risk: float) -> None:
        self.won = False
        self._lowest = lowest
        self._remaining = population
        self._total = 0.0
        self._wealth = [1 / len(_SHARES)] * len(_SHARES)
        self._target = 1 / risk

    def observe(self, number: float) -> None:
        if self.won:
            return
        # If the sum is at most 0, the remaining numbers average at most this much above `lowest`.
        room = -self._total / self._remaining - self._lowest
        if room > 1e-9:
            gain = (number - self._lowest) / room - 1
            self._wealth = [w * (1 + s * gain) for w, s in zip(self._wealth, _SHARES, strict=True)]
        self._total += number
        self._remaining -= 1
        certain = self._total + self._remaining * self._lowest > 1e-6
        self.won = certain or sum(self._wealth) >= self._target


class _Limit:
    """One ``min`` or ``max`` on the mean of the scored rows."""

    def __init__(self, metric: str, limit: float, sign: int, population: int, risk: float) -> None:
        self.metric = metric
        self._limit, self._sign = limit, sign
        # The mean meets the limit exactly when the rows' margins add up to 0 or more. An unscored
        # row has a margin of 0, so it need not be known how many of them are still to come.
        margins = (0.0, self._margin(0), self._margin(1))
        # Only one of the two bets can be a wrong one, so each may take the whole risk.
        self._passes = _Bet(min(margins), population, risk)
        self._fails = _Bet(-max(margins), population, risk)
        self._sum, self._count = 0.0, 0
        self._in_range = True

    def _margin(self, score: float) -> float:
        return self._sign * (score - self._limit)

    def observe(self, score: float | None) -> None:
        margin = 0.0
        if score is not None and not math.isnan(score):
            self._in_range &= -1e-9 <= score <= 1 + 1e-9
            self._sum += score
            self._count += 1
            margin = self._margin(score)
        self._passes.observe(margin)
        self._fails.observe(-margin)

    @property
    def met_so_far(self) -> bool:
        return not excess(self._sign * self._limit, self._sign * self._sum / self._count)

    @property
    def decided(self) -> bool:
        """Whether a bet is won, and the rows so far, which will be scored, say the same."""
        if not self._count or not self._in_range:
            return False
        return self._passes.won if self.met_so_far else self._fails.won


class EarlyStop:
    """Give it the rows' scores in a uniformly random order, until it has ``decided``."""

    def __init__(self, gates: Sequence[Gate], population: int) -> None:
        limits = dict.fromkeys(
            (gate.metric, limit, sign)
            for gate in gates
            for limit, sign in ((gate.min, 1), (gate.max, -1))
            # One error settles `max: 0`, so that needs no test.
            if limit is not None and (gate.metric != "error_rate" or limit > 0)
        )
        tests = [_Limit(*limit, population, RISK / len(limits)) for limit in limits]
        self._on_scores = [test for test in tests if test.metric != "error_rate"]
        self._on_errors = [test for test in tests if test.metric == "error_rate"]
        self.decided = False

    def observe(self, scores: Mapping[str, float | None], error: bool) -> None:
        for test in self._on_scores:
            test.observe(scores.get(test.metric))
        for test in self._on_errors:
            test.observe(float(error))
        # The error gate covers the rows sent, but a few unlucky errors must not fail the run.
        self.decided = (
            bool(self._on_scores)
            and all(test.decided for test in self._on_scores)
            and all(test.met_so_far or test.decided for test in self._on_errors)
        )
