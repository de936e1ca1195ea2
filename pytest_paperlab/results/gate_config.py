"""The ``gates`` block: the limits that decide whether a model passes."""

from collections.abc import Collection, Iterator, Sequence
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from pytest_paperlab.config.validation import Closed
from pytest_paperlab.config.violations import Invalid, Location, Violation
from pytest_paperlab.errors import suggest

#: Measured on every run, whatever its metrics.
RUN_MEASURES = ("error_rate", "truncated_rate", "latency_p50_s", "latency_p95_s", "cost_usd")

#: Names within one gate that YAML must not read as numbers or booleans.
GATE_TEXT: tuple[Location, ...] = (("metric",), ("by",), ("models", "*"))


def _not_boolean(value: object) -> object:
    # `min: no` would otherwise be 0, a gate that cannot fail.
    if isinstance(value, bool):
        raise Invalid(Violation("should be a number"))
    return value


Limit = Annotated[float, BeforeValidator(_not_boolean)]


class Gate(Closed):
    metric: str
    min: Limit | None = None
    max: Limit | None = None
    bound: Literal["lower", "upper"] | None = Field(
        None, description="Hold this end of the interval to the limit, not the estimate."
    )
    by: str | None = Field(None, description="Hold every value of this column to the gate.")
    max_drop: Limit | None = Field(None, ge=0, description="The most to lose against the snapshot.")
    no_regression: bool = Field(False, description="Fail on a significant drop from the snapshot.")
    models: list[str] | None = Field(None, min_length=1, description="Labels; by default all.")

    @model_validator(mode="after")
    def _can_fail_and_pass(self) -> Self:
        if self.min is None and self.max is None and not self.needs_snapshot:
            raise Invalid(Violation("sets no limit", "add min, max, max_drop or no_regression"))
        if self.min is not None and self.max is not None and self.min > self.max:
            raise Invalid(Violation("is above max, so nothing can pass", "swap them", ("min",)))
        if self.needs_snapshot and self.metric in RUN_MEASURES:
            raise Invalid(Violation("is not kept in snapshots", "give it a max", ("metric",)))
        return self

    @property
    def needs_snapshot(self) -> bool:
        return self.max_drop is not None or self.no_regression

    def applies_to(self, label: str) -> bool:
        return self.models is None or label in self.models


def gate_violations(
    gates: Sequence[Gate],
    metrics: Collection[str] | None,
    labels: Collection[str] | None,
    shares: Collection[str],
) -> Iterator[Violation]:
    """Gates that do not fit the config, located within the list. None: cannot be known.

    ``shares`` are the metrics that cannot exceed 1.
    """
    for index, gate in enumerate(gates):
        # `max: 5` on a share can never fail, and `min: 30` never pass.
        for name in ("min", "max", "max_drop"):
            is_share = gate.metric in (*shares, "error_rate", "truncated_rate")
            if is_share and (limit := getattr(gate, name) or 0) > 1:
                problem = f"is above 1, and {gate.metric} runs from 0 to 1"
                yield Violation(problem, f"write {limit / 100:g} for {limit:g}%", (index, name))
        if metrics is not None and gate.metric not in (known := (*metrics, *RUN_MEASURES)):
            problem = f"no metric is called {gate.metric!r}"
            yield Violation(problem, suggest(gate.metric, known), (index, "metric"))
        for position, label in enumerate(gate.models or ()):
            if labels is not None and label not in labels:
                at = (index, "models", position)
                yield Violation(f"no model is called {label!r}", suggest(label, labels), at)


def column_violations(gates: Sequence[Gate], columns: Collection[str]) -> Iterator[Violation]:
    """Gates whose ``by`` names no column, located within the list."""
    for index, gate in enumerate(gates):
        if gate.by is not None and gate.by not in columns:
            yield Violation(
                f"no column is called {gate.by!r}", suggest(gate.by, columns), (index, "by")
            )
