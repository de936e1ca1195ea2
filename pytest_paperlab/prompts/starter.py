"""The text of a first run.yaml for some data."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import yaml

from pytest_paperlab.prompts.dataset_config import ColumnMapping, DatasetConfig
from pytest_paperlab.prompts.metrics.normalise import Normaliser
from pytest_paperlab.prompts.tables.roles import Answers, fits_prompt

#: For each kind of answer: its metrics, and what to tell the model.
_TASKS = {
    "labels": (("accuracy", "f1"), "Reply with exactly one of these labels: {labels}."),
    "number": (("numeric",), "Solve this, and end your reply with the number."),
    "json": (("json_match",), "Reply with a JSON object only."),
    "short": (("exact_match", "token_f1"), "Reply with the answer only, in a few words."),
    "translation": (("chrf", "bleu"), "Translate this. Reply with the translation only."),
    "long": (("rougeL", "chrf"), "Respond to this."),
}


@dataclass(frozen=True, kw_only=True)
class Starter:
    dataset: DatasetConfig
    mapping: ColumnMapping
    #: None if no column holds answers.
    answers: Answers | None
    models: Sequence[str]
    other_columns: Sequence[str]

    @property
    def metrics(self) -> Sequence[str]:
        return _TASKS[self.answers.kind][0] if self.answers else ()

    def text(self) -> str:
        sections = (self._data(), self._prompt(), self._scoring())
        return "\n".join(line for section in sections for line in section) + "\n"

    def _data(self) -> Iterator[str]:
        yield "# The columns' roles, the prompt and the metrics are guesses: check them."
        yield "dataset:"
        for key, value in self.dataset.model_dump(exclude_none=True).items():
            yield f"  {key}: {_yaml(value)}"
        yield ""
        yield "# The prompt can use the input columns, and never sees the expected one."
        if self.other_columns:
            yield f"# Columns with no role: {_yaml(list(self.other_columns[:20]))}"
        yield "mapping:"
        for key, value in self.mapping.model_dump(exclude_defaults=True).items():
            yield f"  {key}: {_yaml(value)}"

    def _prompt(self) -> Iterator[str]:
        yield ""
        yield "# Say what the task is. Each {column} is replaced by the row's cell."
        yield "prompt: |-"
        if self.answers:
            labels = ", ".join(self.answers.labels).replace("{", "{{").replace("}", "}}")
            yield "  " + _TASKS[self.answers.kind][1].format(labels=labels)
            yield ""
        # The columns' names are all that is known of the task.
        yield from (f"  {name}: {{{name}}}" for name in self.mapping.input)
        if self.mapping.expected and fits_prompt(self.mapping.expected):
            yield f"  {self.mapping.expected}:"

    def _scoring(self) -> Iterator[str]:
        yield ""
        yield "# Each model is one test. Add another to compare them."
        yield "models:"
        yield from (f"  - {_yaml(model)}" for model in self.models)
        yield ""
        if self.answers is None:
            yield "# With no answers, replies are only collected. A judge can score them:"
            yield "# metrics:"
            yield "#   - name: llm_judge"
            yield f"#     model: {_yaml(self.models[0])}"
            yield "#     rubric: Is the reply correct, complete and clear?"
        else:
            yield "# `paperlab metrics` lists the others, and their options."
            yield "metrics:"
            for metric in self.metrics:
                yield f"  - name: {metric}"
                if labels := self.answers.labels:
                    yield f"    labels: {_yaml(list(labels))}"
                    if len(set(map(Normaliser(), labels))) < len(labels):
                        yield "    trim_punctuation: false  # Some labels differ in nothing else."
        yield ""
        yield "# Without a gate, a test fails only on errors. Set one when you know the scores."
        yield "# gates:"
        yield f"#   - {{metric: {next(iter(self.metrics), 'llm_judge')}, min: 0.8}}"


def _yaml(value: object) -> str:
    """A value on one line, quoted only if it must be."""
    text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=sys.maxsize)
    return text.strip()[1:-1]
