"""One entry of ``metrics``."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, ValidationError, field_serializer, field_validator, model_validator

from pytest_paperlab.config.secrets import redact_settings
from pytest_paperlab.config.validation import Closed, violations_of
from pytest_paperlab.config.violations import Invalid, Violation, refuse_any
from pytest_paperlab.errors import suggest
from pytest_paperlab.prompts.metrics import Metric
from pytest_paperlab.results.gate_config import RUN_MEASURES
from pytest_paperlab.text import is_name

_OWN_KEYS = ("name", "label", "params")


class MetricConfig(Closed):
    name: str = Field(description="`paperlab metrics` lists the names and their options.")
    label: str | None = Field(None, description="Its key in gates and reports; else the name.")
    params: dict[str, Any] = Field({}, repr=False, description="Options; or put them beside name.")

    @model_validator(mode="before")
    @classmethod
    def _gather_options(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"name": value}
        if not isinstance(value, Mapping):
            return value
        own = {key: item for key, item in value.items() if key in _OWN_KEYS}
        options = {key: item for key, item in value.items() if key not in _OWN_KEYS}
        if options and own.get("params"):
            problem = "has options both beside name and under params"
            raise Invalid(Violation(problem, "keep them in one place", (next(iter(options)),)))
        return {**own, "params": own.get("params") or options}

    @field_validator("label")
    @classmethod
    def _is_a_free_name(cls, label: str | None) -> str | None:
        if label is not None and not is_name(label):
            raise Invalid(Violation("cannot name a column", "use printable text"))
        if label in RUN_MEASURES:
            raise Invalid(Violation("is the name of a measure that every run has", "pick another"))
        return label

    @field_serializer("params")
    def _without_credentials(self, params: dict[str, Any]) -> Any:
        plain = {
            key: value.model_dump(mode="json") if isinstance(value, Closed) else value
            for key, value in params.items()
        }
        return redact_settings(plain)

    @property
    def key(self) -> str:
        return self.label or self.name

    def build(self, available: Mapping[str, type[Metric]], has_expected: bool) -> Metric:
        """Raises Invalid, located within this entry."""
        if self.name not in available:
            problem = f"no metric is called {self.name!r}"
            raise Invalid(Violation(problem, suggest(self.name, available), ("name",)))
        kind = available[self.name]
        try:
            metric = kind.model_validate(self.params)
        except ValidationError as error:
            raise Invalid(*violations_of(error, kind)) from None
        refuse_any(metric.violations(has_expected))
        return metric
