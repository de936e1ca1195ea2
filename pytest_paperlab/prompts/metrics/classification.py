"""``exact_match``, ``accuracy`` and ``f1``: each reply is right or wrong."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, StrictBool, model_validator

from pytest_paperlab.config.violations import Violation, refuse_any
from pytest_paperlab.prompts.metrics.base import MAX_BREAKDOWN, Metric, Text, in_rows
from pytest_paperlab.prompts.metrics.labels import LabelReader
from pytest_paperlab.prompts.metrics.normalise import (
    IgnoreCase,
    IgnorePunctuation,
    Nfkc,
    Normaliser,
)
from pytest_paperlab.prompts.metrics.numeric import same_number
from pytest_paperlab.prompts.metrics.sample import Sample
from pytest_paperlab.text import counted, one_line

if TYPE_CHECKING:
    from pytest_paperlab.prompts.metrics.scored import Scored
    from pytest_paperlab.results.result import Score

# A confusion matrix with more classes than this is of no use to a reader.
_MAX_CONFUSED = 100


#: A sample in normal form: the answer that the reply gave, or else the first one; then the
#: prediction, which is None if the request failed.
Reading = tuple[str, str | None]


class ExactMatch(Metric):
    """The share of replies that equal an answer, once both are normalised."""

    name = "exact_match"
    heading = "EM"

    nfkc: Nfkc = True
    ignore_case: IgnoreCase = True
    trim_punctuation: StrictBool = Field(True, description="Strip punctuation from both ends.")
    ignore_punctuation: IgnorePunctuation = False

    @cached_property
    def normalise(self) -> Normaliser:
        return Normaliser(
            nfkc=self.nfkc,
            ignore_case=self.ignore_case,
            trim_punctuation=self.trim_punctuation,
            ignore_punctuation=self.ignore_punctuation,
        )

    @property
    def predict(self) -> Callable[[str], str]:
        """From a reply to the normal form of what it says."""
        return self.normalise

    def measure(self, output: str, sample: Sample) -> float:
        return float(self.predict(output) in map(self.normalise, sample.expected))

    def score(self, samples: Sequence[Sample], n_rows: int) -> "Score":
        scored = self.select(samples, n_rows)
        predict, normalise = cache(self.predict), cache(self.normalise)
        readings: list[Reading] = []
        for sample in scored.samples:
            predicted = None if sample.output is None else predict(sample.output)
            answers = list(map(normalise, sample.expected))
            readings.append((predicted if predicted in answers else answers[0], predicted))
        score = self._score(scored, readings)
        if rows := _rows_where(scored, readings, _differs_in_form):
            score.warnings.append(
                f"the right number in another form (3.0 for 3) counts as wrong in {rows}; "
                "the metric numeric compares values"
            )
        return score

    def _score(self, scored: "Scored", readings: list[Reading]) -> "Score":
        return scored.mean([gold == predicted for gold, predicted in readings])


class Accuracy(ExactMatch):
    """The share of replies that give the right label."""

    name = "accuracy"
    heading = "Accuracy"

    labels: list[Text] | None = Field(None, description="Find one of these in a longer reply.")

    @model_validator(mode="after")
    def _labels_are_distinct(self) -> Self:
        refuse_any(self._label_violations())
        return self

    def _label_violations(self) -> Iterator[Violation]:
        for index, label in enumerate(self.labels or ()):
            if not (normal := self.normalise(label)):
                yield Violation("is blank", "remove it", ("labels", index))
            elif (other := self.reader.labels[normal]) != label:
                remedy = "keep one, or turn off ignore_case or trim_punctuation"
                yield Violation(f"reads the same as {other!r}", remedy, ("labels", index))

    @cached_property
    def reader(self) -> LabelReader:
        return LabelReader(self.labels or (), self.normalise)

    @property
    def predict(self) -> Callable[[str], str]:
        return self.reader.predict if self.labels else self.normalise

    def _score(self, scored: "Scored", readings: list[Reading]) -> "Score":
        score = super()._score(scored, readings)
        seen = Counter(readings)
        labels, golds = self.reader.labels, {gold: gold for gold, _ in seen}
        if len(names := golds | labels) <= _MAX_CONFUSED:
            for (gold, predicted), count in seen.items():
                pair = (names[gold], None if predicted is None else names.get(predicted))
                score.confusion[pair] = score.confusion.get(pair, 0) + count
        if not labels:
            return score
        unread = sum(n for (_, said), n in seen.items() if said is not None and said not in labels)
        score.extra["no_label"] = unread
        if unread:
            score.warnings.append(f"{counted(unread, 'reply', 'replies')} gave no single label")
        if rows := _rows_where(scored, readings, lambda reading: reading[0] not in labels):
            outside = _some([gold for gold in golds if gold not in labels])
            score.warnings.append(f"the answer is not among the labels in {rows}: {outside}")
        if golds and (unused := [labels[label] for label in labels if label not in golds]):
            score.warnings.append(f"no scored row has the answer {_some(unused)}")
        return score


class F1(Accuracy):
    """Classification F1 over the labels, or else over the classes in the answers."""

    name = "f1"
    heading = "F1"

    average: Literal["macro", "micro", "weighted"] = Field(
        "macro", description="Weigh classes alike, pool all rows, or weigh classes by their size."
    )

    @property
    def row_mean(self) -> bool:
        return False

    def _score(self, scored: "Scored", readings: list[Reading]) -> "Score":
        from pytest_paperlab.prompts.metrics.class_tally import ClassTally

        score = super()._score(scored, readings)
        labels = self.reader.labels
        # From the whole dataset, so that every model's totals have the same columns.
        key = () if labels else scored.answer_key
        classes = list(labels) or sorted({self.normalise(a) for row in set(key) for a in row})
        tally = ClassTally.empty(classes, bool(labels), self.average)
        score.tally = tally = tally.with_pairs(scored.rows.tolist(), readings, scored.n_rows)
        score.per_row.fill(float("nan"))
        if not readings:
            return score
        totals = scored.totals(tally)
        averages = {
            "precision": tally.averaged(totals, self.average, recall_weight=0),
            "recall": tally.averaged(totals, self.average, recall_weight=1),
            "f1_macro": tally.averaged(totals, "macro"),
            "f1_micro": tally.averaged(totals, "micro"),
            "f1_weighted": tally.averaged(totals, "weighted"),
        }
        score.extra |= {name: float(values[0]) for name, values in averages.items()}
        if len(by_class := tally.by_class(totals[0])) <= MAX_BREAKDOWN:
            score.extra |= {f"f1[{name}]": value for name, value in by_class.items()}
        return score


def _rows_where(scored: "Scored", readings: list[Reading], test: Callable[[Reading], bool]) -> str:
    if not (chosen := set(filter(test, set(readings)))):
        return ""
    return in_rows(s for s, each in zip(scored.samples, readings, strict=True) if each in chosen)


def _differs_in_form(reading: Reading) -> bool:
    gold, predicted = reading
    return gold[-1:].isdigit() and predicted != gold and same_number(gold, predicted or "")


def _some(names: list[str]) -> str:
    return ", ".join(repr(one_line(name, 40)) for name in names[:5]) + (", ..." * (len(names) > 5))
