"""``contains`` and ``regex``: looking for something within a reply."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from pytest_paperlab.config.violations import Invalid, Violation, refuse_any
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.prompts.metrics.base import Metric, Text
from pytest_paperlab.prompts.metrics.labels import mentions
from pytest_paperlab.prompts.metrics.normalise import IgnoreCase, Nfkc, Normaliser
from pytest_paperlab.prompts.metrics.sample import Sample


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


class Contains(Metric):
    """The share of replies that contain an answer, or the given texts."""

    name = "contains"
    heading = "Contains"

    values: Annotated[list[Text] | None, BeforeValidator(_as_list)] = Field(
        None, description="Look for these in every reply, instead of the row's answers."
    )
    require: Literal["any", "all", "none"] = Field("any", description="How many must be there.")
    whole_words: StrictBool = Field(False, description="Do not find 18 in 418, or cat in cattle.")
    nfkc: Nfkc = True
    ignore_case: IgnoreCase = True

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if self.values is not None and not (self.values and all(map(self.normalise, self.values))):
            raise Invalid(Violation("is empty or has a blank entry", "remove it", ("values",)))
        return self

    @property
    def needs_expected(self) -> bool:
        return self.values is None

    @cached_property
    def normalise(self) -> Normaliser:
        return Normaliser(nfkc=self.nfkc, ignore_case=self.ignore_case, trim_punctuation=False)

    def measure(self, output: str, sample: Sample) -> float:
        text = self.normalise(output)
        found = [
            any(True for _ in mentions(wanted, text)) if self.whole_words else wanted in text
            for wanted in map(self.normalise, self.values or sample.expected)
        ]
        return float(all(found) if self.require == "all" else any(found) == (self.require == "any"))


class Regex(Metric):
    """The share of replies that match a regular expression."""

    name = "regex"
    heading = "Regex"

    pattern: Text | None = Field(None, description="Python syntax; by default, the row's answer.")
    group: int | str | None = Field(
        None, description="This group of the last match must also equal an answer."
    )
    full_match: StrictBool = Field(False, description="The whole reply must match.")
    ignore_case: IgnoreCase = False

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        refuse_any(self._pattern_violations())
        return self

    def _pattern_violations(self) -> list[Violation]:
        try:
            pattern = None if self.pattern is None else self._compile(self.pattern)
        except ValueError as error:
            return [Violation(str(error), "write it in single quotes", ("pattern",))]
        groups = [*range(pattern.groups + 1), *pattern.groupindex] if pattern else []
        if self.group is not None and self.group not in groups:
            return [Violation("is not in the pattern", "give a group's name or number", ("group",))]
        return []

    def _compile(self, pattern: str) -> re.Pattern[str]:
        try:
            return re.compile(pattern, re.IGNORECASE if self.ignore_case else 0)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"is not a regular expression ({error})") from None

    @property
    def needs_expected(self) -> bool:
        return self.pattern is None or self.group is not None

    @cached_property
    def normalise(self) -> Normaliser:
        return Normaliser(ignore_case=self.ignore_case, trim_punctuation=False)

    def measure(self, output: str, sample: Sample) -> float:
        written = [self.pattern] if self.pattern else sample.expected
        try:
            patterns = [self._compile(each) for each in written]
        except ValueError as error:
            where = f"metric regex, row {sample.row + 1}"
            raise PaperlabError(f"{where}: the answer {error}; fix it, or use contains") from None
        if self.group is None:
            find = re.Pattern.fullmatch if self.full_match else re.Pattern.search
            return float(any(find(pattern, output) for pattern in patterns))
        (pattern,) = patterns
        matches = [pattern.fullmatch(output)] if self.full_match else [*pattern.finditer(output)]
        given = matches[-1][self.group] if matches and matches[-1] else ""
        return float(self.normalise(given or "") in map(self.normalise, sample.expected))
