"""One entry of ``models``, or a judge's ``model``."""

import re
from pathlib import Path
from typing import Any

from pydantic import Field, field_serializer, field_validator, model_validator

from pytest_paperlab.config.price import PriceConfig
from pytest_paperlab.config.secrets import redact_settings, without_redacted
from pytest_paperlab.config.validation import Closed
from pytest_paperlab.config.violations import Invalid, Violation, refuse_any
from pytest_paperlab.inference.messages import Model
from pytest_paperlab.text import is_name, printable


class ModelConfig(Closed):
    id: str = Field(description="provider/model, as LiteLLM names it; or local/..., python/...")
    label: str | None = Field(None, description="Its name in tests and tables.")
    temperature: float = Field(0.0, ge=0)
    max_tokens: int | None = Field(None, gt=0)
    top_p: float | None = Field(None, gt=0, le=1)
    seed: int | None = None
    requests_per_minute: float | None = Field(None, gt=0)
    concurrency: int | None = Field(None, gt=0)
    params: dict[str, Any] = Field({}, repr=False, description="Passed on to the provider.")
    price: PriceConfig | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_id(cls, value: Any) -> Any:
        return {"id": value} if isinstance(value, str) else value

    @field_validator("id")
    @classmethod
    def _has_provider(cls, model_id: str) -> str:
        provider, _, name = model_id.strip().partition("/")
        if not provider or not name:
            raise Invalid(Violation("has no provider", "write it as provider/model"))
        if provider == "python" and not all(name.partition(":")[::2]):
            raise Invalid(Violation("names no function", "write python/<module>:<function>"))
        return model_id.strip()

    @field_validator("label")
    @classmethod
    def _can_name_a_test(cls, label: str | None) -> str | None:
        if label is not None and (not is_name(label) or "::" in label):
            raise Invalid(Violation("cannot name a test", "use printable text without '::'"))
        return label

    @field_validator("params")
    @classmethod
    def _leaves_the_request_to_us(cls, params: dict[str, Any]) -> dict[str, Any]:
        refuse_any(
            Violation("is set by the evaluation", "remove it", (key,))
            for key in ("messages", "model", "stream")
            if params.get(key)
        )
        return params

    @field_serializer("params")
    def _without_credentials(self, params: dict[str, Any]) -> Any:
        return redact_settings(params)

    @property
    def name(self) -> str:
        # OpenAI's fine-tuned models have "::" in their IDs, where pytest would split a test's name.
        return self.label or printable(re.sub(":{2,}", ":", self.id.partition("/")[2]))

    def to_model(self, run_seed: int | None, folder: Path) -> Model:
        sampling = {
            "temperature": self.temperature,
            "max_tokens": self.max_tokens,
            "top_p": self.top_p,
            "seed": run_seed if self.seed is None else self.seed,
        }
        # A null in `params` withholds a setting. A redacted key, as in a reproducibility file,
        # leaves the provider's usual variable to supply it.
        settings = without_redacted(sampling | self.params).items()
        return Model(
            id=self.id,
            label=self.name,
            settings={key: value for key, value in settings if value is not None},
            requests_per_minute=self.requests_per_minute,
            price=(self.price.input, self.price.output) if self.price else None,
            folder=folder,
        )
