"""The ``@metric`` decorator: a function of one sample becomes a metric."""

import inspect
import math
from collections.abc import Callable
from typing import Any, ClassVar, Literal, SupportsFloat, overload

from pydantic import Field, StrictBool, create_model

from pytest_paperlab.config.secrets import redact
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.prompts.metrics.base import Metric
from pytest_paperlab.prompts.metrics.sample import Sample
from pytest_paperlab.text import one_line

Function = Callable[..., SupportsFloat | None]


class FunctionMetric(Metric):
    function: ClassVar[Function]
    compares: ClassVar[bool]
    option_names: ClassVar[tuple[str, ...]]

    @property
    def needs_expected(self) -> bool:
        return self.compares

    def measure(self, output: str, sample: Sample) -> float | None:
        options = {name: getattr(self, name) for name in self.option_names}
        try:
            result = type(self).function(sample, **options)
            # float() would read text too, but a function that returns "1" has a bug.
            number = float(result) if hasattr(result, "__float__") and result is not None else None
        except Exception as error:
            problem = f"raised {type(error).__name__}: {one_line(redact(str(error)))}"
            if isinstance(error, IndexError) and not sample.expected:
                problem += "; the row has no answer, and @metric(needs_expected=True) skips those"
            raise self._error(sample, problem) from error
        if result is None:
            return None
        if number is None or isinstance(result, str) or not math.isfinite(number):
            shown = one_line(redact(repr(result)), 60)
            remedy = "return a finite number, a boolean, or None to leave the row out"
            raise self._error(sample, f"returned {shown}; {remedy}")
        if self.bounded and not 0 <= number <= 1:
            remedy = "return a share, or declare it with @metric(bounded=False)"
            raise self._error(sample, f"returned {number!r}, outside 0 to 1; {remedy}")
        return number

    def _error(self, sample: Sample, problem: str) -> PaperlabError:
        return PaperlabError(f"metric {self.name}, row {sample.row + 1}: {problem}")


@overload
def metric(function: Function, /) -> type[Metric]: ...
@overload
def metric(
    *,
    name: str | None = None,
    needs_expected: bool = False,
    higher_is_better: bool = True,
    bounded: bool = True,
) -> Callable[[Function], type[Metric]]: ...
def metric(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    needs_expected: bool = False,
    higher_is_better: bool = True,
    bounded: bool = True,
) -> type[Metric] | Callable[[Function], type[Metric]]:
    """Make a metric of ``function(sample, **options)``, to return from ``pytest_paperlab_metrics``.

    The function is called for each reply, never for a failed request. It returns a number, a
    boolean, or None to leave the row out; the metric's value is the mean over rows.

    Args:
        name: What a run.yaml calls it; by default the function's name.
        needs_expected: Require ``mapping.expected``, and skip rows whose answer is empty.
        higher_is_better: False for a rate of faults or a cost.
        bounded: Scores lie from 0 to 1, and any other is an error. False allows any number.
    """

    def build(function: Function) -> type[Metric]:
        called = name or function.__name__
        options = _options(function, called)
        fields = dict(options)
        if not bounded:
            reason = "Always false: without bounds there is no worst score to give."
            fields["count_failed"] = (Literal[False], Field(False, description=reason))
        built: type[FunctionMetric] = create_model(
            called,
            __base__=FunctionMetric,
            __module__=function.__module__,
            __doc__=inspect.getdoc(function) or "A custom metric.",
            **fields,
        )
        built.name, built.function, built.option_names = called, function, tuple(options)
        built.compares, built.bounded = needs_expected, bounded
        built.higher_is_better = higher_is_better
        return built

    return build if function is None else build(function)


def _options(function: Function, name: str) -> dict[str, Any]:
    """A pydantic field for each parameter after the sample."""
    signature = inspect.signature(function, eval_str=True, locals={"Sample": Sample})
    if inspect.iscoroutinefunction(function) or not signature.parameters:
        raise PaperlabError(f"metric {name} must be a plain function: def {name}(sample, ...)")
    reserved = {"name", "label", "params", "count_failed", "function", "compares", "option_names"}
    options = {}
    for key, parameter in list(signature.parameters.items())[1:]:
        named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if not named or key in reserved or key.startswith("_") or hasattr(Metric, key):
            raise PaperlabError(f"metric {name} cannot have the option {parameter}; rename it")
        default = ... if parameter.default is parameter.empty else parameter.default
        kind = parameter.annotation
        if kind is parameter.empty:
            kind = bool if isinstance(default, bool) else Any
        options[key] = (StrictBool if kind is bool else kind, default)
    return options
