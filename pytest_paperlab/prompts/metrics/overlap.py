"""``token_f1`` and ROUGE: how many tokens a reply shares with an answer."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import pairwise
from operator import itemgetter
from typing import TYPE_CHECKING

from pydantic import Field, StrictBool

from pytest_paperlab.prompts.metrics.base import Metric
from pytest_paperlab.prompts.metrics.normalise import (
    IgnoreCase,
    IgnorePunctuation,
    Nfkc,
    Normaliser,
)
from pytest_paperlab.prompts.metrics.sample import Sample

if TYPE_CHECKING:
    from pytest_paperlab.results.result import Score

#: F, precision and recall.
Overlap = tuple[float, float, float]
_NONE: Overlap = (0.0, 0.0, 0.0)


class _TokenOverlap(Metric):
    nfkc: Nfkc = True
    ignore_case: IgnoreCase = True
    ignore_punctuation: IgnorePunctuation = True

    @cached_property
    def normalise(self) -> Normaliser:
        options = self.model_dump(exclude={"count_failed"})
        return Normaliser(**options, rouge=not isinstance(self, TokenF1))

    def compare(self, reply: list[str], answer: list[str]) -> Overlap:
        return _overlap(_shared(reply, answer), len(reply), len(answer))

    def best(self, output: str | None, expected: Sequence[str]) -> Overlap:
        if output is None:
            return _NONE
        tokens = self.normalise.tokens
        reply = tokens(output)
        if len(expected) == 1:
            return self.compare(reply, tokens(expected[0]))
        return max((self.compare(reply, tokens(each)) for each in expected), key=itemgetter(0))

    def measure(self, output: str, sample: Sample) -> float:
        return self.best(output, sample.expected)[0]

    def score(self, samples: Sequence[Sample], n_rows: int) -> "Score":
        scored = self.select(samples, n_rows)
        overlaps = [self.best(sample.output, sample.expected) for sample in scored.samples]
        score = scored.mean([each[0] for each in overlaps])
        score.extra["precision"] = scored.average([each[1] for each in overlaps])
        score.extra["recall"] = scored.average([each[2] for each in overlaps])
        return score


class TokenF1(_TokenOverlap):
    """The F1 of the tokens that a reply shares with its best answer, in any order."""

    name = "token_f1"
    heading = "Token F1"

    remove_articles: StrictBool = Field(False, description="Drop the words a, an and the.")

    def compare(self, reply: list[str], answer: list[str]) -> Overlap:
        return super().compare(reply, answer) if reply or answer else (1.0, 1.0, 1.0)


class Rouge1(_TokenOverlap):
    """The F-measure of shared words, without stemming."""

    name = "rouge1"
    heading = "ROUGE-1"


class Rouge2(_TokenOverlap):
    """The F-measure of shared pairs of words, without stemming."""

    name = "rouge2"
    heading = "ROUGE-2"

    def compare(self, reply: list[str], answer: list[str]) -> Overlap:
        shared = _shared(list(pairwise(reply)), list(pairwise(answer)))
        return _overlap(shared, len(reply) - 1, len(answer) - 1)


class RougeL(_TokenOverlap):
    """The F-measure of the longest common subsequence of words, without stemming."""

    name = "rougeL"
    heading = "ROUGE-L"

    def compare(self, reply: list[str], answer: list[str]) -> Overlap:
        return _overlap(_common_subsequence(reply, answer), len(reply), len(answer))


def _overlap(shared: int, in_reply: int, in_answer: int) -> Overlap:
    if not shared:
        return _NONE
    return 2 * shared / (in_reply + in_answer), shared / in_reply, shared / in_answer


def _shared(first: Sequence[Hashable], second: Sequence[Hashable]) -> int:
    """The size of the multisets' intersection."""
    # Twice as fast as intersecting two Counters.
    left = dict.fromkeys(second, 0)
    if len(left) == len(second):
        return len(left.keys() & first)
    for item in second:
        left[item] += 1
    for item in filter(left.get, first):
        left[item] -= 1
    return len(second) - sum(left.values())


def _common_subsequence(first: list[str], second: list[str]) -> int:
    """The length of the longest one. An integer holds a whole row of the usual table, as bits."""
    if len(first) < len(second):
        first, second = second, first
    places: dict[str, int] = {}
    bit = 1
    for token in second:
        places[token] = places.get(token, 0) | bit
        bit <<= 1
    row = full = bit - 1
    for place in filter(None, map(places.get, first)):
        matched = row & place
        row = ((row + matched) | (row - matched)) & full
    return len(second) - row.bit_count()
