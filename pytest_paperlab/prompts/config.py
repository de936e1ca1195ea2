"""Every field of run.yaml, and the rules between fields."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

from pydantic import (
    Field,
    ModelWrapValidatorHandler,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from pytest_paperlab.config.validation import Closed, violations_of
from pytest_paperlab.config.violations import Invalid, Location, Violation, refuse_any
from pytest_paperlab.errors import suggest
from pytest_paperlab.inference.reply_log import CacheMode
from pytest_paperlab.inference.retry import RetryPolicy
from pytest_paperlab.prompts.dataset_config import ColumnMapping, DatasetConfig
from pytest_paperlab.prompts.metric_config import MetricConfig
from pytest_paperlab.prompts.metrics import TEXT_OPTIONS, Metric, available_metrics
from pytest_paperlab.prompts.model_config import ModelConfig
from pytest_paperlab.prompts.template import Prompt
from pytest_paperlab.results.gate_config import GATE_TEXT, Gate, gate_violations
from pytest_paperlab.results.statistics_config import StatisticsConfig

C = TypeVar("C", bound=Closed)

#: Names and labels, which YAML would read as numbers or booleans: `[yes, no]`, `label: 3.10`.
AS_TEXT: tuple[Location, ...] = (
    ("mapping", "*"),
    ("mapping", "*", "*"),
    ("models", "*", "label"),
    ("metrics", "*", "label"),
    ("statistics", "baseline"),
    *(("gates", "*", *location) for location in GATE_TEXT),
    *(
        ("metrics", "*", *params, option, *items)
        for option in TEXT_OPTIONS
        for params in ((), ("params",))
        for items in ((), ("*",))
    ),
)


class CacheConfig(Closed):
    mode: CacheMode = Field("refresh", description="Ask, reuse what is saved, or only replay.")
    path: str | None = Field(None, description="A folder for saved replies that can be committed.")


class RunConfig(Closed):
    """A run.yaml. Custom metrics are checked when it runs, since only then are they known."""

    dataset: DatasetConfig | None = None
    mapping: ColumnMapping
    prompt: Prompt
    models: list[ModelConfig] = Field(min_length=1)
    metrics: list[MetricConfig] = Field([])
    seed: int | None = Field(None, description="For models and statistics that set none.")
    concurrency: int = Field(4, gt=0, description="Requests in flight for each model.")
    retry: RetryPolicy = Field(default_factory=RetryPolicy)
    statistics: StatisticsConfig = Field(default_factory=StatisticsConfig)
    repeats: int = Field(1, gt=0, le=10_000, description="How often each row is asked.")
    cache: CacheConfig = Field(default_factory=CacheConfig)
    gates: list[Gate] = Field([])

    @model_validator(mode="wrap")
    @classmethod
    def _all_in_one_pass(
        cls, data: Any, handler: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        """``info.context`` holds the available metrics, when they are known."""
        if isinstance(data, Mapping):
            # A heading with everything under it commented out.
            data = {key: value for key, value in data.items() if not _is_empty_section(key, value)}
        try:
            config = handler(data)
        except ValidationError as error:
            parts = _Parts.salvaged(data if isinstance(data, Mapping) else {})
            raise Invalid(*violations_of(error, cls), *parts.violations(info.context)) from None
        entries = (config.models, config.metrics, config.gates)
        parts = _Parts(config.mapping, config.prompt, *entries, config.statistics.baseline)
        refuse_any(parts.violations(info.context))
        return config


def _is_empty_section(key: object, value: object) -> bool:
    return value is None and key in ("metrics", "retry", "statistics", "cache", "gates")


@dataclass(frozen=True)
class _Parts:
    """What the rules between fields look at. None stands for a part that is itself invalid."""

    mapping: ColumnMapping | None
    prompt: Prompt | None
    models: Sequence[ModelConfig | None]
    metrics: Sequence[MetricConfig | None]
    gates: Sequence[Gate | None]
    baseline: object

    @classmethod
    def salvaged(cls, data: Mapping[str, Any]) -> Self:
        """From a config with errors, so that one typo does not hide the next mistake."""

        def entries(key: str) -> list[Any]:
            found = data.get(key, [])
            return found if isinstance(found, list) else [None]

        statistics = data.get("statistics")
        return cls(
            _valid(ColumnMapping, data.get("mapping")),
            _valid(Prompt, data.get("prompt")),
            [_valid(ModelConfig, _only(each, "id", "label")) for each in entries("models") or [0]],
            [_valid(MetricConfig, each) for each in entries("metrics")],
            [_valid(Gate, _only(each, "metric", "models", min=0)) for each in entries("gates")],
            statistics.get("baseline") if isinstance(statistics, Mapping) else None,
        )

    def violations(self, available: Mapping[str, type[Metric]] | None) -> Iterator[Violation]:
        names = [model.name if model else None for model in self.models]
        keys = [metric.key if metric else None for metric in self.metrics]
        yield from _repeats("models", names)
        yield from _repeats("metrics", keys)
        if self.mapping and self.prompt:
            found = self.prompt.violations(self.mapping.prompt_columns, self.mapping.expected)
            yield from _within(("prompt",), found)
        has_expected = self.mapping is None or self.mapping.expected is not None
        kinds = available or available_metrics(())
        shares = set()
        for index, metric in enumerate(self.metrics):
            if metric and (available or metric.name in kinds):
                try:
                    if metric.build(kinds, has_expected).bounded:
                        shares.add(metric.key)
                except Invalid as error:
                    yield from _within(("metrics", index), error.violations)
        labels = _all_known(names)
        gates = [gate or Gate(metric="error_rate", max=0) for gate in self.gates]
        yield from _within(("gates",), gate_violations(gates, _all_known(keys), labels, shares))
        if isinstance(self.baseline, str) and labels and self.baseline not in labels:
            problem = f"no model is called {self.baseline!r}"
            yield Violation(problem, suggest(self.baseline, labels), ("statistics", "baseline"))


def _valid(model: type[C], value: Any) -> C | None:
    try:
        return model.model_validate(value)
    except ValidationError:
        return None


def _only(entry: Any, *keys: str, **added: Any) -> Any:
    if not isinstance(entry, Mapping):
        return entry
    return {key: entry[key] for key in keys if key in entry} | added


def _all_known(names: Sequence[str | None]) -> list[str] | None:
    return None if None in names else [name for name in names if name]


def _repeats(section: str, names: Sequence[str | None]) -> Iterator[Violation]:
    for index, name in enumerate(names):
        if name is not None and (first := names.index(name)) < index:
            problem = f"is called {name!r}, as {section}[{first}] is"
            yield Violation(problem, "give one of them a label of its own", (section, index))


def _within(place: Location, violations: Iterable[Violation]) -> Iterator[Violation]:
    return (replace(violation, at=(*place, *violation.at)) for violation in violations)
