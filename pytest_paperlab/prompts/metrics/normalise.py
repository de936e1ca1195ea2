"""Putting replies, answers and labels in one form, and splitting them into tokens."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Annotated

from pydantic import Field, StrictBool

Nfkc = Annotated[StrictBool, Field(description="Read full-width and other variants as plain.")]
IgnoreCase = Annotated[StrictBool, Field(description="Fold upper and lower case together.")]
IgnorePunctuation = Annotated[StrictBool, Field(description="Read punctuation as a space.")]

#: Han, kana, Thai, Lao, Khmer, Burmese and Tibetan, which put no spaces between words.
UNSPACED = (
    "\u0e01-\u0fd4\u0fd9-\u109f\u1780-\u17f9\u19e0-\u19ff\u2e80-\u2ef3\u3041-\u3096\u309b-\u30ff"
    "\u31c0-\u31ff\u3400-\u4dbf\u4e00-\u9fff\ua9e0-\ua9fe\uaa60-\uaa7f\uf900-\ufad9"
    "\U0001aff0-\U0001b001\U0001b11f-\U0001b167\U00020000-\U0003ffff"
)

_ARTICLE = re.compile(r"\b(?:a|an|the)\b", re.IGNORECASE)
# Without these, .5 would equal 5 and <5 would equal >5.
_NUMBER_MARK = re.compile(r"([.<>≤≥](?<!\..)(?:(?<=[<>])=)?)(?=\d)")
# What is left of a row of emoji once the symbols are gone.
_BLANK = " \ufe0e\ufe0f\u200d"

#: Compiled on first use: a class with the Han ranges in it takes milliseconds.
compiled = cache(re.compile)


class _Table(dict[int, str]):
    """A ``str.translate`` table that fills itself, instead of visiting all of Unicode up front."""

    def __init__(self, convert: Callable[[str], str]) -> None:
        self.convert = convert

    def __missing__(self, code: int) -> str:
        converted = self[code] = self.convert(chr(code))
        return converted


def _is_symbol(char: str) -> bool:
    return unicodedata.category(char)[0] in "PS"


@cache
def _is_filler(char: str) -> bool:
    """A space, or a symbol that does not change what a short answer means."""
    meaningful = char in "+-%#@&" or unicodedata.category(char) == "Sc"
    return char == " " or (_is_symbol(char) and not meaningful)


_WITHOUT_SYMBOLS = _Table(lambda char: " " if _is_symbol(char) else char)
_WITHOUT_PUNCTUATION = _Table(lambda char: " " if _is_filler(char) else char)


@dataclass(frozen=True, slots=True, kw_only=True)
class Normaliser:
    nfkc: bool = True
    ignore_case: bool = True
    ignore_punctuation: bool = False
    trim_punctuation: bool = True
    remove_articles: bool = False
    #: As rouge-score does: no symbol is spared, even in a text that has nothing else.
    rouge: bool = False

    def __call__(self, text: str) -> str:
        return " ".join(self._words(text))

    def tokens(self, text: str) -> list[str]:
        words = self._words(text)
        return words if text.isascii() else split_unspaced(" ".join(words))

    def _words(self, text: str) -> list[str]:
        if self.nfkc:
            text = unicodedata.normalize("NFKC", text)
        if self.ignore_case:
            text = text.casefold()
        text = whole = text.replace("−", "-")
        if self.ignore_punctuation:
            text = text.translate(_WITHOUT_SYMBOLS) if self.rouge else _drop_punctuation(text)
        elif self.trim_punctuation:
            text = _trim(" ".join(text.split()))
        if not self.rouge and not text.strip().strip(_BLANK):
            return whole.split()
        if self.remove_articles:
            text = _ARTICLE.sub(" ", text)
            if not self.ignore_punctuation:
                text = _trim(" ".join(text.split()))
        return text.split()


def _drop_punctuation(text: str) -> str:
    parts = _NUMBER_MARK.split(text)
    if len(parts) == 1:
        return text.translate(_WITHOUT_PUNCTUATION)
    parts[::2] = [part.translate(_WITHOUT_PUNCTUATION) for part in parts[::2]]
    return "".join(parts)


def _trim(text: str) -> str:
    start, end = 0, len(text)
    while start < end and _is_filler(text[start]) and not _NUMBER_MARK.match(text, start):
        start += 1
    while start < end and _is_filler(text[end - 1]):
        end -= 1
    return text[start:end]


def has_unspaced(text: str) -> bool:
    return not text.isascii() and compiled(f"[{UNSPACED}]").search(text) is not None


def _set_apart(char: str) -> str:
    if not has_unspaced(char):
        return char
    # Tabs are free for this use, as whitespace has been collapsed: "join the token before".
    return f"\t{char} " if unicodedata.category(char)[0] == "M" else f" {char} "


_SET_APART = _Table(_set_apart)


def split_unspaced(text: str) -> list[str]:
    """Words; in an unspaced script, each character with its combining marks."""
    words = text.split()
    if not has_unspaced(text):
        return words
    parts = " ".join(words).translate(_SET_APART).split("\t")
    return "".join(part.rstrip() for part in parts).split()
