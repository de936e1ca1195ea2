"""Whether two descriptions of a model are of the same weights."""

import re
from dataclasses import dataclass
from typing import Literal, Self

from pytest_paperlab.toolcalls.config.candidates import WEIGHT_MANIFEST_SCHEME, Candidate

Verdict = Literal["match", "different", "unknown"]


@dataclass(frozen=True, kw_only=True)
class Claim:
    """What is stated about a model, trimmed and case-folded."""

    provider: str | None = None
    served_model: str | None = None
    source: str | None = None
    model: str | None = None
    revision: str | None = None
    weights_digest: str | None = None
    label: str | None = None

    @classmethod
    def of(cls, **stated: str | None) -> Self:
        return cls(**{key: (text or "").strip().casefold() or None for key, text in stated.items()})

    @classmethod
    def of_candidate(cls, candidate: Candidate) -> Self:
        return cls.of(
            provider=candidate.provider,
            served_model=candidate.model,
            label=candidate.canonical_id,
            **candidate.model_identity.model_dump(),
        )

    @property
    def names_a_model(self) -> bool:
        return any((self.weights_digest, self.served_model, self.model, self.label))

    @property
    def tokens(self) -> set[str]:
        """Its names without owner or punctuation, as other hosts might spell them."""
        names = filter(None, (self.served_model, self.model))
        return {re.sub("[^a-z0-9]", "", name.rpartition("/")[2]) for name in names} - {""}


def compare(a: Claim, b: Claim) -> Verdict:
    """The strongest evidence decides. What it cannot settle is ``unknown``, never a guess."""
    if not a.names_a_model or not b.names_a_model:
        return "unknown"
    if a.weights_digest and b.weights_digest:
        a_scheme, _, a_body = a.weights_digest.rpartition(":")
        b_scheme, _, b_body = b.weights_digest.rpartition(":")
        if a_body == b_body:
            return "match"
        # A manifest's digest also covers files, such as a README, that are not weights.
        of_weights = WEIGHT_MANIFEST_SCHEME not in (a_scheme, b_scheme)
        if of_weights and len(a_body) == len(b_body) and not _conflict(a_scheme, b_scheme):
            return "different"
    if a.label and a.label == b.label:
        return "match"
    if (
        a.served_model
        and a.served_model == b.served_model
        and not _conflict(a.provider, b.provider)
    ):
        return "match"
    if a.tokens & b.tokens:
        if _conflict(a.source, b.source) or not (a.revision and b.revision):
            return "unknown"
        return "match" if a.revision == b.revision else "different"
    return "different" if a.tokens and b.tokens else "unknown"


def _conflict(a: str | None, b: str | None) -> bool:
    return bool(a and b and a != b)
