"""Which metrics exist: the built-in ones, and those of plugins and conftest files."""

import sys
from collections.abc import Iterable, Sequence

from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.extensions import hooks
from pytest_paperlab.prompts.metrics.base import Metric
from pytest_paperlab.prompts.metrics.classification import F1, Accuracy, ExactMatch
from pytest_paperlab.prompts.metrics.judge import LlmJudge
from pytest_paperlab.prompts.metrics.numeric import Numeric
from pytest_paperlab.prompts.metrics.overlap import Rouge1, Rouge2, RougeL, TokenF1
from pytest_paperlab.prompts.metrics.patterns import Contains, Regex
from pytest_paperlab.prompts.metrics.structured import JsonMatch, JsonSchema
from pytest_paperlab.prompts.metrics.translation import Bleu, Chrf
from pytest_paperlab.results.gate_config import RUN_MEASURES


def pytest_paperlab_metrics() -> list[type[Metric]]:
    return [
        *(ExactMatch, Accuracy, F1),
        *(TokenF1, Rouge1, Rouge2, RougeL, Bleu, Chrf),
        *(LlmJudge, Numeric, Contains, Regex, JsonMatch, JsonSchema),
    ]


def available_metrics(plugins: Sequence[object]) -> dict[str, type[Metric]]:
    """Metrics by name. A later plugin's replaces an earlier one's, or a built-in one."""
    available = {}
    for offered in reversed(hooks(sys.modules[__name__], plugins).pytest_paperlab_metrics()):
        for each in offered if isinstance(offered, Iterable) else [offered]:
            if not (isinstance(each, type) and issubclass(each, Metric) and hasattr(each, "name")):
                raise PaperlabError(
                    f"pytest_paperlab_metrics returned {getattr(each, '__name__', each)!r}, which "
                    "is no metric; return a list of functions decorated with @metric"
                )
            if each.name in RUN_MEASURES:
                raise PaperlabError(f"{each.name} is measured on every run; rename your metric")
            available[each.name] = each
    return available
