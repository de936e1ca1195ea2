"""Reading one of the labels out of a reply that may say more."""

import re
from collections.abc import Iterable, Iterator

from pytest_paperlab.prompts.metrics.normalise import Normaliser, has_unspaced

_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_NUMBER_GOES_BACK = re.compile(r"(?<=(?<![^\W_])-)|(?<=(?<![^\W\d])(?<!\.)\.)|(?<=\d,)")
_NUMBER_GOES_ON = re.compile(r"[.,]\d")
# The article, the pronoun, and the letters of I'd, don't, c'est, e.g., N/A and °C.
_NOT_AN_OPTION = re.compile(
    r"""\b(?=[A-Za-z]\b)(?:
        a(?=\ [*"“]*\w) | I(?=\ (?!is\b)[a-z]) | .(?=['’](?!s\b)[^\W\d_]) | (?<=\w['’]).
        | .(?=\.[A-Za-z]\.) | (?<=\b[A-Za-z]\.).(?=\.) | (?<=\b[Nn]/)[Aa] | (?<=°).
    )""",
    re.VERBOSE,
)
_NEGATION = re.compile(
    r"""(?=[ncpuн不非ไ])(?:  # The first letters, for speed.
        (?:\b(?:not|cannot|never|neither|nor|no\ longer|non|nicht|pas|não|не)|n['’\ ]t)[*_]*[-\ ]
        (?:(?:an?|very|really|entirely|quite|at\ all|be|considered)\ )*
        |\bun-|不[是太]?|非|ไม่
    )[*_`"'“‘]*\Z""",
    re.IGNORECASE | re.VERBOSE,
)
_LONGEST_NEGATION = 40
_UP_TO_LAST_ANSWER = re.compile(r".*answer\**[:：]", re.IGNORECASE | re.DOTALL)


class LabelReader:
    def __init__(self, labels: Iterable[str], normalise: Normaliser) -> None:
        self.normalise = normalise
        #: Each label as written, by its normal form.
        self.labels = {normalise(label): label for label in labels}

    def predict(self, reply: str) -> str:
        """The normal form of the one label that the reply gives, or else of the reply."""
        text = self.normalise(reply)
        found = self._given(reply, text)
        if len(found) > 1 and (preamble := _UP_TO_LAST_ANSWER.match(reply)):
            ending = reply[preamble.end() :]
            found = self._given(ending, self.normalise(ending))
        return found.pop() if len(found) == 1 else text

    def _given(self, reply: str, text: str) -> set[str]:
        if text in self.labels:
            return {text}
        present = [label for label in self.labels if label in text]
        places = [(at, -len(label), label) for label in present for at in mentions(label, text)]
        if any(len(label) == 1 and label.isalpha() for _, _, label in places):
            # Only the reply as written tells the article from option A. Swapping one letter for
            # another leaves every position in the normal form where it was.
            swapped = self.normalise(_NOT_AN_OPTION.sub("x", reply))
            places = [each for each in places if len(each[2]) > 1 or swapped[each[0]] == each[2]]
        found: set[str] = set()
        covered = 0
        for start, _, label in sorted(places):
            if start + len(label) > covered:
                covered = start + len(label)
                before = max(0, start - _LONGEST_NEGATION)
                if label not in found and not _NEGATION.search(text, before, start):
                    found.add(label)
        return found


def mentions(label: str, text: str) -> Iterator[int]:
    """Where the label stands by itself. Outside ASCII it may take a suffix, as words inflect."""
    start = -1
    while (start := text.find(label, start + 1)) >= 0:
        end = start + len(label)
        following = text[end : end + 1]
        if start and _is_in_word(text[start - 1]) and not has_unspaced(label[0]):
            continue
        if label.isascii() and (_is_in_word(following) or following in ("+", "#")):
            continue
        if _NUMBER.fullmatch(label) and (
            _NUMBER_GOES_BACK.match(text, start) or _NUMBER_GOES_ON.match(text, end)
        ):
            continue
        yield start


def _is_in_word(char: str) -> bool:
    return char == "_" or (char.isalnum() and not has_unspaced(char))
