"""LLM evaluations as pytest tests. Names load on first use: pytest imports this on every run."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_paperlab.api import arun as arun
    from pytest_paperlab.api import run as run
    from pytest_paperlab.errors import PaperlabError as PaperlabError
    from pytest_paperlab.inference.messages import Backend as Backend
    from pytest_paperlab.inference.messages import Failure as Failure
    from pytest_paperlab.inference.messages import Model as Model
    from pytest_paperlab.inference.messages import Reply as Reply
    from pytest_paperlab.inference.messages import Request as Request
    from pytest_paperlab.inference.messages import RequestFailed as RequestFailed
    from pytest_paperlab.inference.retry import RetryPolicy as RetryPolicy
    from pytest_paperlab.prompts.config import RunConfig as RunConfig
    from pytest_paperlab.prompts.metrics import Metric as Metric
    from pytest_paperlab.prompts.metrics import Sample as Sample
    from pytest_paperlab.prompts.metrics import metric as metric
    from pytest_paperlab.results.result import ModelResult as ModelResult
    from pytest_paperlab.results.result import Result as Result
    from pytest_paperlab.results.result import Score as Score
    from pytest_paperlab.toolcalls.config import EvalConfig as EvalConfig
    from pytest_paperlab.toolcalls.config import load_eval_config as load_eval_config

__version__ = "0.1.0"

_EXPORTS = {
    "api": ("arun", "run"),
    "errors": ("PaperlabError",),
    "inference.messages": ("Backend", "Failure", "Model", "Reply", "Request", "RequestFailed"),
    "inference.retry": ("RetryPolicy",),
    "prompts.config": ("RunConfig",),
    "prompts.metrics": ("Metric", "Sample", "metric"),
    "results.result": ("ModelResult", "Result", "Score"),
    "toolcalls.config": ("EvalConfig", "load_eval_config"),
}


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [name for names in _EXPORTS.values() for name in names]
