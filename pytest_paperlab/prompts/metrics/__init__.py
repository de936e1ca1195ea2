"""The metrics that a run.yaml can name. Importing them loads neither NumPy nor sacreBLEU."""

from pytest_paperlab.prompts.metrics.base import TEXT_OPTIONS, Metric
from pytest_paperlab.prompts.metrics.custom import metric
from pytest_paperlab.prompts.metrics.judge import LlmJudge
from pytest_paperlab.prompts.metrics.registry import available_metrics, pytest_paperlab_metrics
from pytest_paperlab.prompts.metrics.sample import Sample, strip_reasoning

__all__ = [
    "TEXT_OPTIONS",
    "LlmJudge",
    "Metric",
    "Sample",
    "available_metrics",
    "metric",
    "pytest_paperlab_metrics",
    "strip_reasoning",
]
