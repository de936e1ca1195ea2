"""``json_match`` and ``json_schema``: replies that hold JSON."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

from pydantic import Field, StrictBool, field_validator

from pytest_paperlab.config.document import MAX_DEPTH
from pytest_paperlab.config.violations import Invalid
from pytest_paperlab.prompts.metrics.base import MAX_BREAKDOWN, Metric, Text, in_rows
from pytest_paperlab.prompts.metrics.sample import Sample
from pytest_paperlab.text import counted, one_line

if TYPE_CHECKING:
    from pytest_paperlab.results.result import Score

#: Stands for no value, since None is JSON's null.
_ABSENT: Any = object()
_FENCE_LANGUAGE = re.compile(r"\A(?:json\w*|\w++(?=[^\S\n]*+\n\s*+\S))", re.IGNORECASE)
# Not any bracket: prose has [1] and {name} in it.
_OPENING = re.compile(r'\{\s*["}]|\[\s*[\[{"]')


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


def _parse(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return _ABSENT


def _find_json(text: str) -> Any:
    """The whole text, else the last fenced block that parses, else the first object or array."""
    if (value := _parse(text)) is not _ABSENT:
        return value
    parts = text.split("```")
    for at in reversed(range(1, len(parts), 2)):
        block = _FENCE_LANGUAGE.sub("", parts[at])
        if (value := _parse(block)) is not _ABSENT:
            return value
        if at == len(parts) - 1 and _OPENING.match(block.lstrip()):
            # The fence was never closed. If its value was cut off, an earlier one is a draft.
            return _first_value(block)
    return _first_value(text)


def _first_value(text: str) -> Any:
    """Never a later or an inner one, which may be a whole part of a broken value."""
    if opening := _OPENING.search(text):
        before = text[: opening.start()]
        if before.count("{") + before.count("[") <= before.count("}") + before.count("]"):
            with suppress(ValueError, RecursionError):
                return _DECODER.raw_decode(text, opening.start())[0]
    return _ABSENT


class _JsonMetric(Metric):
    extract: StrictBool = Field(True, description="Accept JSON in a code fence or among prose.")

    def read(self, output: str | None) -> Any:
        if output is None:
            return _ABSENT
        return _find_json(output) if self.extract else _parse(output)

    def _note_invalid(self, score: "Score", invalid: int) -> None:
        score.extra["invalid_json"] = invalid
        if invalid:
            score.warnings.append(f"{counted(invalid, 'reply', 'replies')} held no valid JSON")


class JsonMatch(_JsonMetric):
    """The share of the expected JSON's fields that a reply has right."""

    name = "json_match"
    heading = "JSON match"
    json_answers = True

    fields: list[Text] | None = Field(
        None, min_length=1, description="Compare only these; address.city is a nested field."
    )
    partial_credit: StrictBool = Field(True, description="False needs every field to be right.")
    allow_extra: StrictBool = Field(True, description="False counts other fields as wrong.")
    ignore_case: StrictBool = Field(False, description="Fold the case of text values.")

    def _leaves(self, value: Any) -> dict[tuple[str, ...], Any]:
        leaves = {} if value is _ABSENT else dict(_leaves(value, ()))
        if self.fields is None:
            return leaves
        wanted = tuple(f"{field}." for field in self.fields)
        return {at: leaf for at, leaf in leaves.items() if f"{'.'.join(at)}.".startswith(wanted)}

    def _answers(self, sample: Sample) -> list[dict[tuple[str, ...], Any]]:
        return [leaves for each in sample.expected if (leaves := self._leaves(_parse(each)))]

    def applies_to(self, sample: Sample) -> bool:
        return bool(self._answers(sample))

    def _compare(self, reply: Any, sample: Sample) -> dict[tuple[str, ...], bool]:
        """Whether each field is right, by the answer that suits the reply best."""
        given = self._leaves(reply)
        extra = {} if self.allow_extra else {at: False for at in given if at}
        verdicts = [
            extra | {at: self._equal(given.get(at, _ABSENT), leaf) for at, leaf in answer.items()}
            for answer in self._answers(sample)
        ]
        return max(verdicts, key=self._credit)

    def _equal(self, given: Any, wanted: Any, depth: int = 0) -> bool:
        """As JSON has it: 1 is 1.0, but neither true nor "1"."""
        if depth > MAX_DEPTH:
            return False
        if isinstance(given, list) and isinstance(wanted, list):
            return self._equal(dict(enumerate(given)), dict(enumerate(wanted)), depth)
        if isinstance(given, str) and isinstance(wanted, str) and self.ignore_case:
            return given.casefold() == wanted.casefold()
        if isinstance(given, dict) and isinstance(wanted, dict):
            return given.keys() == wanted.keys() and all(
                self._equal(given[key], item, depth + 1) for key, item in wanted.items()
            )
        return bool(given == wanted) and isinstance(given, bool) == isinstance(wanted, bool)

    def _credit(self, verdicts: dict[tuple[str, ...], bool]) -> float:
        share = sum(verdicts.values()) / len(verdicts)
        return share if self.partial_credit else float(share == 1)

    def measure(self, output: str, sample: Sample) -> float:
        return self._credit(self._compare(self.read(output), sample))

    def score(self, samples: Sequence[Sample], n_rows: int) -> "Score":
        scored = self.select(samples, n_rows)
        values, invalid = [], 0
        by_field: dict[tuple[str, ...], dict[int, bool]] = defaultdict(dict)
        for index, sample in enumerate(scored.samples):
            reply = self.read(sample.output)
            invalid += reply is _ABSENT and sample.output is not None
            verdicts = self._compare(reply, sample)
            values.append(self._credit(verdicts))
            if len(by_field) <= MAX_BREAKDOWN:
                for at, right in verdicts.items():
                    by_field[at][index] = right
        score = scored.mean(values)
        self._note_invalid(score, invalid)
        if len(by_field) <= MAX_BREAKDOWN:
            score.extra |= {
                f"field[{'.'.join(at)}]": scored.average([*map(rights.get, range(len(values)))])
                for at, rights in by_field.items()
                if at
            }
            seen = [f"{'.'.join(at)}." for at in by_field]
            for field in self.fields or ():
                if not any(path.startswith(f"{field}.") for path in seen):
                    score.warnings.append(f"no answer has the field {one_line(field)!r}")
        if rows := in_rows(scored.passed_over):
            lack = "has none of the fields" if self.fields else "is not JSON"
            score.warnings.append(f"not scored, as the answer {lack}: {rows}")
        return score


def _leaves(value: Any, at: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each field's path and value. An array is one field."""
    if isinstance(value, dict) and value and len(at) < MAX_DEPTH:
        for key, item in value.items():
            yield from _leaves(item, (*at, key))
    else:
        yield at, value


class JsonSchema(_JsonMetric):
    """The share of replies that are JSON and satisfy a schema."""

    name = "json_schema"
    heading = "JSON schema"

    # BaseModel has a method called schema.
    schema_: dict[str, Any] = Field(
        {}, alias="schema", description="A JSON Schema, written in place; by default, any JSON."
    )

    @field_validator("schema_")
    @classmethod
    def _is_a_whole_schema(cls, schema: dict[str, Any]) -> dict[str, Any]:
        from pytest_paperlab.prompts.metrics.schemas import schema_problem

        if schema and (problem := schema_problem(schema)):
            raise Invalid(problem)
        return schema

    @property
    def needs_expected(self) -> bool:
        return False

    @cached_property
    def validator(self) -> Any:
        from pytest_paperlab.prompts.metrics.schemas import offline_validator

        return offline_validator(self.schema_)

    def _satisfied_by(self, reply: Any) -> bool:
        try:
            return reply is not _ABSENT and (not self.schema_ or self.validator.is_valid(reply))
        except (RecursionError, OverflowError):
            return False

    def measure(self, output: str, sample: Sample) -> float:
        return float(self._satisfied_by(self.read(output)))

    def score(self, samples: Sequence[Sample], n_rows: int) -> "Score":
        scored = self.select(samples, n_rows)
        values, invalid = [], 0
        for sample in scored.samples:
            reply = self.read(sample.output)
            invalid += reply is _ABSENT and sample.output is not None
            values.append(self._satisfied_by(reply))
        score = scored.mean(values)
        self._note_invalid(score, invalid)
        return score
