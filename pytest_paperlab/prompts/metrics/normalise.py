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
    "\u31c0-\u31ee\u31f0-\u31ff\u3400-\u4dbf\u4e00-\u9fff\ua9e0-\ua9fe\uaa60-\uaa7f\uf900-\ufad9"
    "\U0001aff0-\U0001b001\U0001b11f-\U0001b167\U00020000-\U0003ffff"
)

_ARTICLE = re.compile(r"\b(?:a|an|the)\b", re.IGNORECASE)
# Without these, .5 would equal 5 and <5 would equal >5.
_NUMBER_MARK = re.compile(r"([.<>≤≥≠±√](?<!\..)(?:(?<=[<>])=)?)(?=\d|(?<!\.) ?[-$€£]?\d)")
_TYPESET_MINUS = re.compile(r"[−‐-–](?:(?<=−)|(?<!\w.)(?=\d))")
# What is left of a row of emoji once the symbols are gone.
_BLANK = " \t\n\r\ufe0e\ufe0f\u200d"

#: Compiled on first use: a class with the Han ranges in it takes milliseconds.
compiled = cache(re.compile)


class _Table(dict[int, str]):
    """Replaces characters. It fills itself as they come, instead of visiting all of Unicode."""

    def __init__(self, convert: Callable[[str], str]) -> None:
        self.convert = convert
        self.for_ascii = "".join(map(convert, map(chr, range(128)))).encode().ljust(256)

    def __missing__(self, code: int) -> str:
        converted = self[code] = self.convert(chr(code))
        return converted

    def apply(self, text: str) -> str:
        # Bytes go through a plain array, several times as fast.
        if text.isascii():
            return text.encode().translate(self.for_ascii).decode()
        return text.translate(self)


def _is_symbol(char: str) -> bool:
    return unicodedata.category(char)[0] in "PS"


@cache
def _is_filler(char: str) -> bool:
    """A space, or a symbol that does not change what a short answer means."""
    meaningful = char in "+-%#@&" or unicodedata.category(char) == "Sc"
    return char.isspace() or (_is_symbol(char) and not meaningful)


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
        return _collapse(self._spaced(text))

    def tokens(self, text: str) -> list[str]:
        text = self._spaced(text)
        return text.split() if text.isascii() else split_unspaced(text)

    def _spaced(self, text: str) -> str:
        """The normal form, but for its whitespace."""
        if not text.isascii():
            if self.nfkc:
                text = unicodedata.normalize("NFKC", text).replace("’", "'")
            text = _TYPESET_MINUS.sub("-", text)
        text = whole = text.casefold() if self.ignore_case else text
        if not self.ignore_punctuation:
            text = _trim(text) if self.trim_punctuation else text
        elif self.rouge:
            return _WITHOUT_SYMBOLS.apply(text)
        elif len(parts := _NUMBER_MARK.split(text)) == 1:
            text = _WITHOUT_PUNCTUATION.apply(text)
        else:
            parts[::2] = map(_WITHOUT_PUNCTUATION.apply, parts[::2])
            text = "".join(parts)
        if not self.rouge and not text.lstrip(_BLANK):
            return whole
        return _trim(_ARTICLE.sub(" ", text)) if self.remove_articles else text


def _collapse(text: str) -> str:
    # Every whitespace character but the space is unprintable.
    return text.strip() if text.isprintable() and "  " not in text else " ".join(text.split())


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
    parts = _SET_APART.apply(" ".join(words)).split("\t")
    return "".join(part.rstrip() for part in parts).split()
