"""The JSON Schema of run.yaml as people write it, short forms included."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from pytest_paperlab.prompts.config import RunConfig
from pytest_paperlab.prompts.metrics import TEXT_OPTIONS, Metric

_TEXT = {"type": "string"}
_SCALAR = {"type": ["string", "number", "boolean"]}


def run_yaml_schema(metrics: Mapping[str, type[Metric]]) -> dict[str, Any]:
    models: list[type[BaseModel]] = [RunConfig, *metrics.values()]
    references, schema = models_json_schema([(model, "validation") for model in models])
    parts = schema["$defs"]
    for name in ("Prompt", "ModelConfig"):
        parts[name] = {"anyOf": [_TEXT, parts[name]]}
    columns = parts["ColumnMapping"]["properties"]
    for name in ("input", "context"):
        columns[name] = {"anyOf": [_TEXT, columns[name]]}
    label = parts["MetricConfig"]["properties"]["label"]
    entries: list[Any] = [{"enum": list(metrics)}]
    for name, metric in metrics.items():
        reference = references[metric, "validation"]
        described = parts[reference["$ref"].rpartition("/")[2]]
        options = described["properties"]
        for option in options.keys() & TEXT_OPTIONS:
            # `[yes, no]` and `[0, 1]` are read as the text written.
            as_written = [_SCALAR, {"type": "array", "items": _SCALAR}]
            options[option] = {"anyOf": [options[option], *as_written]}
        own = {"name": {"const": name}, "label": label, "params": reference}
        entries.append({**described, "properties": own | options, "required": ["name"]})
    parts["MetricConfig"] = {"anyOf": entries}
    return {**parts.pop("RunConfig"), "title": "run.yaml", "$defs": parts}
