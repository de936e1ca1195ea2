"""The same evaluation in Inspect."""

import sys

import inspect_ai
from inspect_ai.dataset import FieldSpec, csv_dataset
from inspect_ai.scorer import exact

dataset = csv_dataset("data.csv", FieldSpec(input="text", target="label", id="id"))
(log,) = inspect_ai.eval(
    inspect_ai.Task(dataset=dataset, scorer=exact()),
    model="openai-api/openai/model-0",
    model_base_url=sys.argv[1],
    max_connections=64,
    display="none",
)
print(log.results.scores[0].metrics["mean"].value)
