"""What every metric is: its options, and the way from samples to a score."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import BeforeValidator, ConfigDict, Field, StrictBool

from pytest_paperlab.config.secrets import redact_settings
from pytest_paperlab.config.validation import Closed
from pytest_paperlab.config.violations import Violation
from pytest_paperlab.prompts.metrics.sample import Sample
from pytest_paperlab.text import counted

if TYPE_CHECKING:
    from pytest_paperlab.prompts.metrics.scored import Scored
    from pytest_paperlab.results.result import Score

#: Options whose YAML scalars and list items stay as written: ``no`` and ``007`` are text.
TEXT_OPTIONS = ("labels", "values", "pattern", "fields")

#: The most classes or fields that get a figure of their own in ``Score.extra``.
MAX_BREAKDOWN = 200


def _number_as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


Text = Annotated[str, BeforeValidator(_number_as_text), Field(min_length=1)]


class Metric(Closed):
    """Its fields are its options. A mean of row scores needs only ``name`` and ``measure``."""

    model_config = ConfigDict(serialize_by_alias=True)

    name: ClassVar[str]
    #: The column heading in papers' tables; empty means the key.
    heading: ClassVar[str] = ""
    higher_is_better: ClassVar[bool] = True
    #: Whether every score lies from 0 to 1.
    bounded: ClassVar[bool] = True
    #: Whether a list in the answer column is one JSON answer, not a choice of several.
    json_answers: ClassVar[bool] = False

    count_failed: StrictBool = Field(
        True, description="Give a failed request the worst score; false leaves it out."
    )

    @property
    def needs_expected(self) -> bool:
        """If so, rows without an answer are not scored."""
        return True

    @property
    def row_mean(self) -> bool:
        """Whether the value is a mean of row scores from 0 to 1."""
        return self.bounded

    def definition(self) -> dict[str, Any]:
        """The options that decide the score, as JSON values without credentials."""
        return dict(redact_settings(self.model_dump(mode="json", fallback=repr)))

    def violations(self, has_expected: bool) -> Iterable[Violation]:
        """What is wrong given the mapping, located within the options."""
        if self.needs_expected and not has_expected:
            problem = f"{self.name} compares replies with an answer, and none is mapped"
            yield Violation(problem, "set mapping.expected to the answer column")

    def measure(self, output: str, sample: Sample) -> float | None:
        """The score of a reply; None leaves it out."""
        raise NotImplementedError

    def applies_to(self, sample: Sample) -> bool:
        """Whether the row can be scored, whatever its reply."""
        return bool(sample.expected) or not self.needs_expected

    def row_score(self, sample: Sample) -> float | None:
        """One sample's part in a row mean; None if it is not scored."""
        return self.row_scores([sample])[0] if self.applies_to(sample) else None

    def row_scores(self, samples: Iterable[Sample]) -> list[float | None]:
        """The scores of samples to which the metric applies."""
        failed = float(not self.higher_is_better) if self.count_failed else None
        return [failed if s.output is None else self.measure(s.output, s) for s in samples]

    def score(self, samples: Sequence[Sample], n_rows: int) -> "Score":
        """One model's score over a dataset of ``n_rows``, of which it may have visited some."""
        scored = self.select(samples, n_rows)
        return scored.mean(self.row_scores(scored.samples))

    def select(self, samples: Sequence[Sample], n_rows: int) -> "Scored":
        """The samples that count."""
        from pytest_paperlab.prompts.metrics.scored import Scored

        return Scored(self, samples, n_rows)


def in_rows(samples: Iterable[Sample]) -> str:
    """For warnings: ``7 rows (2, 5, 6, 8, 9, ...)``, numbered from 1. Empty if there are none."""
    rows = sorted({sample.row + 1 for sample in samples})
    shown = ", ".join(map(str, rows[:5])) + (", ..." if len(rows) > 5 else "")
    return f"{counted(len(rows), 'row')} ({shown})" if rows else ""
