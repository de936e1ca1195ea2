"""A rule-based baseline: count the kind words and the unkind ones. It is no language model."""

import re

POSITIVE = re.compile(
    r"\b(good|great|best|lov|excellen|wonderful|beautiful|friendly|perfe[ck]t|fast"
    r"|gut|toll|schön|freundlich|schnell|bon|beau|rapide|magnifique|buen|fácil)"
)
NEGATIVE = re.compile(
    r"\b(bad|worst|terrible|awful|horrible|boring|rude|dirty|broke|useless|not\b|never"
    r"|schlecht|kaputt|leider|nicht|mauvais|déçu|trop\b|pas\b|mal[oaí]|no\b)"
)


def classify(messages: list[dict[str, str]]) -> str:
    review = messages[-1]["content"].splitlines()[0].lower()
    balance = len(POSITIVE.findall(review)) - len(NEGATIVE.findall(review))
    return "positive" if balance >= 0 else "negative"
