"""Holding a number to a limit, and printing it so that the verdict can be seen."""

import math

from pytest_paperlab.results.resampling import Interval


def excess(value: float, limit: float) -> float:
    """How far a value is above a limit; 0 if it is not, or only by the rounding of floats."""
    if math.isclose(value, limit, rel_tol=1e-10, abs_tol=1e-12):
        return 0.0
    return max(0.0, value - limit)


def figure(value: float, *limits: float | None, decimals: int = 3) -> str:
    """The value, with as many more digits as it takes to show its side of each limit."""
    if 1e-12 < abs(value) < 0.01:
        decimals = max(decimals, 1 - math.floor(math.log10(abs(value))))
    sides = [(limit, _side(value, limit)) for limit in limits if limit is not None]
    while decimals < 15 and any(_side(round(value, decimals), at) != side for at, side in sides):
        decimals += 1
    return f"{value:z.{decimals}f}"


def limit_text(limit: float) -> str:
    return repr(float(limit)).removesuffix(".0")


def interval_text(interval: Interval, confidence: float) -> str:
    low, high = interval
    decimals = 2
    # Rounded to one number, a narrow interval would read as certainty.
    while decimals < 6 and excess(high, low) and round(low, decimals) == round(high, decimals):
        decimals += 1
    between = " to " if low < 0 else "-"
    return f"{confidence * 100:.10g}% CI {low:z.{decimals}f}{between}{high:z.{decimals}f}"


def _side(value: float, limit: float) -> int:
    return bool(excess(value, limit)) - bool(excess(limit, value))
