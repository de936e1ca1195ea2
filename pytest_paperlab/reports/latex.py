"""``table.tex``: models by metrics, for a paper."""

import re
from collections.abc import Iterator
from pathlib import Path
from unicodedata import normalize

from pytest_paperlab.files import write_text
from pytest_paperlab.reports.figures import caveats, confidence_text
from pytest_paperlab.results.result import ModelResult, Result, Score
from pytest_paperlab.text import counted, one_line

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        # At the start of a line, these would be read as options of the line break before it.
        "[": "{[}",
        "*": "{*}",
    }
)
# pdfLaTeX stops at a character that its default fonts lack.
_NEEDS_UNICODE_ENGINE = re.compile(
    "[^ -~°±µ×À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿĀ-ăĆ-ďĒ-ėĚ-ğİıŁ-ńŇňŌ-ťŪ-űŴ-ž–—‘’“”…]+"
)


def write_latex(path: Path, result: Result) -> None:
    write_text(path, "\n".join(_lines(result)) + "\n")


def escape(text: str) -> str:
    escaped = normalize("NFC", one_line(text)).translate(_ESCAPES)
    return _NEEDS_UNICODE_ENGINE.sub(_by_engine, re.sub("-(?=-)", r"-\\kern0pt", escaped))


def _by_engine(match: re.Match[str]) -> str:
    """The characters under XeLaTeX and LuaLaTeX, and their code points under pdfLaTeX."""
    points = " ".join(f"U+{ord(character):04X}" for character in match[0])
    return rf"{{\ifdefined\Umathcode {match[0]}\else ({points})\fi}}"


def _lines(result: Result) -> Iterator[str]:
    keys = result.metric_keys
    flagged = [label for label, model in result.models.items() if caveats(model)]
    marks = {label: rf"\textsuperscript{{{at}}}" for at, label in enumerate(flagged, 1)}
    yield r"% Needs \usepackage{booktabs}."
    yield r"\begin{table}[t]"
    yield r"\centering"
    yield rf"\begin{{tabular}}{{l{'r' * len(keys)}}}"
    yield r"\toprule"
    yield " & ".join(["Model", *(_heading(result, key) for key in keys)]) + r" \\"
    yield r"\midrule"
    for label, model in result.models.items():
        cells = (_cell(result, model, key) for key in keys)
        yield " & ".join([escape(label) + marks.get(label, ""), *cells]) + r" \\"
    yield r"\bottomrule"
    yield r"\end{tabular}"
    notes = (
        f"{marks[label]}{escape('; '.join(caveats(result.models[label])).capitalize())}."
        for label in flagged
    )
    yield rf"\caption{{{' '.join([*_caption(result), *notes])}}}"
    yield r"\label{tab:results}"
    yield r"\end{table}"


def _scores(result: Result, key: str) -> list[Score]:
    return [model.scores[key] for model in result.models.values() if key in model.scores]


def _heading(result: Result, key: str) -> str:
    score = _scores(result, key)[0]
    heading = escape(score.heading if score.heading and key == score.name else key)
    return heading if score.higher_is_better else rf"{heading} $\downarrow$"


def _printed(score: Score | None) -> float | None:
    if score is None or score.value is None:
        return None
    return round(score.value * 100, 1) if score.is_share else round(score.value, 2)


def _best(result: Result, key: str) -> list[str]:
    """Ties too. A stopped model, or one scored on under half of the others' rows, is no rival."""
    scores = _scores(result, key)
    enough = max(score.n_scored for score in scores) / 2
    rivals = {
        label: value
        for label, model in result.models.items()
        if (value := _printed(model.scores.get(key))) is not None
        and not model.stopped
        and model.scores[key].n_scored >= enough
    }
    if len(rivals) < 2:
        return []
    best = (max if scores[0].higher_is_better else min)(rivals.values())
    return [label for label, value in rivals.items() if value == best]


def _cell(result: Result, model: ModelResult, key: str) -> str:
    value = _printed(model.scores.get(key))
    if value is None:
        return "--"
    score = model.scores[key]
    text = f"{value:.{1 if score.is_share else 2}f}".replace("-", "$-$")
    if model.label in _best(result, key):
        text = rf"\textbf{{{text}}}"
    if (key, model.label) in _unlike_baseline(result):
        text += r"$^\dagger$"
    if score.n_scored < model.row_count:
        text += rf" {{\scriptsize ($n={score.n_scored}$)}}"
    return text


def _unlike_baseline(result: Result) -> set[tuple[str, str]]:
    """The metric and model of each significant difference from the baseline."""
    return {
        (each.metric, each.model_b if each.model_a == result.baseline else each.model_a)
        for each in result.comparisons
        if each.significant and result.baseline in (each.model_a, each.model_b)
    }


def _caption(result: Result) -> Iterator[str]:
    models = result.models.values()
    scores = [(model, score) for model in models for score in model.scores.values()]
    unit = r" (\%)" if scores and all(score.is_share for _, score in scores) else ""
    examples = counted(len(result.rows), "example")
    if result.partial:
        yield f"Partial results{unit} on a dataset of {examples}."
    else:
        yield f"Results{unit} on {examples}."
    if any(_best(result, key) for key in result.metric_keys):
        yield "The best are in bold."
    if _unlike_baseline(result):
        level = escape(confidence_text(result.confidence))
        baseline = escape(result.baseline or "")
        yield rf"$^\dagger$Differs from {baseline} at {level} confidence."
    if any(0 < score.n_scored < model.row_count for model, score in scores):
        yield "Only $n$ examples were scored where $n$ is given."
