"""The ``statistics`` block."""

from typing import Literal

from pydantic import Field

from pytest_paperlab.config.validation import Closed


class StatisticsConfig(Closed):
    confidence: float = Field(0.95, gt=0, lt=1)
    intervals: bool = True
    significance: Literal["permutation", "bootstrap", "none"] = "permutation"
    baseline: str | None = Field(None, description="Compare every other model with this one.")
    correction: Literal["holm", "bonferroni", "none"] = "holm"
    resamples: int = Field(1000, ge=100, le=1_000_000)
    seed: int | None = Field(None, description="Defaults to the run's seed, else 0.")
