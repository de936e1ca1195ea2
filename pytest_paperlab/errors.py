"""Errors meant for users: shown as a message, never as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class PaperlabError(Exception):
    """A refusal whose message names the cause and, where there is one, the remedy."""

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        #: A stable name for the cause, reported as the junit property ``error_code``.
        self.code = code

    @property
    def with_code(self) -> str:
        text = str(self)
        return text if self.code is None or self.code in text else f"{self.code}: {text}"


def suggest(word: str, choices: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest choice, or else the choices."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if nearest := get_close_matches(word.casefold(), by_folded, n=1):
        return f"did you mean {by_folded[nearest[0]]!r}?"
    shown = list(by_folded.values())
    if not shown:
        return "there is none to choose from"
    return "choose from: " + ", ".join(shown[:30]) + (", ..." if len(shown) > 30 else "")
