"""junit properties."""

import json
from collections.abc import Mapping
from typing import Any

import pytest

from pytest_paperlab.plugin.options import JUNIT_PROPERTIES
from pytest_paperlab.results.result import Comparison, ModelResult
from pytest_paperlab.results.summary import model_summary
from pytest_paperlab.text import printable


def add_properties(item: pytest.Item, properties: Mapping[str, Any]) -> None:
    """Text goes in as it is and all else as JSON: only plain values reach xdist's controller."""
    if item.config.getini(JUNIT_PROPERTIES):
        added = {
            printable(name): printable(value if isinstance(value, str) else json.dumps(value))
            for name, value in properties.items()
        }
        # A test that is run again still has those of its last try.
        kept = [each for each in item.user_properties if each[0] not in added]
        item.user_properties[:] = [*kept, *added.items()]


def model_properties(model: ModelResult) -> dict[str, Any]:
    summary = model_summary(model)
    properties = {"model": summary["model"]}
    for key, score in summary["metrics"].items():
        properties[f"metric.{key}"] = score["value"]
        properties |= {f"metric.{key}.{end}": score[end] for end in ("ci_low", "ci_high")}
    gated = {gate.metric for gate in model.gates}
    measures = summary["measures"]
    properties |= {f"metric.{key}": value for key, value in measures.items() if key in gated}
    for name in ("rows", "errors", "requests_sent", "replies_reused"):
        properties[name] = summary[name]
    properties |= {"cost_usd": model.cost_usd, "gate_violations": summary["gate_violations"]}
    return properties | {name: summary[name] for name in ("partial", "error_code") if summary[name]}


def comparison_properties(comparison: Comparison) -> dict[str, Any]:
    prefix = f"comparison.{comparison.metric}.{comparison.model_a} vs {comparison.model_b}"
    names = ("difference", "p_adjusted", "significant")
    return {f"{prefix}.{name}": getattr(comparison, name) for name in names}
