"""A first guess at what a table's columns are for, and at how to score its answers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

from pytest_paperlab.prompts.metrics.normalise import Normaliser
from pytest_paperlab.prompts.tables.values import Listed

Columns = Mapping[str, Sequence[str | None]]

# Each in order of preference.
_ANSWER_WORDS = (
    *("expected", "gold", "truth", "correct", "answer", "label", "target", "reference", "ideal"),
    *("translation", "sentiment", "intent", "class", "summary", "solution", "output"),
    *("completion", "response"),
)
_INPUT_WORDS = (
    *("input", "question", "prompt", "query", "instruction", "text", "sentence", "source"),
    *("premise", "hypothesis", "context", "passage", "document", "article", "problem"),
    *("review", "comment", "message", "choice", "option"),
)
_ID_WORDS = ("id", "uid", "uuid", "qid", "idx", "index")
# A column with such a word in its name is about the input, or may give the answer away.
_ASIDE_WORDS = {
    *("language", "lang", "type", "length", "url", "date", "explanation", "rationale", "note"),
    *("reason", "start", "model", "predicted", "prediction", *_ID_WORDS),
}
_NUMBER = re.compile(r"[-+−]?[$€£]?\d[\d,]*(\.\d+)?%?")
_MOST_LABELS = 30


@dataclass(frozen=True)
class Answers:
    kind: Literal["labels", "number", "json", "short", "translation", "long"]
    labels: Sequence[str] = ()
    delimiter: str | None = None


def guess_id(columns: Columns) -> str | None:
    for name in _named(columns, _ID_WORDS):
        cells = columns[name]
        if len(columns) > 1 and None not in cells and len(set(cells)) == len(cells):
            return name
    return None


def guess_expected(columns: Columns, has_input: bool) -> str | None:
    """By name; else the last column of labels; else the last. One is left for the input."""
    columns = {name: cells for name, cells in columns.items() if _may_have_a_role(name, cells)}
    if len(columns) < 2 and not has_input:
        return None
    if named := _named(columns, _ANSWER_WORDS):
        return named[0]
    inputs = _named(columns, _INPUT_WORDS)
    others = [
        name for name in list(columns)[0 if inputs or has_input else 1 :] if name not in inputs
    ]
    labelled = [name for name in others if _labels(_filled(columns[name]), named=False)]
    return next(reversed(labelled or others), None)


def guess_inputs(columns: Columns) -> list[str]:
    """Of the columns that have no other role: those named as inputs, or else the wordiest."""
    usable = {name: cells for name, cells in columns.items() if any(cells) and fits_prompt(name)}
    likely = {name: cells for name, cells in usable.items() if _may_have_a_role(name, cells)}
    named = set(_named(likely, _INPUT_WORDS)).difference(_named(likely, _ANSWER_WORDS))
    # Beside a question, `source` says where it came from.
    if any("source" not in _words(name) for name in named):
        named = {name for name in named if _words(name) != ["source"]}
    if not named and (rest := likely or usable):
        named = {max(rest, key=lambda name: sum(map(len, _filled(rest[name]))))}
    letters = {name.upper(): name for name in usable if re.fullmatch("[A-Ja-j]", name)}
    if {"A", "B", "C"} <= letters.keys():
        named.update(letters.values())
    return [name for name in columns if name in named]


def fits_prompt(name: str) -> bool:
    return name.isprintable() and not {"{", "}"} & set(name)


def guess_answers(name: str, cells: Sequence[str | None]) -> Answers:
    filled = _filled(cells)
    if all(cell.startswith("{") and cell.endswith("}") for cell in filled):
        return Answers("json")
    several = any(isinstance(cell, Listed) for cell in filled)
    barred = [cell for cell in filled if "|" in cell]
    # A bar at either end is part of the text, as in |x|.
    splits = barred and not several and all(cell == cell.strip("|") for cell in barred)
    delimiter = "|" if splits else None
    answers = [part for cell in filled for part in _parts(cell, delimiter)] or filled
    named = bool(_named([name], ("label", "class", "sentiment", "intent", "category")))
    if labels := _labels(answers, named):
        return Answers("labels", labels, delimiter)
    # GSM8K and its like end a worked solution with "#### 72".
    if all(_NUMBER.fullmatch(answer.rpartition("#### ")[2]) for answer in answers):
        return Answers("number", (), delimiter)
    if _named([name], ("translation",)):
        return Answers("translation")
    if median(map(len, answers)) <= 30:
        return Answers("short", (), delimiter)
    return Answers("long")


def _parts(cell: str, delimiter: str | None) -> Sequence[str]:
    if isinstance(cell, Listed):
        return cell.items
    return list(filter(None, map(str.strip, cell.split(delimiter)))) if delimiter else [cell]


def _labels(answers: Sequence[str], named: bool) -> list[str]:
    """The distinct answers, if they are a few short ones that recur."""
    normalise = Normaliser(trim_punctuation=False)
    spellings = {normalise(answer): answer for answer in reversed(dict.fromkeys(answers))}
    labels = sorted(spellings.values())
    numbers = all(map(_NUMBER.fullmatch, labels))
    most = 5 if numbers and not named else _MOST_LABELS
    recur = named or len(labels) <= len(answers) * 2 / 3
    short = all(len(label) <= 40 and label.isprintable() for label in labels)
    return labels if 2 <= len(labels) <= most and recur and short else []


def _may_have_a_role(name: str, cells: Sequence[str | None]) -> bool:
    return any(cells) and _ASIDE_WORDS.isdisjoint(_words(name))


def _named(names: Columns | Sequence[str], words: Sequence[str]) -> list[str]:
    """The names that hold one of the words: best word first, then the plainest name."""
    plainest = sorted(names, key=len)
    return list(dict.fromkeys(name for word in words for name in plainest if word in _words(name)))


def _words(name: str) -> list[str]:
    """``GoldAnswers_2`` gives gold and answer."""
    words = (word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))
    return [word if word.endswith("ss") else re.sub("(?<!i)s$", "", word) for word in words]


def _filled(cells: Sequence[str | None]) -> list[str]:
    return [cell for cell in cells if cell is not None]
